// The arithmetic of the filter: from texels and weights to one channel of a result.
//
// The unit filters one quad of texels at a time. A trilinear or three-dimensional read takes two quads, and a read
// that is both takes four.
#pragma once

#include <span>

#include "replay/cpu/texture/channels.h"
#include "replay/cpu/texture/footprint.h"

namespace d4r::cpu::texture {

// One channel of a quad: its bits as border_texel() describes them.
using CornerValues = std::array<PerLane<std::uint32_t>, 4>;

struct Quad {
    CornerWeights weights;
    PerLane<std::int32_t> exact_share;  // under Numerics::ieee, the quad's share and its weights each count 2^-16
    std::array<CornerValues, 4> channels;
};

using Quads = std::span<const Quad>;

// The weighted sum with no rounding but the last.
void blend_exactly(Encoding encoding, Quads quads, unsigned channel, PerLane<std::uint32_t>& results);

inline std::uint32_t normalised_value(std::int32_t steps, std::int32_t top) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(std::max(steps, -top)) / static_cast<float>(top));
}

// A read of one texel goes around the filter, so it keeps subnormals, NaN payloads and each format's own steps.
inline void convert_unfiltered(Encoding encoding, unsigned channel, const PerLane<std::uint32_t>& values,
                               PerLane<std::uint32_t>& results) {
    if (is_integer(encoding) || encoding == Encoding::float32) {
        results = values;
    } else if (encoding == Encoding::float16) {
        D4R_EACH_LANE
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            results[lane] = from_float16(values[lane]);
        }
    } else if (encoding == Encoding::srgb8) {
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            results[lane] = std::uint32_t{srgb_values[values[lane]]} << 16;
        }
    } else {
        const bool widened = encoding == Encoding::unorm10;
        const int dropped = widened && channel < 3 ? 6 : 0;
        const int bits = widened ? 16 - dropped : stored_bits(encoding) - (is_signed(encoding) ? 1 : 0);
        D4R_EACH_LANE
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            results[lane] = normalised_value(static_cast<std::int32_t>(values[lane]) >> dropped, (1 << bits) - 1);
        }
    }
}

// Integer and normalised channels are summed exactly. `Channel` is the type that their bits are read as.
template <typename Sum, typename Channel>
PerLane<Sum> weighted_sums(Quads quads, unsigned channel) {
    PerLane<Sum> sums{};
    for (const Quad& quad : quads) {
        for (unsigned corner = 0; corner < 4; ++corner) {
            D4R_EACH_LANE
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                const Sum value = static_cast<Channel>(quad.channels[channel][corner][lane]);
                sums[lane] += value * std::max(quad.weights[corner][lane], 0);
            }
        }
    }
    return sums;
}

// A normalised sum is rounded to 16 bits before it becomes a float.
inline void blend_normalised(Encoding encoding, Quads quads, unsigned channel, PerLane<std::uint32_t>& results) {
    const auto sums = weighted_sums<std::int32_t, std::int32_t>(quads, channel);
    const std::int32_t widening = encoding == Encoding::unorm8 ? 257 : 1;
    const std::int32_t top = is_signed(encoding) ? 32767 : 65535;
    const std::int32_t is_snorm8 = all_if(encoding == Encoding::snorm8);
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        const std::int32_t sum = sums[lane];
        // Close to sum * 32767 / (127 * 256), by a series whose last term keeps only four bits.
        const std::int32_t from_snorm8 = sum + ((sum + 64 + (sum >> 12) * 16) >> 7);
        const std::int32_t from_others = (sum * widening + 128) >> 8;
        results[lane] = normalised_value((from_snorm8 & is_snorm8) | (from_others & ~is_snorm8), top);
    }
}

inline void blend_integers(Encoding encoding, Quads quads, unsigned channel, PerLane<std::uint32_t>& results) {
    const auto sums = is_signed(encoding) ? weighted_sums<std::int64_t, std::int32_t>(quads, channel)
                                          : weighted_sums<std::int64_t, std::uint32_t>(quads, channel);
    const int rounding = stored_bits(encoding) == 32 ? 0 : 128;
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        results[lane] = (sums[lane] + rounding) >> 8;
    }
}

