// A texture or surface object as an instruction sees it: its levels' texels, and how they are encoded.
#pragma once

#include <array>
#include <string_view>

#include "replay/cpu/address_space.h"
#include "replay/cpu/warp.h"

namespace d4r::cpu::texture {

using d4r::AddressMode;

template <typename Value>
using PerLane = std::array<Value, warp_size>;

// The four results of an instruction, in each lane.
using Results = std::array<PerLane<std::uint32_t>, 4>;

// What the bits of a channel mean to the instruction: the array's format, as the sampler's flags read it.
enum class Encoding : std::uint8_t {
    unsigned8,
    unsigned16,
    unsigned32,
    signed8,
    signed16,
    signed32,
    float16,
    float32,
    unorm8,
    unorm16,
    unorm10,  // 10:10:10:2
    srgb8,    // see ImageView::encoding_of
    snorm8,
    snorm16,
};

constexpr bool is_integer(Encoding encoding) {
    return encoding <= Encoding::signed32;
}

enum class Geometry : std::uint8_t { line, plane, volume, lines, planes, cube, cubes };

constexpr bool is_layered(Geometry geometry) {
    return geometry == Geometry::lines || geometry == Geometry::planes || geometry == Geometry::cubes;
}

constexpr bool is_cube(Geometry geometry) {
    return geometry == Geometry::cube || geometry == Geometry::cubes;
}

// How many coordinates an instruction gives, apart from the layer.
constexpr unsigned coordinate_count(Geometry geometry) {
    switch (geometry) {
        case Geometry::line:
        case Geometry::lines: return 1;
        case Geometry::plane:
        case Geometry::planes: return 2;
        default: return 3;
    }
}

// As PTX spells it: "a2d".
std::string_view name_of(Geometry geometry);

struct Level {
    std::byte* texels;
    std::array<std::int32_t, 3> size;  // the last counts slices, layers or faces
    std::uint64_t row_bytes;
    std::uint64_t slice_bytes;
};

struct ImageView {
    // One more than the largest extent of an array has bits.
    static constexpr unsigned most_levels = 18;

    const ImageDescription* description;
    Geometry geometry;
    Encoding encoding;
    unsigned channels;
    unsigned texel_bytes;
    unsigned level_count;
    std::array<Level, most_levels> levels;  // those of the resource view, if there is one

    // The last of two or four sRGB channels is alpha, which is linear.
    Encoding encoding_of(unsigned channel) const {
        return encoding == Encoding::srgb8 && channel != 0 && channel + 1 == channels ? Encoding::unorm8 : encoding;
    }
};

// Throws Error where view_of() faults. The description must outlive it.
ImageView view_without_texels(const ImageDescription& description);

// Faults if the handle names no object of this kind, or one that no device could have made or that is not modelled.
ImageView view_of(Warp& warp, const Operation& operation, unsigned lane, std::uint64_t handle, ObjectKind kind);

[[noreturn]] void fault_on_geometry(Warp& warp, const Operation& operation, LaneMask lanes, const ImageView& view,
                                    Geometry wanted);

// Calls visit(const ImageView&, LaneMask) for each object that the active lanes name; nearly always there is one.
// Lanes with the null handle are left out: a GPU gives them zeros and drops their stores.
template <typename Visit>
void for_each_image(Warp& warp, const Operation& operation, Slot handles, ObjectKind kind, Visit&& visit) {
    const std::uint32_t* const low = warp.row(handles);
    const std::uint32_t* const high = warp.row(high_half(handles));
    for (LaneMask waiting = warp.active(); waiting != 0;) {
        const unsigned first = *Lanes(waiting);
        LaneMask alike = 0;
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            alike |= static_cast<LaneMask>(((low[lane] ^ low[first]) | (high[lane] ^ high[first])) == 0) << lane;
        }
        if (const std::uint64_t handle = warp.pair(handles, first); handle != 0) {
            visit(view_of(warp, operation, first, handle, kind), waiting & alike);
        }
        waiting &= ~alike;
    }
}

}  // namespace d4r::cpu::texture
