// Decoding and rounding of floating-point formats, in integer arithmetic.
#include "formats/numbers.h"

#include <algorithm>

namespace d4r {
namespace {

// A finite magnitude as significand * 2^exponent.
struct ScaledMagnitude {
    std::uint64_t significand;
    int exponent;
};

ScaledMagnitude scaled_magnitude(FloatFormat format, std::uint64_t code) {
    const int field = static_cast<int>((code & format.exponent_mask()) >> format.fraction_bits);
    const std::uint64_t hidden_bit = field == 0 ? 0 : format.fraction_mask() + 1;
    return {hidden_bit | (code & format.fraction_mask()), std::max(field, 1) - format.bias() - format.fraction_bits};
}

// `lost` holds the dropped bits as a binary fraction: its top bit is one half.
bool rounds_outward(RoundingMode rounding, bool negative, bool odd, std::uint64_t lost) {
    constexpr std::uint64_t half = std::uint64_t{1} << 63;
    switch (rounding) {
        case RoundingMode::nearest_even: return lost > half || (lost == half && odd);
        case RoundingMode::nearest_away: return lost >= half;
        case RoundingMode::down: return lost != 0 && negative;
        case RoundingMode::up: return lost != 0 && !negative;
        case RoundingMode::toward_zero: break;
    }
    return false;
}

}  // namespace

double decode_float(FloatFormat format, std::uint64_t code) {
    const bool negative = (code & format.sign_mask()) != 0;
    if (!format.is_finite(code)) {
        const std::uint64_t payload = (code & format.fraction_mask()) << (52 - format.fraction_bits);
        return std::bit_cast<double>((negative ? f64_format.sign_mask() : 0) | f64_format.exponent_mask() | payload);
    }
    const auto [significand, exponent] = scaled_magnitude(format, code);
    return std::bit_cast<double>(encode_scaled(f64_format, negative, significand, exponent));
}

std::uint64_t encode_float(FloatFormat format, double value, RoundingMode rounding, Overflow overflow) {
    const auto code = std::bit_cast<std::uint64_t>(value);
    const bool negative = (code & f64_format.sign_mask()) != 0;
    if (f64_format.is_nan(code)) {
        return format.canonical_nan();
    }
    if (f64_format.is_infinite(code)) {
        return (negative ? format.sign_mask() : 0) | (format.largest_finite() + (overflow == Overflow::ieee ? 1 : 0));
    }
    const auto [significand, exponent] = scaled_magnitude(f64_format, code);
    return encode_scaled(format, negative, significand, exponent, rounding, overflow);
}

std::uint64_t encode_scaled(FloatFormat format, bool negative, std::uint64_t significand, int exponent,
                            RoundingMode rounding, Overflow overflow) {
    const std::uint64_t sign = negative ? format.sign_mask() : 0;
    if (significand == 0) {
        return sign;
    }
    const int leading_zeros = std::countl_zero(significand);
    const std::uint64_t normalized = significand << leading_zeros;
    const int field = exponent + 63 - leading_zeros + format.bias();
    if (field < (1 << format.exponent_bits)) {
        const int dropped = 63 - format.fraction_bits + std::max(1 - field, 0);
        const std::uint64_t kept = dropped < 64 ? normalized >> dropped : 0;
        const std::uint64_t lost = dropped <= 64 ? normalized << (64 - dropped) : 1;
        // The hidden bit, and any carry out of the fraction, add to the exponent field.
        const std::uint64_t magnitude = (static_cast<std::uint64_t>(std::max(field - 1, 0)) << format.fraction_bits) +
                                        kept + (rounds_outward(rounding, negative, (kept & 1) != 0, lost) ? 1 : 0);
        if (magnitude <= format.largest_finite()) {
            return sign | magnitude;
        }
    }
    const bool unbounded = overflow == Overflow::ieee && rounds_outward(rounding, negative, true, ~std::uint64_t{0});
    return sign | (format.largest_finite() + (unbounded ? 1 : 0));
}

}  // namespace d4r
