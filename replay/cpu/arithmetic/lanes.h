// Branch-free pieces of one lane's arithmetic, written so that compilers turn loops of them into vector code.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "formats/numbers.h"
#include "replay/cpu/handlers.h"

#ifdef D4R_AVX2
#include <immintrin.h>
#endif

// The portable handlers are not flattened, and a call in a lane loop would keep it scalar.
#define D4R_LANE [[gnu::always_inline]] inline

namespace d4r::cpu::arithmetic {

using Word = std::uint32_t;
using SignedWord = std::int32_t;

inline constexpr Word sign_bit = 0x8000'0000;
inline constexpr Word f32_infinity = 0x7f80'0000;
inline constexpr Word f32_nan = 0x7fff'ffff;

D4R_LANE SignedWord as_signed(Word word) {
    return static_cast<SignedWord>(word);
}

D4R_LANE float as_float(Word word) {
    return std::bit_cast<float>(word);
}

D4R_LANE Word as_word(float value) {
    return std::bit_cast<Word>(value);
}

D4R_LANE Word low_word_of(Immediate immediate) {
    return static_cast<Word>(immediate);
}

D4R_LANE Word high_word_of(Immediate immediate) {
    return static_cast<Word>(static_cast<std::uint64_t>(immediate) >> 32);
}

D4R_LANE Word mask_if(bool condition) {
    return condition ? ~Word{0} : 0;
}

D4R_LANE Word sign_mask_of(Word word) {
    return as_signed(word) >> 31;
}

D4R_LANE Word blend(Word mask, Word chosen, Word otherwise) {
    return (chosen & mask) | (otherwise & ~mask);
}

// Shifts by any count, as the GPU does them.
D4R_LANE Word shift_left(Word a, Word count) {
    return a << (count & 31) & mask_if(count < 32);
}

D4R_LANE Word shift_right(Word a, Word count) {
    return a >> (count & 31) & mask_if(count < 32);
}

D4R_LANE Word shift_right_signed(Word a, Word count) {
    return as_signed(a) >> std::min(count, Word{31});
}

D4R_LANE Word pack_halves(Word low, Word high) {
    return (low & 0xffff) | high << 16;
}

// Every NaN that the GPU's f32 units compute is the same one.
D4R_LANE Word canonical(float value) {
    return value != value ? f32_nan : as_word(value);
}

D4R_LANE Word flushed(Word a) {
    return a & ~(mask_if((a & f32_infinity) == 0) >> 1);
}

// From the low half of a word. A NaN keeps its payload.
D4R_LANE float widen_f16(Word half) {
    const SignedWord magnitude = as_signed(half & 0x7fff);
    const Word normal = (magnitude << 13) + 0x3800'0000 + (mask_if(magnitude >= 0x7c00) & 0x3800'0000);
    const Word subnormal = as_word(static_cast<float>(magnitude) * 0x1p-24F);
    return as_float((half & 0x8000) << 16 | blend(mask_if(magnitude < 0x400), subnormal, normal));
}

// Rounds to nearest even in a format whose range is narrower than f32's. Magnitudes stop at the code `Limit`: the
// infinity, or the largest finite number.
template <FloatFormat Format, Word Limit>
D4R_LANE Word narrow(float value) {
    constexpr int dropped = 23 - Format.fraction_bits;
    constexpr SignedWord rebias = (127 - Format.bias()) << 23;
    // Adding this leaves a subnormal result, rounded, in the low bits of the sum.
    constexpr Word aligner = rebias + ((dropped + 1) << 23);
    const SignedWord magnitude = as_signed(as_word(value) & ~sign_bit);
    const SignedWord bounded = std::min(magnitude, as_signed(Limit << dropped) + rebias);
    const Word normal = (bounded - rebias + (1 << (dropped - 1)) - 1 + (bounded >> dropped & 1)) >> dropped;
    const Word subnormal = as_word(as_float(bounded) + as_float(aligner)) - aligner;
    const Word sign = (as_word(value) & sign_bit) >> (32 - Format.bits());
    const Word code = sign | blend(mask_if(bounded < rebias + (1 << 23)), subnormal, normal);
    return blend(mask_if(magnitude > as_signed(f32_infinity)), Format.canonical_nan(), code);
}

D4R_LANE Word narrow_f16(float value) {
    return narrow<f16_format, 0x7c00>(value);
}

D4R_LANE Word narrow_bf16(float value) {
    const Word bits = as_word(value);
    return blend(mask_if(value != value), 0x7fff, (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// Seen as 16-bit numbers, a row is 64 of them. An operation on all 64 serves the scalar types too, since the upper half
// of their words may hold anything.
using Half [[gnu::may_alias]] = std::int16_t;

D4R_LANE std::int16_t half_mask_if(bool condition) {
    return condition ? -1 : 0;
}

// The immediate's low word is the format's infinity.
D4R_LANE bool is_half_nan(std::int16_t half, Immediate format) {
    return static_cast<std::int16_t>(half & 0x7fff) > static_cast<std::int16_t>(low_word_of(format));
}

#ifdef D4R_AVX2
// The processor's conversions keep a NaN's sign and payload.
D4R_LANE D4R_AVX2 __m256i canonical_f16(__m256i halves) {
    const __m256i nan = _mm256_set1_epi16(0x7fff);
    const __m256i is_nan = _mm256_cmpgt_epi16(_mm256_and_si256(halves, nan), _mm256_set1_epi16(0x7c00));
    return _mm256_blendv_epi8(halves, nan, is_nan);
}
#endif

// A body that maps `Half function(Half a, Half b, Immediate)` over the two inputs.
template <auto Function>
void map_halves(Warp& warp, const Operation& operation) {
    auto* const output = reinterpret_cast<Half*>(warp.row(operation.slots[0]));
    const auto* const a = reinterpret_cast<const Half*>(warp.row(operation.slots[1]));
    const auto* const b = reinterpret_cast<const Half*>(warp.row(operation.slots[2]));
    const Immediate immediate{operation.immediate};
    D4R_EACH_LANE
    for (unsigned index = 0; index < 2 * warp_size; ++index) {
        output[index] = Function(a[index], b[index], immediate);
    }
}

template <auto Function>
Handler halfwise() {
    return as_lanewise(vectorised<map_halves<Function>>());
}

}  // namespace d4r::cpu::arithmetic