// A floating texel taken apart: it is significand * 2^(exponent - bias - fraction bits).
struct FloatParts {
    std::int32_t sign;  // 0 or -1
    std::int32_t exponent;
    std::int32_t significand;
    std::int32_t specials;  // see below
};

// What the texels that take part hold, gathered with a bitwise or. A NaN counts as both infinities.
inline constexpr std::int32_t has_plus_infinity = 1;
inline constexpr std::int32_t has_minus_infinity = 2;
inline constexpr std::int32_t has_nan = has_plus_infinity | has_minus_infinity;
inline constexpr std::int32_t has_other_than_minus_zero = 4;

// Aligned significands keep this many bits below their last one.
inline constexpr int guard_bits = 4;
// The sum of several quads keeps this many more.
inline constexpr int total_guard_bits = 3;

template <int ExponentBits, int FractionBits, bool KeepsSubnormals>
FloatParts take_apart(std::int32_t bits) {
    constexpr std::int32_t top_field = (1 << ExponentBits) - 1;
    const std::int32_t sign = -(bits >> (ExponentBits + FractionBits) & 1);
    const std::int32_t field = bits >> FractionBits & top_field;
    const std::int32_t fraction = bits & ((1 << FractionBits) - 1);
    const std::int32_t significand =
        ((fraction | 1 << FractionBits) & all_if(field != 0)) | (KeepsSubnormals ? fraction : 0);
    const std::int32_t infinite = (has_plus_infinity - sign) | (has_nan & all_if(fraction != 0));
    const std::int32_t other = has_other_than_minus_zero & all_if((significand | ~sign) != 0);
    return {sign, std::max(field, 1), significand, (infinite & all_if(field == top_field)) | other};
}

struct Float16Filter {
    using Sum = std::int32_t;
    static constexpr std::int32_t kept_bits = -1;
    static constexpr std::uint32_t nan = 0x7fffe000;

    static FloatParts parts(std::uint32_t bits) { return take_apart<5, 10, true>(bits); }

    // To an f16, ties away from zero, and then exactly to an f32.
    static std::uint32_t round(Sum magnitude, std::int32_t exponent) {
        constexpr int extra_bits = 8 + guard_bits + total_guard_bits;
        // The float only finds the leading bit. Where it rounds up to a power of two, so does the result.
        const int leading = (std::bit_cast<std::int32_t>(static_cast<float>(magnitude)) >> 23) - 127;
        const int dropped = std::max(std::max(leading - 10, extra_bits + 1 - exponent), 0);
        const Sum rounded = (magnitude + (1 << dropped >> 1)) >> dropped;
        const auto scale = std::bit_cast<float>((exponent + dropped - extra_bits - 25 + 127) << 23);
        return std::bit_cast<std::uint32_t>(static_cast<float>(rounded) * scale);
    }
};

// sRGB codes are filtered as f16 values of 8 bits with no guard bits. Each 8 codes share the last one's exponent.
struct SrgbFilter : Float16Filter {
    static constexpr std::int32_t kept_bits = -1 * (1 << (3 + guard_bits));

    static FloatParts parts(std::uint32_t code) {
        const std::int32_t value = srgb_values[code];
        const std::int32_t field = srgb_values[code | 7] >> 7;
        const std::int32_t significand = code == 0 ? 0 : ((value & 127) | 128) << 3 >> (field - (value >> 7));
        return {0, field - 127 + 15, significand, has_other_than_minus_zero};
    }
};

struct Float32Filter {
    using Sum = std::int64_t;
    static constexpr std::int32_t kept_bits = -1;
    static constexpr std::uint32_t nan = 0x7fffffff;

    static FloatParts parts(std::uint32_t bits) { return take_apart<8, 23, false>(bits); }

    // Ties go away from zero, and a subnormal result is flushed.
    static std::uint32_t round(Sum magnitude, std::int32_t exponent) {
        constexpr int extra_bits = 8 + guard_bits + total_guard_bits;
        const int length = std::bit_width(static_cast<std::uint64_t>(magnitude));
        const Sum rounded = ((magnitude << (62 - length) >> 37) + 1) >> 1;
        const Sum bits = Sum{exponent + length - extra_bits - 25} * (1 << 23) + rounded;
        return magnitude == 0 || bits < (1 << 23) ? 0 : bits;
    }
};

