// The special-function unit itself (MUFU in SASS), on the bits of f32 values.
//
// These are free of branches, so that a loop over lanes becomes vector code. The unit takes a subnormal argument for
// zero, flushes subnormal results, and truncates.
#pragma once

#include <algorithm>
#include <bit>

#include "replay/cpu/special/interpolator.h"

namespace d4r::cpu::special::unit {

inline constexpr std::uint32_t sign_bit = 0x80000000;
inline constexpr std::uint32_t fraction_mask = 0x007fffff;
inline constexpr std::uint32_t least_normal = 0x00800000;
inline constexpr std::uint32_t one = 0x3f800000;
inline constexpr std::uint32_t infinity = 0x7f800000;
inline constexpr std::uint32_t nan = 0x7fffffff;

constexpr std::int32_t field_of(std::uint32_t x) {
    return static_cast<std::int32_t>(x >> 23 & 255);
}

constexpr bool is_nan(std::uint32_t x) {
    return static_cast<std::int32_t>(x & ~sign_bit) > static_cast<std::int32_t>(infinity);
}

constexpr bool is_negative(std::uint32_t x) {
    return static_cast<std::int32_t>(x) < 0;
}

// A select that the compiler does not turn into a branch, as it does where several test the same thing.
inline std::uint32_t choose(bool condition, std::uint32_t if_true, std::uint32_t if_false) {
    return if_false + ((if_true - if_false) & (0U - static_cast<std::uint32_t>(condition)));
}

// Takes a magnitude in units of 2^-40, below 2^52, and cuts it to 24 bits. The double only finds the leading bit.
constexpr std::uint32_t normalise(std::uint64_t value) {
    const double exact = std::bit_cast<double>(std::bit_cast<std::uint64_t>(0x1p12) | value) - 0x1p12;
    return std::bit_cast<std::uint32_t>(
        static_cast<float>(std::bit_cast<double>(std::bit_cast<std::uint64_t>(exact) >> 29 << 29)));
}

// Takes a value from 1/2 to 1, whose 24 bits of significand carry into the exponent only for 1 itself.
constexpr std::uint32_t scale_below_one(Interpolated value, std::int32_t exponent) {
    return (static_cast<std::uint32_t>(exponent + 125) << 23) + std::min(value.high >> 7, 1U << 24);
}

// The table of a square root goes by the exponent's parity and the fraction.
constexpr std::uint32_t root_position(std::uint32_t x) {
    return (x ^ least_normal) & (least_normal | fraction_mask);
}

inline std::uint32_t rcp(std::uint32_t x) {
    const std::int32_t field = field_of(x);
    std::uint32_t result = scale_below_one(interpolate(rcp_table, (x & fraction_mask) << 1), 127 - field);
    result = static_cast<std::int32_t>(result) < static_cast<std::int32_t>(least_normal) ? 0 : result;
    result = field == 0 ? infinity : result;
    return is_nan(x) ? nan : result | (x & sign_bit);
}

inline std::uint32_t rsqrt(std::uint32_t x) {
    const std::int32_t field = field_of(x);
    const std::uint32_t position = root_position(x);
    // The table falls just short of 1 at its start, where the hardware is exact.
    std::uint32_t result =
        scale_below_one(interpolate(rsqrt_table, position), -((field - 127) >> 1)) + (position == 0 ? 1 : 0);
    result = field == 255 ? 0 : result;
    result = x > infinity ? nan : result;
    return field == 0 ? (x & sign_bit) | infinity : result;
}

inline std::uint32_t sqrt(std::uint32_t x) {
    const std::int32_t field = field_of(x);
    std::uint32_t result =
        (static_cast<std::uint32_t>((field + 125) >> 1) << 23) + (interpolate(sqrt_table, root_position(x)).high >> 8);
    result = field == 255 ? infinity : result;
    result = x > infinity ? nan : result;
    return field == 0 ? x & sign_bit : result;
}

// |x| * 2^fraction_bits, cut toward zero and wrapped to 32 bits.
constexpr std::uint32_t to_fixed(std::uint32_t x, int fraction_bits) {
    const std::int32_t shift = field_of(x) - 150 + fraction_bits;
    return ((x & fraction_mask) | least_normal) << std::clamp(shift, 0, 31) >> std::clamp(-shift, 0, 31);
}

inline std::uint32_t ex2(std::uint32_t x) {
    const std::uint32_t magnitude = field_of(x) >= 127 + 7 ? 128U << 23 : to_fixed(x, 23);
    // A negative argument is complemented, and so is one step too low, unless it is a whole number.
    const std::uint32_t negated = ~magnitude + ((magnitude & fraction_mask) == 0 ? 1 : 0);
    const std::uint32_t fixed = is_negative(x) ? negated : magnitude;
    const std::uint32_t result =
        (fixed & ~fraction_mask) + (126U << 23) + (interpolate(ex2_table, fixed & fraction_mask).high >> 8);
    return is_nan(x) ? nan : static_cast<std::int32_t>(result) < static_cast<std::int32_t>(least_normal) ? 0 : result;
}

inline std::uint32_t lg2(std::uint32_t x) {
    const std::int32_t field = field_of(x);
    // The sum keeps 36 fraction bits, and a negative one is complemented.
    const std::uint32_t flip = field < 127 ? ~0U : 0;
    const Interpolated value = interpolate(lg2_table, x & fraction_mask);
    const Interpolated fraction{(value.high ^ flip) & ~sign_bit, (value.low ^ flip) & 0x1f0};
    const std::uint32_t whole = (static_cast<std::uint32_t>(field - 127) + (value.high >> 31)) ^ flip;
    std::uint32_t result =
        normalise(std::uint64_t{whole & 255} << value_fraction_bits | fraction.whole()) | (flip & sign_bit);
    result = x == one ? 0 : result;
    result = field == 255 ? infinity : result;
    result = x > infinity ? nan : result;
    return field == 0 ? sign_bit | infinity : result;
}

// Of an angle in 2^-25 of a turn. The second and fourth quarters mirror the table by complement.
inline std::uint32_t sine_of_steps(std::uint32_t steps) {
    const std::uint32_t position = (steps ^ (0U - (steps >> 23 & 1))) & fraction_mask;
    return normalise(interpolate(sin_table, position).whole()) | (steps << 7 & sign_bit);
}

// These two take their argument in turns.
inline std::uint32_t sin(std::uint32_t x) {
    const std::uint32_t result = sine_of_steps(to_fixed(x, 25)) ^ (x & sign_bit);
    return choose(field_of(x) == 255, nan, result);
}

inline std::uint32_t cos(std::uint32_t x) {
    const std::uint32_t result = sine_of_steps(to_fixed(x, 25) + least_normal);
    return choose(field_of(x) == 255, nan, result);
}

// Small arguments, subnormals among them, come back as they are.
inline std::uint32_t tanh(std::uint32_t x) {
    constexpr auto binades = static_cast<std::int32_t>(tanh_binades.size());
    const std::int32_t index = field_of(x) - static_cast<std::int32_t>(first_tanh_field);
    const TanhBinade& binade = tanh_binades[std::clamp(index, 0, binades - 1)];
    const std::uint32_t position =
        (binade.first_row << offset_bits) + ((x & fraction_mask) >> (23 - offset_bits - binade.row_bits));
    std::uint32_t result = normalise(interpolate(tanh_table, position).whole());
    result = (index >= binades ? one : result) | (x & sign_bit);
    return is_nan(x) ? nan : index < 0 ? x : result;
}

}  // namespace d4r::cpu::special::unit
