// Which texels a filtered read combines, and with what weights.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "replay/cpu/handlers.h"
#include "replay/cpu/texture/image_view.h"

namespace d4r::cpu::texture {

// Positions and weights have 8 fraction bits.
inline constexpr std::int32_t whole_weight = 256;

// In place of a texel's index: the border colour.
inline constexpr std::int32_t border_index = -1;

// In place of a weight: the corner takes no part. One whose weight merely rounds to 0 still passes on a NaN.
inline constexpr std::int32_t absent = -1;

// Along one direction, the two texels on either side of each lane's position.
struct Axis {
    std::array<PerLane<std::int32_t>, 2> indices;
    PerLane<std::int32_t> fraction;  // the second texel's weight
};

struct AxisRule {
    std::int32_t size;
    AddressMode mode;
    int coordinate_bits;  // the fraction bits that a normalised coordinate keeps; 0 if coordinates count texels
    bool linear;
};

// The corners of one bilinear read, in the order (x0, y0), (x1, y0), (x0, y1), (x1, y1).
using CornerWeights = std::array<PerLane<std::int32_t>, 4>;

// A coordinate or a gradient as the unit reads it: subnormals and NaNs are zero.
inline float unit_input(std::uint32_t bits) {
    const std::uint32_t magnitude = bits & 0x7fffffff;
    return std::bit_cast<float>(magnitude < 0x00800000 || magnitude > 0x7f800000 ? 0 : bits);
}

// floor(value * 2^fraction_bits), for a value that is first kept within plus and minus `limit`.
inline std::int32_t to_fixed(float value, float limit, int fraction_bits) {
    const float scaled = std::min(std::max(value, -limit), limit) * static_cast<float>(1 << fraction_bits);
    const auto truncated = static_cast<std::int32_t>(scaled);
    return truncated - (static_cast<float>(truncated) > scaled ? 1 : 0);
}

// The unit cuts a normalised coordinate to so many fraction bits before it scales it by the level's size.
inline int coordinate_bits(const ImageView& view, const Level& level, unsigned direction) {
    const auto width = static_cast<std::uint32_t>(std::max(level.size[0], level.size[1]));
    const bool is_deep = view.geometry == Geometry::volume && level.size[2] > 2300;
    if (direction == 2) {
        return is_deep ? 22 : 21;
    }
    const ImageShape& shape = view.description->shape;
    const bool is_plain = shape.mip_levels == 0 && (shape.flags & ~ImageShape::surface_access) == 0;
    return width > (is_plain ? 65536 : 16384) ? 23 : width > 8192 || is_deep ? 22 : 21;
}

// Sets the first texel and the fraction, before the address mode has its say.
inline void place_on_axis(const AxisRule& rule, const std::uint32_t* coordinates, Axis& axis) {
    // A linear read rounds its position to 1/256, ties up, and counts from the middle of a texel.
    const std::int32_t rounding = rule.linear ? 1 : 0;
    const std::int32_t origin = rule.linear ? whole_weight / 2 : 0;
    const std::int32_t fraction_mask = rule.linear ? whole_weight - 1 : 0;
    if (rule.coordinate_bits == 0) {
        D4R_EACH_LANE
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            const std::int32_t position =
                ((to_fixed(unit_input(coordinates[lane]), 0x1p20F, 9) + rounding) >> 1) - origin;
            axis.indices[0][lane] = position >> 8;
            axis.fraction[lane] = position & fraction_mask;
        }
        return;
    }
    const int bits = rule.coordinate_bits;
    const int low_bits = bits - 8;
    const auto size = static_cast<std::uint32_t>(rule.size);
    // Wrapping and mirroring repeat every 2, and all floats from 2^24 up are even.
    const float period = rule.mode == AddressMode::wrap || rule.mode == AddressMode::mirror ? 2.0F : 0.0F;
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        const float given = std::min(std::max(unit_input(coordinates[lane]), -0x1p24F), 0x1p24F);
        const float reduced = given - period * static_cast<float>(static_cast<std::int32_t>(given * 0.5F));
        const std::int32_t fixed = to_fixed(reduced, 32.0F, bits);
        // The fraction times the size, in 1/256 of a texel. It is multiplied in two parts to stay within 32 bits.
        const std::uint32_t high = (fixed >> low_bits & 255) * size;
        const std::uint32_t low = ((fixed & ((1 << low_bits) - 1)) * size + (rounding << (low_bits - 1))) >> low_bits;
        const std::int32_t position = static_cast<std::int32_t>(high + low) - origin;
        axis.indices[0][lane] = (fixed >> bits) * rule.size + (position >> 8);
        axis.fraction[lane] = position & fraction_mask;
    }
}

inline std::int32_t wrapped(std::int32_t index, std::int32_t period) {
    if (static_cast<std::uint32_t>(index) < static_cast<std::uint32_t>(period)) {
        return index;
    }
    const std::int32_t remainder = index % period;
    return remainder < 0 ? remainder + period : remainder;
}

// Finds the second texel, and brings both into the image.
inline void apply_address_mode(const AxisRule& rule, Axis& axis) {
    const std::int32_t last = rule.size - 1;
    auto& [first, second] = axis.indices;
    switch (rule.mode) {
        case AddressMode::wrap:
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                first[lane] = wrapped(first[lane], rule.size);
                second[lane] = first[lane] == last ? 0 : first[lane] + 1;
            }
            break;
        case AddressMode::mirror:
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                const std::int32_t index = wrapped(first[lane], 2 * rule.size);
                const std::int32_t next = wrapped(index + 1, 2 * rule.size);
                first[lane] = std::min(index, 2 * last + 1 - index);
                second[lane] = std::min(next, 2 * last + 1 - next);
            }
            break;
        case AddressMode::border:
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                const std::int32_t index = first[lane];
                first[lane] = index < 0 || index > last ? border_index : index;
                second[lane] = index < -1 || index >= last ? border_index : index + 1;
            }
            break;
        default:
            // It is the position that is clamped, so beyond the middle of an outer texel the fraction is 0.
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                const std::int32_t index = first[lane];
                axis.fraction[lane] = index < 0 || index >= last ? 0 : axis.fraction[lane];
                first[lane] = std::min(std::max(index, 0), last);
                second[lane] = std::min(std::max(index + 1, 0), last);
            }
    }
}

constexpr std::int32_t part_tie_up(std::int32_t share, std::int32_t fraction) {
    return (share * fraction + 128) >> 8;
}

constexpr std::int32_t part_tie_down(std::int32_t share, std::int32_t fraction) {
    return (share * fraction + 127) >> 8;
}

// Splits each lane's share along x and then along y, so that the four weights add up to it exactly. A share of 2^16
// gives the exact products.
inline void split_share(const PerLane<std::int32_t>& shares, const Axis& x, const Axis& y, CornerWeights& weights) {
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        const std::int32_t share = shares[lane];
        const std::int32_t across = x.fraction[lane];
        const std::int32_t down = y.fraction[lane];
        const std::int32_t right = part_tie_up(share, across);
        const std::int32_t lower_right = part_tie_up(right, down);
        const std::int32_t lower_left = part_tie_down(share - right, down);
        const std::int32_t no_share = share <= 0 ? absent : 0;
        const std::int32_t no_right = across == 0 ? absent : no_share;
        const std::int32_t no_lower = down == 0 ? absent : no_share;
        weights[0][lane] = (share - right - lower_left) | no_share;
        weights[1][lane] = (right - lower_right) | no_right;
        weights[2][lane] = lower_left | no_lower;
        weights[3][lane] = lower_right | no_right | no_lower;
    }
}

}  // namespace d4r::cpu::texture
