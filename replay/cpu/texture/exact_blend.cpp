// Filtering for Numerics::ieee: exact products of weights and texels, summed exactly and rounded once.
#include "formats/numbers.h"
#include "replay/cpu/texture/blend.h"

namespace d4r::cpu::texture {
namespace {

__extension__ using Wide = __int128;

// A read's weights add up to 2 to this power.
constexpr int exact_weight_bits = 32;

// A sum of weighted f32 values in fixed point, wide enough to lose nothing.
class ExactFloatSum {
public:
    void add(std::uint32_t bits, std::int64_t weight) {
        const FloatParts parts = take_apart<8, 23, true>(bits);
        specials_ |= parts.specials;
        const Wide product = Wide{parts.sign != 0 ? -parts.significand : parts.significand} * weight;
        digits_[parts.exponent / digit_bits] += product * (Wide{1} << parts.exponent % digit_bits);
    }

    std::uint32_t rounded() {
        if (const std::int32_t infinities = specials_ & has_nan; infinities != 0) {
            return infinities == has_nan ? 0x7fffffff : infinities == has_minus_infinity ? 0xff800000 : 0x7f800000;
        }
        carry();
        const bool negative = digits_.back() < 0;
        if (negative) {
            for (Wide& digit : digits_) {
                digit = -digit;
            }
            carry();
        }
        std::size_t top = digits_.size() - 1;
        while (top > 1 && digits_[top] == 0) {
            --top;
        }
        const bool inexact = std::any_of(digits_.begin(), digits_.begin() + top - 1, [](Wide d) { return d != 0; });
        const auto significand = static_cast<std::uint64_t>(digits_[top] << digit_bits | digits_[top - 1] | inexact);
        if (significand == 0) {
            return specials_ == 0 ? 0x80000000 : 0;
        }
        const int exponent = static_cast<int>(top - 1) * digit_bits - 127 - 23 - exact_weight_bits;
        return encode_scaled(f32_format, negative, significand, exponent);
    }

private:
    static constexpr int digit_bits = 32;

    void carry() {
        for (std::size_t index = 0; index + 1 < digits_.size(); ++index) {
            digits_[index + 1] += digits_[index] >> digit_bits;
            digits_[index] &= 0xffffffff;
        }
    }

    std::array<Wide, 11> digits_{};
    std::int32_t specials_ = 0;
};

// Calls add(bits, weight) for each texel that has any weight.
template <typename Add>
void for_each_term(Quads quads, unsigned channel, unsigned lane, Add add) {
    for (const Quad& quad : quads) {
        for (unsigned corner = 0; corner < 4; ++corner) {
            if (quad.weights[corner][lane] > 0 && quad.exact_share[lane] > 0) {
                add(quad.channels[channel][corner][lane],
                    std::int64_t{quad.weights[corner][lane]} * quad.exact_share[lane]);
            }
        }
    }
}

std::uint32_t exact_float_blend(Encoding encoding, Quads quads, unsigned channel, unsigned lane) {
    ExactFloatSum sum;
    for_each_term(quads, channel, lane, [&](std::uint32_t bits, std::int64_t weight) {
        if (encoding == Encoding::float16) {
            bits = from_float16(bits);
        } else if (encoding == Encoding::srgb8) {
            bits = std::uint32_t{srgb_values[bits]} << 16;
        }
        sum.add(bits, weight);
    });
    return sum.rounded();
}

std::uint32_t exact_fixed_blend(Encoding encoding, Quads quads, unsigned channel, unsigned lane) {
    // The filter's copy of a 10-bit channel has its bits repeated to 16, which is not quite the same value.
    const int dropped = encoding == Encoding::unorm10 && channel < 3 ? 6 : 0;
    const int bits = encoding == Encoding::unorm10 ? 16 - dropped : stored_bits(encoding) - is_signed(encoding);
    const std::int64_t top = (std::int64_t{1} << bits) - 1;
    Wide sum = 0;
    for_each_term(quads, channel, lane, [&](std::uint32_t stored, std::int64_t weight) {
        const std::int64_t value =
            is_signed(encoding) ? std::int64_t{static_cast<std::int32_t>(stored)} : stored >> dropped;
        sum += Wide{is_integer(encoding) ? value : std::max(value, -top)} * weight;
    });
    if (is_integer(encoding)) {
        const Wide below_half = (Wide{1} << (exact_weight_bits - 1)) - 1;
        return static_cast<std::uint32_t>((sum + below_half + (sum >> exact_weight_bits & 1)) >> exact_weight_bits);
    }
    if (sum == 0) {
        return 0;
    }
    const auto magnitude = static_cast<std::uint64_t>(sum < 0 ? -sum : sum);
    const int shift = std::countl_zero(magnitude);
    const std::uint64_t dividend = magnitude << shift;
    return encode_scaled(f32_format, sum < 0, dividend / top | (dividend % top != 0), -shift - exact_weight_bits);
}

}  // namespace

void blend_exactly(Encoding encoding, Quads quads, unsigned channel, PerLane<std::uint32_t>& results) {
    const bool floating = encoding == Encoding::float16 || encoding == Encoding::float32 || encoding == Encoding::srgb8;
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        results[lane] = (floating ? exact_float_blend : exact_fixed_blend)(encoding, quads, channel, lane);
    }
}

}  // namespace d4r::cpu::texture
