// Small floats and seeded noise for the host, in integer and basic IEEE arithmetic: the same bits on every machine.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "examples/kernels/arguments.h"

namespace example {

// Rounds to nearest even in a format with subnormals, and saturates at the code `largest`. Leaves out the sign.
template <int FractionBits, int Bias>
std::uint32_t small_float_magnitude(float value, std::uint32_t largest) {
    constexpr int dropped = 23 - FractionBits;
    const std::uint32_t bits = std::bit_cast<std::uint32_t>(value) & 0x7fffffff;
    if (bits < (128U - Bias) << 23) {
        // The addition rounds to a multiple of the smallest subnormal.
        constexpr std::uint32_t anchor = (128U - Bias + dropped) << 23;
        return std::bit_cast<std::uint32_t>(std::bit_cast<float>(bits) + std::bit_cast<float>(anchor)) - anchor;
    }
    const std::uint32_t rounded = bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
    return std::min((rounded >> dropped) - ((127U - Bias) << FractionBits), largest);
}

inline Half to_half(float value) {
    return static_cast<Half>((value < 0 ? 0x8000 : 0) | small_float_magnitude<10, 15>(value, 0x7bff));
}

inline E4m3 to_e4m3(float value) {
    return static_cast<E4m3>((value < 0 ? 0x80 : 0) | small_float_magnitude<3, 7>(value, 0x7e));
}

// Infinities and NaNs come out as finite values of 65536 or more.
inline float from_half(Half half) {
    return std::bit_cast<float>((half & 0x8000U) << 16 | (half & 0x7fffU) << 13) * 0x1p112F;
}

inline std::uint32_t scramble(std::uint32_t value) {
    value = (value ^ value >> 16) * 0x85ebca6bU;
    value = (value ^ value >> 13) * 0xc2b2ae35U;
    return value ^ value >> 16;
}

// Uniform in [-1, 1).
inline float signed_noise(std::uint32_t seed) {
    return static_cast<float>(static_cast<std::int32_t>(scramble(seed + 0x9e3779b9U)) >> 8) * 0x1p-23F;
}

// Uniform noise times this has a standard deviation of one.
constexpr float unit_deviation = 1.7320508F;

}  // namespace example
