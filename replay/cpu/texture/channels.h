// Conversions between a register's 32 bits and one channel of a texel.
#pragma once

#include <algorithm>
#include <bit>

#include "replay/cpu/texture/image_view.h"

namespace d4r::cpu::texture {

// Compilers turn a choice into vector code more surely when it is a mask.
constexpr std::int32_t all_if(bool condition) {
    return -static_cast<std::int32_t>(condition);
}

// The width of a channel in memory. The fourth channel of unorm10 has only 2 bits.
constexpr unsigned stored_bits(Encoding encoding) {
    switch (encoding) {
        case Encoding::unsigned8:
        case Encoding::signed8:
        case Encoding::unorm8:
        case Encoding::srgb8:
        case Encoding::snorm8: return 8;
        case Encoding::unorm10: return 10;
        case Encoding::unsigned32:
        case Encoding::signed32:
        case Encoding::float32: return 32;
        default: return 16;
    }
}

constexpr bool is_signed(Encoding encoding) {
    return (encoding >= Encoding::signed8 && encoding <= Encoding::signed32) || encoding >= Encoding::snorm8;
}

// What an sRGB code stands for, in the texture unit's own table: 8 significant bits, at the top of an f32.
extern const std::array<std::uint16_t, 256> srgb_values;

// An f32 as a normalised number of `bits` bits of magnitude. The hardware cuts the value to four more fraction bits
// than that, scales it, and rounds ties toward zero. NaN gives 0.
inline std::int32_t to_normalised(std::uint32_t value, unsigned bits, bool keep_sign) {
    const bool negative = value >> 31 != 0;
    const std::uint32_t magnitude = value & 0x7fffffff;
    const bool is_zero = magnitude > 0x7f800000 || (negative && !keep_sign);
    const auto limited = std::bit_cast<float>(is_zero ? 0 : std::min(magnitude, 0x3f800000U));
    const auto fixed = static_cast<std::int32_t>(limited * static_cast<float>(16 << bits));
    // (fixed * (2^bits - 1) + 2^(bits + 3) - 1) >> (bits + 4), without a product that needs more than 32 bits.
    const std::int32_t scaled = (fixed + 7 - (fixed >> bits)) >> 4;
    return negative ? -scaled : scaled;
}

// An f32 as an f16, rounded toward zero. A NaN keeps its sign and the top of its payload.
inline std::uint32_t to_float16(std::uint32_t value) {
    const std::uint32_t magnitude = value & 0x7fffffff;
    const std::uint32_t normal = std::min((magnitude - 0x38000000) >> 13, 0x7bffU);
    const auto subnormal = static_cast<std::int32_t>(std::bit_cast<float>(std::min(magnitude, 0x38800000U)) * 0x1p24F);
    const std::uint32_t special = std::max(magnitude >> 13 & 0x7fff, magnitude > 0x7f800000 ? 0x7c01U : 0U);
    const std::uint32_t half = magnitude >= 0x7f800000 ? special : magnitude >= 0x38800000 ? normal : subnormal;
    return (value >> 16 & 0x8000) | half;
}

// Exact, for NaN payloads too. Unlike decode_f16, it has no branch.
inline std::uint32_t from_float16(std::uint32_t half) {
    const auto magnitude = static_cast<std::int32_t>(half & 0x7fff);
    const auto subnormal = std::bit_cast<std::int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    const std::int32_t normal = (magnitude << 13) + 0x38000000 + (0x38000000 & all_if(magnitude >= 0x7c00));
    const std::int32_t is_normal = all_if(magnitude >= 0x400);
    return (half & 0x8000) << 16 | (normal & is_normal) | (subnormal & ~is_normal);
}

// The border colour as the filter reads texels: each channel's bits, with their sign; 16 bits a channel for unorm10.
std::array<std::uint32_t, 4> border_texel(const ImageView& view);

}  // namespace d4r::cpu::texture
