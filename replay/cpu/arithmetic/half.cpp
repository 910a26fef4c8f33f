// f16 and bf16 arithmetic, scalar and packed.
//
// Sums and products are computed in f32, which has over twice their precision, so rounding twice does no harm. A
// multiply-add has no such guarantee: its f32 sum is rounded to odd, which keeps the second rounding exact.
#include "replay/cpu/arithmetic/decoding.h"
#include "replay/cpu/arithmetic/lanes.h"

namespace d4r::cpu::arithmetic {
namespace {

using Bits16 = std::int16_t;

enum class HalfFormula { sum, difference, product };

// `Real` may be a vector.
#define D4R_HALF_FORMULA(which, a, b) \
    ((which) == HalfFormula::sum ? (a) + (b) : (which) == HalfFormula::difference ? (a) - (b) : (a) * (b))

// What rounding took from left + right to give `sum`, exactly (Knuth's two-sum).
template <typename Real>
D4R_LANE Real error_of_sum(Real left, Real right, Real sum) {
    const Real right_part = sum - left;
    return (left - (sum - right_part)) + (right - right_part);
}

// Of the two numbers around nearest + error, the one whose last bit is set. `direction` has the error's sign, and is
// zero or NaN if there is none.
D4R_LANE float rounded_to_odd(float nearest, float direction) {
    const Word inexact = mask_if(direction < 0) | mask_if(direction > 0);
    const Word truncated = as_word(nearest) + (sign_mask_of(as_word(nearest) ^ as_word(direction)) & inexact);
    return as_float(truncated | (inexact & 1));
}

struct F16Lanes {
    D4R_LANE static float low(Word packed) { return widen_f16(packed); }
    D4R_LANE static float high(Word packed) { return widen_f16(packed >> 16); }
    D4R_LANE static Word round(float value) { return narrow_f16(value); }
    D4R_LANE static float fuse(float a, float b, float c) {
        const float sum = a * b + c;
        return rounded_to_odd(sum, error_of_sum(a * b, c, sum));
    }
};

struct Bf16Lanes {
    D4R_LANE static float low(Word packed) { return as_float(packed << 16); }
    D4R_LANE static float high(Word packed) { return as_float(packed & 0xffff'0000); }
    D4R_LANE static Word round(float value) { return narrow_bf16(value); }
    // The product can leave f32's range, and the scale brings the smallest error back into it.
    D4R_LANE static float fuse(float a, float b, float c) {
        const double product = double{a} * b;
        const double sum = product + c;
        const auto nearest = static_cast<float>(sum);
        const double error = (sum - nearest) + error_of_sum<double>(product, c, sum);
        return rounded_to_odd(nearest, static_cast<float>(error * 0x1p200));
    }
};

template <typename Format, HalfFormula Which>
D4R_LANE Word compute_halves(Word a, Word b) {
    return Format::round(D4R_HALF_FORMULA(Which, Format::low(a), Format::low(b))) |
           Format::round(D4R_HALF_FORMULA(Which, Format::high(a), Format::high(b))) << 16;
}

template <typename Format>
D4R_LANE Word fuse_halves(Word a, Word b, Word c) {
    return Format::round(Format::fuse(Format::low(a), Format::low(b), Format::low(c))) |
           Format::round(Format::fuse(Format::high(a), Format::high(b), Format::high(c))) << 16;
}

// As in f32, a result is flushed if rounding it to the full precision would leave it below the normal range.
D4R_LANE Word fuse_f16_flushing(Word a, Word b, Word c) {
    const auto round = [](float value) {
        const Word is_tiny = mask_if(as_float(as_word(value) & ~sign_bit) < 0x1.ffep-15F);
        return narrow_f16(as_float(as_word(value) & ~(is_tiny >> 1)));
    };
    return round(F16Lanes::fuse(F16Lanes::low(a), F16Lanes::low(b), F16Lanes::low(c))) |
           round(F16Lanes::fuse(F16Lanes::high(a), F16Lanes::high(b), F16Lanes::high(c))) << 16;
}

#ifdef D4R_AVX2
D4R_LANE D4R_AVX2 __m256 load_f16(const Word* row, unsigned eighth) {
    return _mm256_cvtph_ps(_mm_load_si128(reinterpret_cast<const __m128i*>(row) + eighth));
}

// One whole store lets the next operation's load take its value without waiting.
D4R_LANE D4R_AVX2 void store_f16(Word* row, unsigned quarter, __m256 first, __m256 second) {
    const __m256i halves = _mm256_set_m128i(_mm256_cvtps_ph(second, _MM_FROUND_TO_NEAREST_INT),
                                            _mm256_cvtps_ph(first, _MM_FROUND_TO_NEAREST_INT));
    _mm256_store_si256(reinterpret_cast<__m256i*>(row) + quarter, canonical_f16(halves));
}

template <HalfFormula Which>
D4R_AVX2 void compute_f16_avx2(Warp& warp, const Operation& operation) {
    Word* const output = warp.row(operation.slots[0]);
    const Word* const a = warp.row(operation.slots[1]);
    const Word* const b = warp.row(operation.slots[2]);
#pragma GCC unroll 4
    for (unsigned eighth = 0; eighth < 8; eighth += 2) {
        store_f16(output, eighth / 2, D4R_HALF_FORMULA(Which, load_f16(a, eighth), load_f16(b, eighth)),
                  D4R_HALF_FORMULA(Which, load_f16(a, eighth + 1), load_f16(b, eighth + 1)));
    }
}

// F16Lanes::fuse for eight numbers. The error's subtractions are on exact values, so fusing them changes nothing.
D4R_LANE D4R_AVX2 __m256 fuse_eight(__m256 a, __m256 b, __m256 c) {
    const __m256 product = a * b;
    const __m256 sum = product + c;
    const __m256 c_part = sum - product;
    const __m256 error = (product - (sum - c_part)) + (c - c_part);
    // Negative where the sum was rounded outwards. It is far from f32's limits, and NaN if the sum is not finite.
    const __m256 direction = error * sum;
    const __m256i outwards = _mm256_castps_si256(_mm256_cmp_ps(direction, _mm256_setzero_ps(), _CMP_LT_OQ));
    const __m256i inexact = _mm256_castps_si256(_mm256_cmp_ps(direction, _mm256_setzero_ps(), _CMP_NEQ_OQ));
    const __m256i truncated = _mm256_add_epi32(_mm256_castps_si256(sum), outwards);
    return _mm256_castsi256_ps(_mm256_or_si256(truncated, _mm256_srli_epi32(inexact, 31)));
}

D4R_AVX2 void fuse_f16_avx2(Warp& warp, const Operation& operation) {
    Word* const output = warp.row(operation.slots[0]);
    const Word* const a = warp.row(operation.slots[1]);
    const Word* const b = warp.row(operation.slots[2]);
    const Word* const c = warp.row(operation.slots[3]);
#pragma GCC unroll 4
    for (unsigned eighth = 0; eighth < 8; eighth += 2) {
        store_f16(output, eighth / 2, fuse_eight(load_f16(a, eighth), load_f16(b, eighth), load_f16(c, eighth)),
                  fuse_eight(load_f16(a, eighth + 1), load_f16(b, eighth + 1), load_f16(c, eighth + 1)));
    }
}
#endif

template <HalfFormula Which>
Handler half_handler(FloatFormat format) {
    if (format == bf16_format) {
        return lanewise<compute_halves<Bf16Lanes, Which>>();
    }
    return as_lanewise(
        D4R_BY_PROCESSOR((plain<detail::lanewise_body<compute_halves<F16Lanes, Which>>>()), compute_f16_avx2<Which>));
}

Handler fused_half_handler(FloatFormat format) {
    if (format == bf16_format) {
        return lanewise<fuse_halves<Bf16Lanes>>();
    }
    return as_lanewise(D4R_BY_PROCESSOR(plain<detail::lanewise_body<fuse_halves<F16Lanes>>>(), fuse_f16_avx2));
}

// The functions below serve both formats: the low word of their immediate is the format's infinity.

D4R_LANE Bits16 flush_half(Bits16 a, Bits16 /*unused*/, Immediate format) {
    return (a & static_cast<Bits16>(low_word_of(format))) == 0 ? static_cast<Bits16>(a & INT16_MIN) : a;
}

// To the range from zero to `top`. The immediate's high word is what a NaN becomes.
D4R_LANE Bits16 clamp_half(Bits16 a, Bits16 top, Immediate format) {
    const Bits16 clamped = std::min(std::max(a, Bits16{0}), top);
    return is_half_nan(a, format) ? static_cast<Bits16>(high_word_of(format)) : clamped;
}

// Clears the sign if the immediate's high word is 0x7fff, and then flips it as `flip` says.
D4R_LANE Bits16 change_half_sign(Bits16 a, Bits16 flip, Immediate format) {
    const auto changed = static_cast<Bits16>((a & static_cast<Bits16>(high_word_of(format))) ^ flip);
    return is_half_nan(a, format) ? Bits16{0x7fff} : changed;
}

// A number wins over a NaN, unless the immediate's high word is all ones.
template <bool Greatest>
D4R_LANE Bits16 half_limit(Bits16 a, Bits16 b, Immediate format) {
    const auto rank = [](Bits16 half) { return static_cast<Bits16>(half ^ (half >> 15 & 0x7fff)); };
    const Bits16 a_is_nan = half_mask_if(is_half_nan(a, format));
    const Bits16 b_is_nan = half_mask_if(is_half_nan(b, format));
    const Bits16 a_leads = half_mask_if(Greatest ? rank(a) > rank(b) : rank(a) < rank(b));
    const auto gives_nan = static_cast<Bits16>((a_is_nan & b_is_nan) | ((a_is_nan | b_is_nan) & high_word_of(format)));
    const auto takes_a = static_cast<Bits16>((a_leads & ~a_is_nan) | b_is_nan);
    return static_cast<Bits16>((((a & takes_a) | (b & ~takes_a)) & ~gives_nan) | (gives_nan & 0x7fff));
}

// Out-of-bounds tensor copies fill with this NaN.
D4R_LANE Bits16 zero_if_out_of_bounds(Bits16 result, Bits16 factor, Immediate /*unused*/) {
    return (factor & 0x7fff) == 0x7ff7 ? Bits16{0} : result;
}

Details format_and(FloatFormat format, std::uint64_t high_word) {
    return {format.exponent_mask() | high_word << 32};
}

Value change_signs(Decoding& decoding, FloatFormat format, Value value, Word kept, Value flip) {
    return decoding.step(halfwise<change_half_sign>(), {value, flip}, format_and(format, kept));
}

Value decode_half_limit(Decoding& decoding, FloatFormat format, Value a, Value b) {
    const Handler handler =
        decoding.opcode() == Opcode::max ? halfwise<half_limit<true>>() : halfwise<half_limit<false>>();
    const Details details = format_and(format, mask_if(decoding.has(Modifier::propagate_nan)));
    if (!decoding.has(Modifier::xorsign)) {
        return decoding.step(handler, {a, b}, details);
    }
    const auto magnitude = [&](Value value) {
        return logic_step(decoding, Modifier::and_, value, decoding.constant(0x7fff'7fff));
    };
    const Value limit = decoding.step(handler, {magnitude(a), magnitude(b)}, details);
    const Value signs = logic_step(decoding, Modifier::and_, logic_step(decoding, Modifier::xor_, a, b),
                                   decoding.constant(0x8000'8000));
    return change_signs(decoding, format, limit, 0x7fff, signs);
}

// ptxas accepts the directed roundings on fma.bf16x2, and ignores them.
Value decode_half_product(Decoding& decoding, FloatFormat format) {
    const bool has_addend = decoding.opcode() == Opcode::fma;
    if (decoding.has(Modifier::ftz)) {
        const auto source = [&](std::size_t index) { return flush_halves(decoding, format, decoding.source(index)); };
        return decoding.step(scalar<fuse_f16_flushing>(),
                             {source(1), source(2), has_addend ? source(3) : decoding.constant(0x8000'8000)});
    }
    Value result = decoding.apply(has_addend ? fused_half_handler(format) : half_handler<HalfFormula::product>(format));
    for (std::size_t factor = 1; factor <= 2 && decoding.has(Modifier::oob); ++factor) {
        result = decoding.step(halfwise<zero_if_out_of_bounds>(), {result, decoding.source(factor)});
    }
    return result;
}

}  // namespace

Value flush_halves(Decoding& decoding, FloatFormat format, Value value) {
    return decoding.step(halfwise<flush_half>(), {value, value}, format_and(format, 0));
}

Value clamp_halves(Decoding& decoding, FloatFormat format, Value value) {
    const bool saturates = decoding.has(Modifier::sat);
    if (!saturates && !decoding.has(Modifier::relu)) {
        return value;
    }
    const Value top = decoding.constant((saturates ? format.one() : format.exponent_mask()) * 0x1'0001);
    return decoding.step(halfwise<clamp_half>(), {value, top}, format_and(format, saturates ? 0 : 0x7fff));
}

Value decode_half(Decoding& decoding) {
    const FloatFormat format = float_format(decoding.type());
    const auto flush = [&](Value value) {
        return decoding.has(Modifier::ftz) ? flush_halves(decoding, format, value) : value;
    };
    const auto source = [&](std::size_t index) { return flush(decoding.source(index)); };
    const auto rounded = [&](Handler handler, Values inputs) {
        return clamp_halves(decoding, format, flush(decoding.step(handler, inputs)));
    };
    switch (decoding.opcode()) {
        case Opcode::add: return rounded(half_handler<HalfFormula::sum>(format), {source(1), source(2)});
        case Opcode::sub: return rounded(half_handler<HalfFormula::difference>(format), {source(1), source(2)});
        case Opcode::mul:
        case Opcode::fma: return clamp_halves(decoding, format, decode_half_product(decoding, format));
        case Opcode::abs: return change_signs(decoding, format, source(1), 0x7fff, decoding.constant(0));
        case Opcode::neg: return change_signs(decoding, format, source(1), 0xffff, decoding.constant(0x8000'8000));
        case Opcode::min:
        case Opcode::max: {
            const Value a = source(1);
            return decode_half_limit(decoding, format, a, source(2));
        }
        default: decoding.refuse();
    }
}

}  // namespace d4r::cpu::arithmetic
