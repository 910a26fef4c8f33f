// Binary floating-point formats from 8 to 64 bits: their layouts, and exact scalar decoding and encoding.
#pragma once

#include <bit>
#include <cstdint>

namespace d4r {

// A sign bit, an exponent and a fraction, in the low bits of an integer.
struct FloatFormat {
    int exponent_bits = 0;
    int fraction_bits = 0;
    bool has_infinity = true;  // if not, the top binade holds numbers, apart from one NaN of each sign

    constexpr int bits() const { return 1 + exponent_bits + fraction_bits; }
    constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
    constexpr std::uint64_t sign_mask() const { return std::uint64_t{1} << (bits() - 1); }
    constexpr std::uint64_t magnitude_mask() const { return sign_mask() - 1; }
    constexpr std::uint64_t fraction_mask() const { return (std::uint64_t{1} << fraction_bits) - 1; }
    constexpr std::uint64_t exponent_mask() const { return magnitude_mask() & ~fraction_mask(); }
    constexpr std::uint64_t one() const { return static_cast<std::uint64_t>(bias()) << fraction_bits; }
    constexpr std::uint64_t largest_finite() const { return (has_infinity ? exponent_mask() : magnitude_mask()) - 1; }
    // Every bit but the sign: the NaN that NVIDIA's arithmetic gives in all formats below 64 bits.
    constexpr std::uint64_t canonical_nan() const { return magnitude_mask(); }

    constexpr bool is_finite(std::uint64_t code) const { return (code & magnitude_mask()) <= largest_finite(); }
    constexpr bool is_infinite(std::uint64_t code) const {
        return has_infinity && (code & magnitude_mask()) == exponent_mask();
    }
    constexpr bool is_nan(std::uint64_t code) const { return !is_finite(code) && !is_infinite(code); }
    constexpr bool is_subnormal(std::uint64_t code) const {
        return (code & exponent_mask()) == 0 && (code & fraction_mask()) != 0;
    }

    friend bool operator==(const FloatFormat&, const FloatFormat&) = default;
};

inline constexpr FloatFormat e4m3_format{4, 3, false};
inline constexpr FloatFormat e5m2_format{5, 2};
inline constexpr FloatFormat f16_format{5, 10};
inline constexpr FloatFormat bf16_format{8, 7};
inline constexpr FloatFormat tf32_format{8, 10};  // registers hold its 19 bits at the top of 32
inline constexpr FloatFormat f32_format{8, 23};
inline constexpr FloatFormat f64_format{11, 52};

enum class RoundingMode : std::uint8_t { nearest_even, toward_zero, down, up, nearest_away };

// What a magnitude beyond the largest finite one becomes.
enum class Overflow : std::uint8_t {
    ieee,      // infinity, or NaN in a format without one, unless the rounding goes toward zero
    saturate,  // the largest finite number, for an infinity too
};

// Exact. A NaN keeps its sign and the top of its payload. Bits above the format's are ignored.
double decode_float(FloatFormat format, std::uint64_t code);

// Rounds once. Any NaN gives the format's canonical one. Neither function reads the processor's rounding mode.
std::uint64_t encode_float(FloatFormat format, double value, RoundingMode rounding = RoundingMode::nearest_even,
                           Overflow overflow = Overflow::ieee);

// The same for significand * 2^exponent. Where that stands for a longer number, the significand must have two bits more
// than the format keeps, and its lowest bit set if any of the lost ones was.
std::uint64_t encode_scaled(FloatFormat format, bool negative, std::uint64_t significand, int exponent,
                            RoundingMode rounding = RoundingMode::nearest_even, Overflow overflow = Overflow::ieee);

inline float decode_f16(std::uint16_t code) {
    const std::uint32_t sign = static_cast<std::uint32_t>(code & 0x8000U) << 16;
    const std::uint32_t magnitude = code & 0x7fffU;
    if (magnitude < 0x400) {
        return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
    }
    const std::uint32_t exponent_offset = magnitude >= 0x7c00 ? 0x70000000 : 0x38000000;
    return std::bit_cast<float>(sign | ((magnitude << 13) + exponent_offset));
}

inline float decode_bf16(std::uint16_t code) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(code) << 16);
}

inline float decode_e5m2(std::uint8_t code) {
    return decode_f16(static_cast<std::uint16_t>(code << 8));
}

inline float decode_e4m3(std::uint8_t code) {
    // Its fields, set into an f16, give the value over 2^8, for subnormals too.
    const unsigned magnitude = code & 0x7fU;
    const unsigned half = (code & 0x80U) << 8 | (magnitude == 0x7f ? 0x7fff : magnitude << 7);
    return decode_f16(static_cast<std::uint16_t>(half)) * 0x1p8F;
}

inline std::uint16_t encode_f16(double value, RoundingMode rounding = RoundingMode::nearest_even) {
    return static_cast<std::uint16_t>(encode_float(f16_format, value, rounding));
}

inline std::uint16_t encode_bf16(double value, RoundingMode rounding = RoundingMode::nearest_even) {
    return static_cast<std::uint16_t>(encode_float(bf16_format, value, rounding));
}

// The 8-bit formats round to nearest even and saturate, as cvt.rn.satfinite does.
inline std::uint8_t encode_e4m3(double value) {
    return static_cast<std::uint8_t>(encode_float(e4m3_format, value, RoundingMode::nearest_even, Overflow::saturate));
}

inline std::uint8_t encode_e5m2(double value) {
    return static_cast<std::uint8_t>(encode_float(e5m2_format, value, RoundingMode::nearest_even, Overflow::saturate));
}

}  // namespace d4r
