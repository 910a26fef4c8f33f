// The tex and tld4 instructions, for a whole warp.
#pragma once

#include "replay/cpu/handlers.h"
#include "replay/cpu/texture/image_view.h"

namespace d4r::cpu::texture {

enum class LevelChoice : std::uint8_t { base, given, from_gradients };

// The side data of the operation.
struct Fetch {
    Geometry geometry = Geometry::plane;
    LevelChoice level_choice = LevelChoice::base;
    bool integer_coordinates = false;
    bool has_offsets = false;
    bool gathers = false;
    unsigned gathered_channel = 0;
    bool exact = false;  // Numerics::ieee
};

// Where each operand is in Operation::slots. What an instruction lacks is a row of zeros.
struct FetchSlot {
    static constexpr unsigned results = 0;  // four
    static constexpr unsigned handle = 4;
    static constexpr unsigned layer = 5;
    static constexpr unsigned coordinates = 6;  // three
    static constexpr unsigned offsets = 9;      // three
    static constexpr unsigned level = 12;
    static constexpr unsigned gradients = 13;  // three along x, then three along y; only where there are any
};

// For integer coordinates, and for floating ones.
Handler indexing_handler();
Handler sampling_handler();

bool can_fetch(const Fetch& fetch, const ImageView& view);

}  // namespace d4r::cpu::texture
