// Sums of products in plain integer arithmetic: the definition that the vector code is tested against.
#include "replay/cpu/matrix/sums.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

namespace d4r::cpu::matrix {
namespace {

// The result, if an infinity or a NaN among the terms decides it.
std::optional<std::uint64_t> non_finite_sum(const Terms& terms, FloatFormat result) {
    using Kind = Number::Kind;
    bool nan = terms.c.kind == Kind::nan;
    bool plus = terms.c.kind == Kind::infinite && !terms.c.negative;
    bool minus = terms.c.kind == Kind::infinite && terms.c.negative;
    for (std::size_t k = 0; k < terms.a.size(); ++k) {
        const Number& a = terms.a[k];
        const Number& b = terms.b[k];
        if (a.kind == Kind::finite && b.kind == Kind::finite) {
            continue;
        }
        nan = nan || a.kind == Kind::nan || b.kind == Kind::nan || a.is_zero() || b.is_zero();
        (a.negative != b.negative ? minus : plus) = true;
    }
    if (nan || (plus && minus)) {
        return result.canonical_nan();
    }
    if (plus || minus) {
        return result.exponent_mask() | (minus ? result.sign_mask() : 0);
    }
    return std::nullopt;
}

// ±significand * 2^shift, cut toward zero. The shift of a zero may be anything.
std::int64_t cut_term(bool negative, std::uint64_t significand, int shift) {
    constexpr int headroom = 32;
    const auto magnitude = static_cast<std::int64_t>(significand << headroom >> std::clamp(headroom - shift, 0, 63));
    return negative ? -magnitude : magnitude;
}

// A fixed-point number wide enough for any sum of products of doubles. Its digits have 32 bits, and carry late.
class WideSum {
public:
    void add(bool negative, __uint128_t magnitude, int exponent) {
        const int position = exponent - least_exponent;
        int index = position / digit_bits;
        first_ = std::min(first_, index);
        for (; magnitude != 0; magnitude >>= digit_bits, ++index) {
            const std::uint64_t part = (static_cast<std::uint64_t>(magnitude) & digit_mask) << position % digit_bits;
            const std::int64_t sign = negative ? -1 : 1;
            digits_[index] += sign * static_cast<std::int64_t>(part & digit_mask);
            digits_[index + 1] += sign * static_cast<std::int64_t>(part >> digit_bits);
        }
        last_ = std::max(last_, index + 1);
    }

    // Nothing if the sum is zero.
    std::optional<std::uint64_t> round(FloatFormat format, RoundingMode rounding) {
        carry();
        const bool negative = digits_[last_] < 0;
        if (negative) {
            for (int index = first_; index <= last_; ++index) {
                digits_[index] = -digits_[index];
            }
            carry();
        }
        int index = last_;
        __uint128_t top = 0;
        for (; index >= first_ && top >> 64 == 0; --index) {
            top = top << digit_bits | static_cast<std::uint64_t>(digits_[index]);
        }
        if (top == 0) {
            return std::nullopt;
        }
        const int excess = std::bit_width(static_cast<std::uint64_t>(top >> 62));
        bool lost = top >> excess << excess != top;
        for (int lower = first_; lower <= index; ++lower) {
            lost = lost || digits_[lower] != 0;
        }
        return encode_scaled(format, negative, static_cast<std::uint64_t>(top >> excess) | (lost ? 1 : 0),
                             (index + 1) * digit_bits + least_exponent + excess, rounding);
    }

private:
    static constexpr int digit_bits = 32;
    static constexpr std::uint64_t digit_mask = 0xffffffff;
    static constexpr int least_exponent = -2 * 1074;
    static constexpr int digit_count = (2 * 1024 - least_exponent) / digit_bits + 4;

    // Leaves the sign in the last digit.
    void carry() {
        for (int index = first_; index < last_; ++index) {
            digits_[index + 1] += digits_[index] >> digit_bits;
            digits_[index] &= digit_mask;
        }
    }

    std::array<std::int64_t, digit_count> digits_{};
    int first_ = digit_count;
    int last_ = 0;
};

}  // namespace

Number take_apart(FloatFormat format, std::uint64_t code) {
    const auto field = static_cast<int>((code & format.exponent_mask()) >> format.fraction_bits);
    Number number;
    number.significand = (code & format.fraction_mask()) | (field == 0 ? 0 : format.fraction_mask() + 1);
    number.exponent = static_cast<std::int16_t>(std::max(field, 1) - format.bias());
    number.fraction_bits = static_cast<std::uint8_t>(format.fraction_bits);
    number.negative = (code & format.sign_mask()) != 0;
    if (!format.is_finite(code)) {
        number.kind = format.is_nan(code) ? Number::Kind::nan : Number::Kind::infinite;
    }
    return number;
}

std::uint32_t aligned_sum(const Terms& terms, const Alignment& alignment, FloatFormat result) {
    if (const auto decided = non_finite_sum(terms, result)) {
        return static_cast<std::uint32_t>(*decided);
    }
    const Number& c = terms.c;
    int largest = c.is_zero() ? alignment.least_exponent : std::max<int>(c.exponent, alignment.least_exponent);
    for (std::size_t k = 0; k < terms.a.size(); ++k) {
        if (terms.a[k].significand * terms.b[k].significand != 0) {
            largest = std::max(largest, terms.a[k].exponent + terms.b[k].exponent);
        }
    }

    const int unit = largest - alignment.fraction_bits;
    std::int64_t sum = cut_term(c.negative, c.significand, c.exponent - c.fraction_bits - unit);
    for (std::size_t k = 0; k < terms.a.size(); ++k) {
        const Number& a = terms.a[k];
        const Number& b = terms.b[k];
        sum += cut_term(a.negative != b.negative, a.significand * b.significand,
                        a.exponent + b.exponent - a.fraction_bits - b.fraction_bits - unit);
    }

    const auto magnitude = static_cast<std::uint64_t>(std::abs(sum));
    const bool overflows = static_cast<int>(std::bit_width(magnitude)) + unit > result.bias() + 1;
    const RoundingMode rounding =
        result == f32_format && !overflows ? RoundingMode::toward_zero : RoundingMode::nearest_even;
    auto code = static_cast<std::uint32_t>(encode_scaled(result, sum < 0, magnitude, unit, rounding));
    if (result == f32_format) {
        code &= ~0U << (f32_format.fraction_bits - alignment.f32_fraction_bits);
    }
    return (code & result.magnitude_mask()) == 0 ? 0 : code;
}

std::uint64_t exact_sum(const Terms& terms, FloatFormat result, RoundingMode rounding) {
    if (const auto decided = non_finite_sum(terms, result)) {
        return *decided;
    }
    WideSum sum;
    sum.add(terms.c.negative, terms.c.significand, terms.c.exponent - terms.c.fraction_bits);
    bool any_negative = terms.c.negative;
    bool all_negative = terms.c.negative;
    for (std::size_t k = 0; k < terms.a.size(); ++k) {
        const Number& a = terms.a[k];
        const Number& b = terms.b[k];
        const bool negative = a.negative != b.negative;
        sum.add(negative, __uint128_t{a.significand} * b.significand,
                a.exponent + b.exponent - a.fraction_bits - b.fraction_bits);
        any_negative = any_negative || negative;
        all_negative = all_negative && negative;
    }
    const bool zero_is_negative = rounding == RoundingMode::down ? any_negative : all_negative;
    return sum.round(result, rounding).value_or(zero_is_negative ? result.sign_mask() : 0);
}

}  // namespace d4r::cpu::matrix
