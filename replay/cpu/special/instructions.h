// The PTX approximations, as the code that ptxas puts around the special-function unit computes them.
#pragma once

#include <cmath>

#include "formats/numbers.h"
#include "replay/cpu/special/unit.h"

namespace d4r::cpu::special {

using UnitFunction = std::uint32_t (*)(std::uint32_t);

inline float choose_float(bool condition, float if_true, float if_false) {
    return std::bit_cast<float>(
        unit::choose(condition, std::bit_cast<std::uint32_t>(if_true), std::bit_cast<std::uint32_t>(if_false)));
}

// An f32 multiplication, with the GPU's NaN.
inline std::uint32_t times(std::uint32_t x, float factor) {
    const auto product = std::bit_cast<std::uint32_t>(std::bit_cast<float>(x) * factor);
    return unit::choose(unit::is_nan(product), unit::nan, product);
}

inline std::uint32_t flush_subnormal(std::uint32_t x) {
    return unit::choose(unit::field_of(x) == 0, x & unit::sign_bit, x);
}

inline float if_subnormal(std::uint32_t x, float factor) {
    return choose_float(unit::field_of(x) == 0, factor, 1.0F);
}

// The power of two that gives a number and its reciprocal room in the normal range.
inline float reciprocal_scale(std::uint32_t x) {
    return choose_float(std::abs(std::bit_cast<float>(x)) > 0x1p126F, 0.25F, if_subnormal(x, 0x1p24F));
}

// With .ftz the following five are the bare unit.

inline std::uint32_t rcp_f32(std::uint32_t x) {
    const float scale = reciprocal_scale(x);
    return times(unit::rcp(times(x, scale)), scale);
}

inline std::uint32_t rsqrt_f32(std::uint32_t x) {
    return times(unit::rsqrt(times(x, if_subnormal(x, 0x1p24F))), if_subnormal(x, 0x1p12F));
}

inline std::uint32_t sqrt_f32(std::uint32_t x) {
    return times(unit::sqrt(times(x, if_subnormal(x, 0x1p24F))), if_subnormal(x, 0x1p-12F));
}

inline std::uint32_t ex2_f32(std::uint32_t x) {
    const bool halved = std::bit_cast<float>(x) < -126.0F;
    const std::uint32_t power = unit::ex2(halved ? x - unit::least_normal : x);
    return times(power, halved ? std::bit_cast<float>(power) : 1.0F);
}

inline std::uint32_t lg2_f32(std::uint32_t x) {
    const std::uint32_t logarithm = unit::lg2(times(x, if_subnormal(x, 0x1p24F)));
    const auto lowered = std::bit_cast<std::uint32_t>(std::bit_cast<float>(logarithm) - 24.0F);
    return unit::choose(unit::is_nan(logarithm), logarithm, unit::choose(unit::field_of(x) == 0, lowered, logarithm));
}

// sin and cos, with or without .ftz: the angle is first multiplied by 1 / 2 pi, toward zero.
template <UnitFunction Function>
std::uint32_t of_radians(std::uint32_t x) {
    const auto turns = std::bit_cast<std::uint64_t>(std::bit_cast<float>(x) * 0x1.45f306p-3);
    return Function(std::bit_cast<std::uint32_t>(static_cast<float>(std::bit_cast<double>(turns >> 29 << 29))));
}

// A multiplication with .ftz, which flushes what is below the normal range after rounding to 24 bits.
inline std::uint32_t times_flushed(std::uint32_t x, std::uint32_t y) {
    const auto factor = std::bit_cast<float>(flush_subnormal(y));
    const std::uint32_t product = times(flush_subnormal(x), factor);
    const double exact = double{std::bit_cast<float>(flush_subnormal(x))} * factor;
    return unit::choose(std::abs(static_cast<float>(exact * 2)) < 0x1p-125F, product & unit::sign_bit, product);
}

// div.approx, and div.full, which also makes room for the reciprocal of a very large divisor.
template <bool Full, bool Flush>
std::uint32_t divide(std::uint32_t dividend, std::uint32_t divisor) {
    const float room = Full ? reciprocal_scale(divisor) : if_subnormal(divisor, 0x1p24F);
    const float scale = Flush ? choose_float(room < 1, room, 1) : room;
    const std::uint32_t reciprocal = unit::rcp(times(divisor, scale));
    if constexpr (Flush) {
        return times_flushed(Full ? times_flushed(dividend, std::bit_cast<std::uint32_t>(scale)) : dividend,
                             reciprocal);
    } else {
        return times(times(dividend, scale), std::bit_cast<float>(reciprocal));
    }
}

// The low half of the word as an f32.
inline std::uint32_t f16_argument(std::uint32_t word) {
    return std::bit_cast<std::uint32_t>(decode_f16(static_cast<std::uint16_t>(word)));
}

// Truncates, except that what is too large is infinite.
inline std::uint32_t f16_result(std::uint32_t x) {
    const auto magnitude = static_cast<std::int32_t>(x & ~unit::sign_bit);
    const std::uint32_t half =
        unit::field_of(x) < 127 - 14 ? unit::to_fixed(x, 24) : std::min((magnitude >> 13) - (112 << 10), 0x7c00);
    return unit::is_nan(x) ? 0x7fff : half | (x >> 16 & 0x8000);
}

// The f64 forms with .ftz take and give only the high word, whose 20 fraction bits go through the f32 tables.
std::uint64_t rcp_ftz_f64(std::uint64_t x);
std::uint64_t rsqrt_ftz_f64(std::uint64_t x);
// One step of third order refines that estimate.
std::uint64_t rsqrt_f64(std::uint64_t x);

}  // namespace d4r::cpu::special
