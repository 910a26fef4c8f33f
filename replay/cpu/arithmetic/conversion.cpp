// cvt and cvt.pack: vector code for the conversions that kernels use most, and convert_number for the rest.
#include <cmath>

#include "replay/cpu/arithmetic/convert_number.h"
#include "replay/cpu/arithmetic/decoding.h"
#include "replay/cpu/arithmetic/lanes.h"

namespace d4r::cpu::arithmetic {
namespace {

template <typename To, typename From>
To convert_any(From bits, Immediate how) {
    return static_cast<To>(convert_number(std::bit_cast<Conversion>(how), bits));
}

// The immediate is the width of each.
D4R_LANE Word pack_elements(Word low, Word high, Immediate width) {
    const Word mask = (Word{1} << low_word_of(width)) - 1;
    return (low & mask) | (high & mask) << low_word_of(width);
}

Word place_above(Word low, Word high, Immediate width) {
    return low | high << low_word_of(width);
}

// The immediate is all ones for a signed word.
D4R_LANE Words extend_to_pair(Word a, Immediate is_signed) {
    return {a, sign_mask_of(a) & low_word_of(is_signed)};
}

// The immediate holds the lowest value, and then the highest.
D4R_LANE SignedWord clamp_integer(SignedWord a, Immediate limits) {
    return std::min(std::max(a, as_signed(low_word_of(limits))), as_signed(high_word_of(limits)));
}

template <typename To, typename From>
D4R_LANE To convert_natively(From a) {
    return static_cast<To>(a);
}

template <RoundingMode Mode>
D4R_LANE Word round_f32(float a) {
    switch (Mode) {
        case RoundingMode::toward_zero: return canonical(std::trunc(a));
        case RoundingMode::down: return canonical(std::floor(a));
        case RoundingMode::up: return canonical(std::ceil(a));
        default: return canonical(std::rint(a));
    }
}

D4R_LANE Word truncate_to_signed(float a) {
    const Word too_large = mask_if(a >= 0x1p31F);
    const float in_range = as_float(as_word(a < -0x1p31F ? -0x1p31F : a) & mask_if(a < 0x1p31F));
    return static_cast<SignedWord>(in_range) | too_large >> 1;
}

D4R_LANE Word truncate_to_unsigned(float a) {
    const Word upper = mask_if(a >= 0x1p31F);
    const Word in_range = as_word(a - as_float(upper & as_word(0x1p31F))) & mask_if(a > 0) & mask_if(a < 0x1p32F);
    return static_cast<SignedWord>(as_float(in_range)) | (upper & sign_bit) | mask_if(a >= 0x1p32F);
}

// The processor treats NaNs as the GPU does in these two: it keeps what fits, and sets the quiet bit.
D4R_LANE double widen_f32(float a) {
    return a;
}

D4R_LANE float narrow_f64(double a) {
    return static_cast<float>(a);
}

D4R_LANE Word f32_from_f16(Word a) {
    return canonical(widen_f16(a));
}

D4R_LANE Word f32_from_bf16(Word a) {
    return a << 16;
}

D4R_LANE Word f16_pair_from_f32(float high, float low) {
    return narrow_f16(low) | narrow_f16(high) << 16;
}

D4R_LANE Word bf16_pair_from_f32(float high, float low) {
    return narrow_bf16(low) | narrow_bf16(high) << 16;
}

// cvt.rna is integer arithmetic on the bits, so a NaN can lose its payload and become an infinity. The immediate is
// what satfinite then takes from a result that is not finite.
D4R_LANE Word tf32_from_f32(Word a, Immediate step_back) {
    const Word rounded = (a + (mask_if((a & f32_infinity) != f32_infinity) & 0x1000)) & 0xffff'e000;
    return rounded - (mask_if((rounded & f32_infinity) == f32_infinity) & low_word_of(step_back));
}

// The immediate has the sign bit if negative numbers are to become zero.
template <FloatFormat Format>
D4R_LANE Word fp8_pair_from_f32(float high, float low, Immediate relu) {
    const auto code = [&](float value) {
        const Word bits = narrow<Format, Format.largest_finite()>(value);
        return bits & ~sign_mask_of(bits << 24 & low_word_of(relu));
    };
    return code(low) | code(high) << 8;
}

D4R_LANE Word e5m2_pair_from_f16(Word pair) {
    const auto code = [](Word half) {
        const SignedWord bounded = std::min(as_signed(half & 0x7fff), 0x7b00);
        const Word number = (bounded + 0x7f + (bounded >> 8 & 1)) >> 8 | (half >> 8 & 0x80);
        return blend(mask_if(as_signed(half & 0x7fff) > 0x7c00), 0x7f, number);
    };
    return code(pair) | code(pair >> 16) << 8;
}

D4R_LANE Word e4m3_pair_from_f16(Word pair) {
    // Moving the fields misreads an f16's subnormals, but they are all too small for e4m3 either way.
    const auto code = [](Word half) {
        const Word moved = ((half & 0x7fff) << 13) + 0x3800'0000;
        const Word number = narrow<e4m3_format, 0x7e>(as_float(moved)) | (half >> 8 & 0x80);
        return blend(mask_if(as_signed(half & 0x7fff) > 0x7c00), 0x7f, number);
    };
    return code(pair) | code(pair >> 16) << 8;
}

D4R_LANE Word f16_pair_from_e4m3(Word pair) {
    const auto half = [](Word code) {
        const SignedWord magnitude = as_signed(code & 0x7f);
        // A whole number of steps of 2^-9, scaled so that its f32 exponent field is the f16's.
        const Word subnormal = as_word(static_cast<float>(magnitude) * 0x1p-121F) >> 13;
        const Word number = blend(mask_if(magnitude < 8), subnormal, (magnitude << 7) + 0x2000) | (code & 0x80) << 8;
        return blend(mask_if(magnitude == 0x7f), 0x7fff, number);
    };
    return half(pair) | half(pair >> 8) << 16;
}

D4R_LANE Word f16_pair_from_e5m2(Word pair) {
    const auto half = [](Word code) {
        return blend(mask_if(as_signed(code & 0x7f) > 0x7c), 0x7fff, (code & 0xff) << 8);
    };
    return half(pair) | half(pair >> 8) << 16;
}

#ifdef D4R_AVX2
D4R_AVX2 void f32_from_f16_avx2(Warp& warp, const Operation& operation) {
    auto* const output = reinterpret_cast<__m256*>(warp.row(operation.slots[0]));
    const auto* const input = reinterpret_cast<const __m256i*>(warp.row(operation.slots[1]));
    const __m256i low_half = _mm256_set1_epi32(0xffff);
    const __m256 nan = _mm256_set1_ps(as_float(f32_nan));
    const auto store = [&](unsigned quarter, __m128i halves) D4R_AVX2 {
        const __m256 values = _mm256_cvtph_ps(halves);
        output[quarter] = _mm256_blendv_ps(values, nan, _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
    };
#pragma GCC unroll 2
    for (unsigned quarter = 0; quarter < 4; quarter += 2) {
        const __m256i packed = _mm256_packus_epi32(input[quarter] & low_half, input[quarter + 1] & low_half);
        const __m256i halves = _mm256_permute4x64_epi64(packed, 0xd8);
        store(quarter, _mm256_castsi256_si128(halves));
        store(quarter + 1, _mm256_extracti128_si256(halves, 1));
    }
}

D4R_LANE D4R_AVX2 __m256i narrow_eight(const Word* row, unsigned quarter) {
    const __m256 values = _mm256_load_ps(reinterpret_cast<const float*>(row) + 8 * quarter);
    return _mm256_cvtepu16_epi32(_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

template <bool Pair>
D4R_AVX2 void f16_from_f32_avx2(Warp& warp, const Operation& operation) {
    auto* const output = reinterpret_cast<__m256i*>(warp.row(operation.slots[0]));
    const Word* const high = warp.row(operation.slots[1]);
    const Word* const low = warp.row(operation.slots[Pair ? 2 : 1]);
#pragma GCC unroll 4
    for (unsigned quarter = 0; quarter < 4; ++quarter) {
        const __m256i upper = Pair ? _mm256_slli_epi32(narrow_eight(high, quarter), 16) : _mm256_setzero_si256();
        output[quarter] = canonical_f16(narrow_eight(low, quarter) | upper);
    }
}
#endif

class ConversionDecoder {
public:
    explicit ConversionDecoder(Decoding& decoding) : decoding_(decoding) {
        const Modifier rounding = decoding.instruction().rounding();
        how_ = {.to = decoding.type(0),
                .from = decoding.type(1),
                .rounding = decoding.rounding(),
                .to_whole_number = rounding >= Modifier::rni && rounding <= Modifier::rpi,
                .flush = decoding.has(Modifier::ftz),
                .saturate = decoding.has(Modifier::sat),
                .relu = decoding.has(Modifier::relu),
                .keep_finite = decoding.has(Modifier::satfinite)};
    }

    Value decode() {
        if (decoding_.opcode() == Opcode::cvt_pack) {
            return pack_integers();
        }
        const std::optional<Value> result = !ptx::is_float(how_.from) ? from_integer()
                                            : how_.from == Type::f32  ? from_f32()
                                                                      : from_other_float();
        return result ? *result : in_scalar_code();
    }

private:
    bool rounds_to_nearest() const { return how_.rounding == RoundingMode::nearest_even; }

    Value clamp_to_destination(Value value) {
        const unsigned width = ptx::bits_of(how_.to);
        const Word lowest = ptx::is_signed(how_.to) ? ~Word{0} << (width - 1) : 0;
        const std::uint64_t highest = lowest + (Word{1} << width) - 1;
        return decoding_.step(lanewise<clamp_integer>(), {value}, {lowest | highest << 32});
    }

    Value pack_integers() {
        const unsigned width = ptx::bits_of(how_.to);
        const Value high = clamp_to_destination(decoding_.source(1));
        const Value both =
            decoding_.step(lanewise<pack_elements>(), {clamp_to_destination(decoding_.source(2)), high}, {width});
        return width == 16 ? both : decoding_.step(scalar<place_above>(), {both, decoding_.source(3)}, {2 * width});
    }

    std::optional<Value> from_integer() {
        const unsigned to_width = ptx::bits_of(how_.to);
        const unsigned from_width = ptx::bits_of(how_.from);
        const bool is_signed = ptx::is_signed(how_.from);
        if (how_.saturate) {
            return how_.from == Type::s32 && !ptx::is_float(how_.to) && to_width < 32
                       ? std::optional(clamp_to_destination(decoding_.source(1)))
                       : std::nullopt;
        }
        if (!ptx::is_float(how_.to)) {
            if (to_width <= from_width) {
                return to_width == 64 ? decoding_.source(1) : decoding_.source(1).low_word();
            }
            const Value word = decoding_.extended_source(1);
            return to_width == 64 ? decoding_.wide_step(lanewise<extend_to_pair>(), {word}, {mask_if(is_signed)})
                                  : word;
        }
        if (from_width == 64 || how_.to == Type::bf16 || !rounds_to_nearest()) {
            return std::nullopt;
        }
        const Value word = decoding_.extended_source(1);
        if (how_.to == Type::f64) {
            return decoding_.wide_step(how_.from == Type::u32 ? lanewise<convert_natively<double, Word>>()
                                                              : lanewise<convert_natively<double, SignedWord>>(),
                                       {word});
        }
        const Value real = decoding_.step(
            how_.from == Type::u32 ? lanewise<convert_natively<float, Word>>()
                                   : lanewise<convert_natively<float, SignedWord>>(Primitive::f32_from_signed),
            {word});
        // An integer that f32 must round is far beyond f16's range.
        return how_.to == Type::f32 ? real : decoding_.step(f16_handler(), {real});
    }

    static Handler f16_handler() {
        return as_lanewise(D4R_BY_PROCESSOR(plain<detail::lanewise_body<narrow_f16>>(), f16_from_f32_avx2<false>));
    }

    // Flushing takes an arithmetic instruction, which also replaces a NaN.
    Value flushed_if_asked(Value value) {
        return how_.flush ? canonical_f32(decoding_, flush_f32(decoding_, value)) : value;
    }

    Value f32_source() { return flushed_if_asked(decoding_.source(1)); }

    Value whole_number(Value value) {
        switch (how_.rounding) {
            case RoundingMode::toward_zero:
                return decoding_.step(lanewise<round_f32<RoundingMode::toward_zero>>(), {value});
            case RoundingMode::down: return decoding_.step(lanewise<round_f32<RoundingMode::down>>(), {value});
            case RoundingMode::up: return decoding_.step(lanewise<round_f32<RoundingMode::up>>(), {value});
            default: return decoding_.step(lanewise<round_f32<RoundingMode::nearest_even>>(), {value});
        }
    }

    Value integer_from_f32(Value value) {
        if (how_.rounding != RoundingMode::toward_zero) {
            value = whole_number(value);
        }
        if (how_.to == Type::u32) {
            return decoding_.step(lanewise<truncate_to_unsigned>(), {value});
        }
        const Value word = decoding_.step(lanewise<truncate_to_signed>(), {value});
        return how_.to == Type::s32 ? word : clamp_to_destination(word);
    }

    std::optional<Value> halves_from_f32() {
        if (!rounds_to_nearest() || how_.keep_finite) {
            return std::nullopt;
        }
        const Value a = f32_source();
        Value halves;
        switch (how_.to) {
            case Type::f16: halves = decoding_.step(f16_handler(), {a}); break;
            case Type::bf16: halves = decoding_.step(lanewise<narrow_bf16>(), {a}); break;
            case Type::bf16x2: halves = decoding_.apply(lanewise<bf16_pair_from_f32>()); break;
            default:
                halves = decoding_.apply(as_lanewise(
                    D4R_BY_PROCESSOR(plain<detail::lanewise_body<f16_pair_from_f32>>(), f16_from_f32_avx2<true>)));
        }
        return clamp_halves(decoding_, float_format(how_.to), halves);
    }

    std::optional<Value> from_f32() {
        const Details relu{how_.relu ? sign_bit : 0};
        switch (how_.to) {
            case Type::f32: {
                const Value value = how_.to_whole_number ? whole_number(f32_source()) : f32_source();
                return how_.saturate ? saturate_f32(decoding_, value) : value;
            }
            case Type::f64:
                return how_.saturate ? std::nullopt
                                     : std::optional(decoding_.wide_step(lanewise<widen_f32>(), {f32_source()}));
            case Type::f16:
            case Type::f16x2:
            case Type::bf16:
            case Type::bf16x2: return halves_from_f32();
            case Type::e4m3x2: return decoding_.apply(lanewise<fp8_pair_from_f32<e4m3_format>>(), relu);
            case Type::e5m2x2: return decoding_.apply(lanewise<fp8_pair_from_f32<e5m2_format>>(), relu);
            case Type::tf32:
                return how_.rounding == RoundingMode::nearest_away
                           ? std::optional(
                                 decoding_.apply(lanewise<tf32_from_f32>(), {how_.keep_finite ? 0x2000U : 0U}))
                           : std::nullopt;
            case Type::u64:
            case Type::s64: return std::nullopt;
            default: return integer_from_f32(f32_source());
        }
    }

    Value f32_from_half() {
        return decoding_.step(
            as_lanewise(D4R_BY_PROCESSOR(plain<detail::lanewise_body<f32_from_f16>>(), f32_from_f16_avx2)),
            {decoding_.source(1)});
    }

    std::optional<Value> from_other_float() {
        if (how_.from == Type::f16x2) {
            const Value pair = clamp_halves(decoding_, f16_format, decoding_.source(1));
            return decoding_.step(
                how_.to == Type::e4m3x2 ? lanewise<e4m3_pair_from_f16>() : lanewise<e5m2_pair_from_f16>(), {pair});
        }
        if (how_.to == Type::f16x2) {
            const Value pair = decoding_.apply(how_.from == Type::e4m3x2 ? lanewise<f16_pair_from_e4m3>()
                                                                         : lanewise<f16_pair_from_e5m2>());
            return clamp_halves(decoding_, f16_format, pair);
        }
        if (how_.from == Type::f16 && !ptx::is_float(how_.to) && ptx::bits_of(how_.to) < 64) {
            return integer_from_f32(f32_from_half());
        }
        if (how_.to == Type::f64 && how_.from == Type::f64 && !how_.to_whole_number && !how_.saturate) {
            return decoding_.source(1);
        }
        if (how_.to != Type::f32 || how_.saturate) {
            return std::nullopt;
        }
        if (how_.from == Type::f16) {
            return f32_from_half();
        }
        if (how_.from == Type::bf16) {
            return flushed_if_asked(decoding_.apply(lanewise<f32_from_bf16>()));
        }
        if (how_.flush) {
            return std::nullopt;
        }
        return decoding_.rounded_step(how_.rounding, lanewise<narrow_f64>(), {decoding_.source(1)});
    }

    Value convert_element(Value value) {
        const Details details{std::bit_cast<std::uint64_t>(how_)};
        using Pair = std::uint64_t;
        if (ptx::bits_of(how_.to) == 64) {
            return decoding_.wide_step(
                value.rows == 2 ? scalar<convert_any<Pair, Pair>>() : scalar<convert_any<Pair, Word>>(), {value},
                details);
        }
        return decoding_.step(value.rows == 2 ? scalar<convert_any<Word, Pair>>() : scalar<convert_any<Word, Word>>(),
                              {value}, details);
    }

    Value in_scalar_code() {
        const Value first = convert_element(decoding_.source(1));
        if (!is_packed(how_.to)) {
            return first;
        }
        return decoding_.step(lanewise<pack_elements>(), {convert_element(decoding_.source(2)), first}, {16});
    }

    Decoding& decoding_;
    Conversion how_;
};

}  // namespace

Value decode_conversion(Decoding& decoding) {
    return ConversionDecoder(decoding).decode();
}

}  // namespace d4r::cpu::arithmetic
