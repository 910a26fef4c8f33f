// Exactly rounded f32 and f64 arithmetic.
#include <cmath>

#include "replay/cpu/arithmetic/decoding.h"
#include "replay/cpu/arithmetic/lanes.h"

namespace d4r::cpu::arithmetic {
namespace {

enum class Formula { sum, difference, product, fused, quotient, root };

template <Formula Which, typename Real>
D4R_LANE Real evaluate(Real a, Real b = 0, Real c = 0) {
    switch (Which) {
        case Formula::sum: return a + b;
        case Formula::difference: return a - b;
        case Formula::product: return a * b;
        case Formula::fused: return std::fma(a, b, c);
        case Formula::quotient: return a / b;
        case Formula::root: break;
    }
    return std::sqrt(a);
}

// A result is flushed if it would be below the normal range after rounding to a full 24 bits. Rounding to a subnormal's
// fewer bits can carry it up into that range, so the test is on twice the result, which keeps all 24.
template <Formula Which>
D4R_LANE Word evaluate_flushing(float a, float b = 0, float c = 0) {
    const Word result = canonical(evaluate<Which>(a, b, c));
    if constexpr (Which == Formula::product || Which == Formula::fused || Which == Formula::quotient) {
        // Doubling can overflow, so the result itself must be small too.
        const Word either = result | as_word(evaluate<Which>(a + a, b, c + c));
        return result & ~(mask_if((either & 0x7f00'0000) == 0) >> 1);
    }
    return flushed(result);
}

template <Formula Which, bool Flush, typename... Inputs>
D4R_LANE Word compute_f32(Inputs... inputs) {
    return Flush ? evaluate_flushing<Which>(as_float(flushed(inputs))...)
                 : canonical(evaluate<Which>(as_float(inputs)...));
}

constexpr Primitive primitive_of(Formula formula) {
    switch (formula) {
        case Formula::sum: return Primitive::f32_add;
        case Formula::difference: return Primitive::f32_subtract;
        case Formula::product: return Primitive::f32_multiply;
        case Formula::fused: return Primitive::f32_multiply_add;
        default: return Primitive::none;
    }
}

template <Formula Which, typename... Inputs>
Handler f32_handler(bool flush) {
    return flush ? lanewise<compute_f32<Which, true, Inputs...>>()
                 : lanewise<compute_f32<Which, false, Inputs...>>(primitive_of(Which));
}

// NaN gives zero, and so does a negative zero.
D4R_LANE Word saturate_lane(Word a) {
    return std::min(as_signed(a & mask_if(as_float(a) > 0)), as_signed(f32_format.one()));
}

template <bool Negate>
D4R_LANE Word change_f32_sign(Word a) {
    return canonical(as_float(Negate ? a ^ sign_bit : a & ~sign_bit));
}

D4R_LANE Word copy_f32_sign(Word sign, Word magnitude) {
    return blend(sign_bit, sign, magnitude);
}

D4R_LANE Words copy_f64_sign(Words sign, Words magnitude) {
    return {magnitude.low, copy_f32_sign(sign.high, magnitude.high)};
}

// -0 is below +0. A number wins over a NaN, unless `NanWins`.
template <bool Greatest, bool NanWins>
D4R_LANE Word f32_limit(float a, float b) {
    const Word takes_a = mask_if(Greatest ? a > b : a < b) | mask_if(b != b);
    const Word chosen = blend(takes_a, as_word(a), as_word(b));
    const Word tie = mask_if(a == b);
    const Word limit = Greatest ? chosen & (as_word(a) | ~tie) : chosen | (as_word(a) & tie);
    return NanWins ? (__builtin_isunordered(a, b) ? f32_nan : limit) : canonical(as_float(limit));
}

template <bool Greatest>
Handler f32_limit_handler(bool nan_wins) {
    return nan_wins ? lanewise<f32_limit<Greatest, true>>() : lanewise<f32_limit<Greatest, false>>();
}

Word f32_xor_sign(Word magnitude, Word a, Word b) {
    return canonical(as_float(magnitude | ((a ^ b) & sign_bit)));
}

Value decode_f32_limit(Decoding& decoding) {
    const auto prepared = [&](std::size_t index) {
        const Value value =
            decoding.has(Modifier::ftz) ? flush_f32(decoding, decoding.source(index)) : decoding.source(index);
        return decoding.has(Modifier::abs) ? decoding.step(lanewise<change_f32_sign<false>>(), {value}) : value;
    };
    const bool nan_wins = decoding.has(Modifier::propagate_nan);
    const Value limit = decoding.step(
        decoding.opcode() == Opcode::max ? f32_limit_handler<true>(nan_wins) : f32_limit_handler<false>(nan_wins),
        {prepared(1), prepared(2)});
    return decoding.has(Modifier::xorsign)
               ? decoding.step(scalar<f32_xor_sign>(), {limit, decoding.source(1), decoding.source(2)})
               : limit;
}

Value decode_f32(Decoding& decoding) {
    const bool flush = decoding.has(Modifier::ftz);
    const Value a = decoding.source(1);
    const auto rounded = [&](Handler handler, Values inputs) {
        const Value result = decoding.rounded_step(decoding.rounding(), handler, inputs);
        return decoding.has(Modifier::sat) ? saturate_f32(decoding, result) : result;
    };
    switch (decoding.opcode()) {
        case Opcode::add: return rounded(f32_handler<Formula::sum, Word, Word>(flush), {a, decoding.source(2)});
        case Opcode::sub: return rounded(f32_handler<Formula::difference, Word, Word>(flush), {a, decoding.source(2)});
        case Opcode::mul: return rounded(f32_handler<Formula::product, Word, Word>(flush), {a, decoding.source(2)});
        case Opcode::div: return rounded(f32_handler<Formula::quotient, Word, Word>(flush), {a, decoding.source(2)});
        case Opcode::rcp:
            return rounded(f32_handler<Formula::quotient, Word, Word>(flush), {decoding.constant(f32_format.one()), a});
        case Opcode::sqrt: return rounded(f32_handler<Formula::root, Word>(flush), {a});
        case Opcode::fma:
        case Opcode::mad:
            return rounded(f32_handler<Formula::fused, Word, Word, Word>(flush),
                           {a, decoding.source(2), decoding.source(3)});
        case Opcode::abs:
            return decoding.step(lanewise<change_f32_sign<false>>(), {flush ? flush_f32(decoding, a) : a});
        case Opcode::neg: return decoding.step(lanewise<change_f32_sign<true>>(), {flush ? flush_f32(decoding, a) : a});
        case Opcode::copysign: return decoding.apply(lanewise<copy_f32_sign>());
        case Opcode::min:
        case Opcode::max: return decode_f32_limit(decoding);
        default: decoding.refuse();
    }
}

constexpr Word f64_quiet_bit = 0x0008'0000;

D4R_LANE double as_double(Words a) {
    return std::bit_cast<double>(std::uint64_t{a.high} << 32 | a.low);
}

D4R_LANE Word f64_nan_mask(Words a) {
    return mask_if(as_signed((a.high & ~sign_bit) | std::min(a.low, Word{1})) > 0x7ff0'0000);
}

// `a`, made quiet, if it is a NaN.
D4R_LANE Words nan_or(Words a, Words otherwise) {
    const Word mask = f64_nan_mask(a);
    return {blend(mask, a.low, otherwise.low), blend(mask, a.high | f64_quiet_bit, otherwise.high)};
}

// Unlike f32, f64 passes on the payload and sign of a NaN operand. An invalid operation gives a negative NaN.
D4R_LANE Words f64_result(double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const Words words{static_cast<Word>(bits), static_cast<Word>(bits >> 32)};
    const Word invalid = f64_nan_mask(words);
    return {words.low & ~invalid, blend(invalid, 0xfff8'0000, words.high)};
}

template <Formula Which>
D4R_LANE Words compute_f64(Words a, Words b) {
    const Words result = f64_result(evaluate<Which>(as_double(a), as_double(b)));
    return Which == Formula::quotient ? nan_or(a, nan_or(b, result)) : nan_or(b, nan_or(a, result));
}

D4R_LANE Words fuse_f64(Words a, Words b, Words c) {
    return nan_or(b, nan_or(c, nan_or(a, f64_result(std::fma(as_double(a), as_double(b), as_double(c))))));
}

D4R_LANE Words root_f64(Words a) {
    return nan_or(a, f64_result(std::sqrt(as_double(a))));
}

#ifdef D4R_AVX2
// Four of a quarter's eight lanes, in an order that the stores undo.
D4R_LANE D4R_AVX2 __m256d load_f64(const Word* row, unsigned eighth) {
    const auto* const quarter = reinterpret_cast<const __m256i*>(row) + eighth / 2;
    return _mm256_castsi256_pd(eighth % 2 == 0 ? _mm256_unpacklo_epi32(quarter[0], quarter[4])
                                               : _mm256_unpackhi_epi32(quarter[0], quarter[4]));
}

template <Formula Which>
D4R_LANE D4R_AVX2 __m256d evaluate_four(Warp& warp, const Slot* inputs, unsigned eighth) {
    const __m256d a = load_f64(warp.row(inputs[0]), eighth);
    if (Which == Formula::root) {
        return _mm256_sqrt_pd(a);
    }
    const __m256d b = load_f64(warp.row(inputs[1]), eighth);
    switch (Which) {
        case Formula::sum: return a + b;
        case Formula::difference: return a - b;
        case Formula::product: return a * b;
        case Formula::quotient: return a / b;
        default: return _mm256_fmadd_pd(a, b, load_f64(warp.row(inputs[2]), eighth));
    }
}

template <auto Function>
[[gnu::noinline]] void compute_with_nans(Warp& warp, const Operation& operation) {
    detail::scalar_body<Function>(warp, operation);
}

// Choosing among NaNs costs several times what the arithmetic does, so a warp that has one goes to `Function`.
template <Formula Which, auto Function>
D4R_AVX2 void compute_f64_avx2(Warp& warp, const Operation& operation) {
    __m256d results[8];
    __m256d any_nan = _mm256_setzero_pd();
#pragma GCC unroll 4
    for (unsigned eighth = 0; eighth < 8; eighth += 2) {
        results[eighth] = evaluate_four<Which>(warp, operation.slots + 1, eighth);
        results[eighth + 1] = evaluate_four<Which>(warp, operation.slots + 1, eighth + 1);
        any_nan = _mm256_or_pd(any_nan, _mm256_cmp_pd(results[eighth], results[eighth + 1], _CMP_UNORD_Q));
    }
    if (_mm256_movemask_pd(any_nan) != 0) {
        return compute_with_nans<Function>(warp, operation);
    }
    auto* const output = reinterpret_cast<__m256*>(warp.row(operation.slots[0]));
#pragma GCC unroll 4
    for (unsigned quarter = 0; quarter < 4; ++quarter) {
        const __m256 first = _mm256_castpd_ps(results[2 * quarter]);
        const __m256 second = _mm256_castpd_ps(results[2 * quarter + 1]);
        output[quarter] = _mm256_shuffle_ps(first, second, 0x88);
        output[quarter + 4] = _mm256_shuffle_ps(first, second, 0xdd);
    }
}
#endif

template <Formula Which, auto Function = compute_f64<Which>>
Handler f64_handler() {
    return as_lanewise(D4R_BY_PROCESSOR(scalar<Function>(), (compute_f64_avx2<Which, Function>)));
}

template <bool Negate>
D4R_LANE Words change_f64_sign(Words a) {
    return nan_or(a, {a.low, Negate ? a.high ^ sign_bit : a.high & ~sign_bit});
}

template <bool Greatest>
Words f64_limit(Words a, Words b) {
    if (f64_nan_mask(a) != 0) {
        return nan_or(b, b);
    }
    const bool a_is_less = as_double(a) < as_double(b) || (as_double(a) == as_double(b) && a.high > b.high);
    return f64_nan_mask(b) != 0 || a_is_less != Greatest ? a : b;
}

Value decode_f64(Decoding& decoding) {
    const Opcode opcode = decoding.opcode();
    const std::uint64_t first_literal = decoding.literal(1).value_or(0);
    // ptxas makes a constant the second operand, which is the one whose NaN wins.
    if (f64_format.is_nan(first_literal) && (opcode == Opcode::add || opcode == Opcode::sub || opcode == Opcode::mul)) {
        return decoding.constant(first_literal | std::uint64_t{f64_quiet_bit} << 32, 2);
    }
    const Value a = decoding.source(1);
    const auto rounded = [&](Handler handler, Values inputs) {
        return decoding.rounded_step(decoding.rounding(), handler, inputs, 2);
    };
    switch (decoding.opcode()) {
        case Opcode::add: return rounded(f64_handler<Formula::sum>(), {a, decoding.source(2)});
        case Opcode::sub: return rounded(f64_handler<Formula::difference>(), {a, decoding.source(2)});
        case Opcode::mul: return rounded(f64_handler<Formula::product>(), {a, decoding.source(2)});
        case Opcode::div: return rounded(f64_handler<Formula::quotient>(), {a, decoding.source(2)});
        case Opcode::rcp: return rounded(f64_handler<Formula::quotient>(), {decoding.constant(f64_format.one(), 2), a});
        case Opcode::sqrt: return rounded(f64_handler<Formula::root, root_f64>(), {a});
        case Opcode::fma:
        case Opcode::mad: {
            // Which NaN wins depends on the factors' order, and ptxas puts a zero first and any other constant second.
            const bool exchanged = first_literal << 1 != 0 || decoding.literal(2).value_or(1) << 1 == 0;
            const Value b = decoding.source(2);
            return rounded(f64_handler<Formula::fused, fuse_f64>(),
                           {exchanged ? b : a, exchanged ? a : b, decoding.source(3)});
        }
        case Opcode::abs: return decoding.apply(lanewise<change_f64_sign<false>>());
        case Opcode::neg: return decoding.apply(lanewise<change_f64_sign<true>>());
        case Opcode::copysign: return decoding.apply(lanewise<copy_f64_sign>());
        case Opcode::min: return decoding.apply(scalar<f64_limit<false>>());
        case Opcode::max: return decoding.apply(scalar<f64_limit<true>>());
        default: decoding.refuse();
    }
}

}  // namespace

Value flush_f32(Decoding& decoding, Value value) {
    return decoding.step(lanewise<flushed>(), {value});
}

Value saturate_f32(Decoding& decoding, Value value) {
    return decoding.step(lanewise<saturate_lane>(), {value});
}

Value canonical_f32(Decoding& decoding, Value value) {
    return decoding.step(lanewise<canonical>(), {value});
}

Value decode_floating(Decoding& decoding) {
    return decoding.type() == Type::f64 ? decode_f64(decoding) : decode_f32(decoding);
}

}  // namespace d4r::cpu::arithmetic