// A weighted sum in each lane, with the exponent that it is aligned to.
template <typename Filter>
struct FloatSums {
    PerLane<typename Filter::Sum> sums;
    PerLane<std::int32_t> exponents;
    PerLane<std::int32_t> specials;
};

// A quad's significands are aligned to the largest exponent that has any weight, cut toward zero, and then multiplied
// and summed exactly.
template <typename Filter>
void sum_quad(const CornerValues& values, const CornerWeights& weights, FloatSums<Filter>& found) {
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        std::array<FloatParts, 4> parts;
        std::int32_t largest = 0;
        std::int32_t specials = 0;
#pragma GCC unroll 4
        for (unsigned corner = 0; corner < 4; ++corner) {
            parts[corner] = Filter::parts(values[corner][lane]);
            parts[corner].exponent &= all_if(weights[corner][lane] > 0);
            largest = std::max(largest, parts[corner].exponent);
            specials |= parts[corner].specials & all_if(weights[corner][lane] != absent);
        }
        typename Filter::Sum sum = 0;
#pragma GCC unroll 4
        for (unsigned corner = 0; corner < 4; ++corner) {
            const FloatParts& part = parts[corner];
            const std::int32_t aligned = part.significand << guard_bits >> std::min(largest - part.exponent, 31);
            const typename Filter::Sum term = ((aligned & Filter::kept_bits) ^ part.sign) - part.sign;
            sum += term * std::max(weights[corner][lane], 0);
        }
        found.sums[lane] = sum * (1 << total_guard_bits);
        found.exponents[lane] = largest;
        found.specials[lane] = specials;
    }
}

// Aligns two sums, rounding down, and adds them. The exponent is the largest of theirs and of `partner`'s, with its two
// low bits set.
template <typename Filter>
void add_sums(FloatSums<Filter>& total, const FloatSums<Filter>& added, const FloatSums<Filter>& partner) {
    using Sum = typename Filter::Sum;
    constexpr int longest_shift = 8 * sizeof(Sum) - 1;
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        const int exponent =
            std::max(std::max(total.exponents[lane], added.exponents[lane]), partner.exponents[lane]) | 3;
        const Sum first = total.sums[lane] >> std::min(exponent - total.exponents[lane], longest_shift);
        const Sum second = added.sums[lane] >> std::min(exponent - added.exponents[lane], longest_shift);
        total.sums[lane] = (first & Filter::kept_bits) + (second & Filter::kept_bits);
        total.exponents[lane] = exponent;
        total.specials[lane] |= added.specials[lane];
    }
}

template <typename Filter>
void blend_floats(Quads quads, unsigned channel, PerLane<std::uint32_t>& results) {
    std::array<FloatSums<Filter>, 4> found;
    std::size_t count = 0;
    do {
        sum_quad(quads[count].channels[channel], quads[count].weights, found[count]);
    } while (++count < quads.size());
    // The two quads of a level join the total at one exponent.
    FloatSums<Filter>& total = found[0];
    for (std::size_t index = 1; index < count; ++index) {
        add_sums(total, found[index], found[std::min(index | 1, count - 1)]);
    }
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        const std::int32_t infinities = total.specials[lane] & has_nan;
        const std::uint32_t sign = total.sums[lane] < 0 || total.specials[lane] == 0 ? 0x80000000 : 0;
        const std::uint32_t finite = sign | Filter::round(std::abs(total.sums[lane]), total.exponents[lane]);
        const std::uint32_t infinite = infinities == has_minus_infinity ? 0xff800000 : 0x7f800000;
        results[lane] = infinities == 0 ? finite : infinities == has_nan ? Filter::nan : infinite;
    }
}

inline void blend(Encoding encoding, Quads quads, unsigned channel, PerLane<std::uint32_t>& results) {
    if (encoding == Encoding::float16) {
        blend_floats<Float16Filter>(quads, channel, results);
    } else if (encoding == Encoding::float32) {
        blend_floats<Float32Filter>(quads, channel, results);
    } else if (encoding == Encoding::srgb8) {
        blend_floats<SrgbFilter>(quads, channel, results);
    } else if (is_integer(encoding)) {
        blend_integers(encoding, quads, channel, results);
    } else {
        blend_normalised(encoding, quads, channel, results);
    }
}

}  // namespace d4r::cpu::texture
