// The suld, sust and sured instructions, for a whole warp.
#pragma once

#include "replay/cpu/handlers.h"
#include "replay/cpu/texture/image_view.h"

namespace d4r::cpu::texture {

enum class OutOfRange : std::uint8_t { trap, clamp, zero };
enum class Reduction : std::uint8_t { add, min, max, bitwise_and, bitwise_or };

// The side data of the operation. Its slots are the handle, the layer and three coordinates, which come after the
// rows that it loads and before those that it stores. A 64-bit element is two rows.
struct SurfaceAccess {
    static constexpr unsigned address_slots = 5;

    Geometry geometry = Geometry::plane;
    OutOfRange out_of_range = OutOfRange::trap;
    bool formatted = false;  // x counts texels rather than bytes, and a store converts
    unsigned rows = 1;
    unsigned bytes_in_row = 4;
    Reduction reduction = Reduction::add;
    bool is_signed = false;  // for a reduction that is not formatted
};

Handler surface_load_handler();
Handler surface_store_handler();
Handler surface_reduction_handler();

bool can_access(Geometry given, Geometry actual);

}  // namespace d4r::cpu::texture
