// The relaxation `arithmetic`: the device's own float arithmetic and conversions, with its subnormals and NaNs.
//
// `precise` keeps each instruction's rounding. It costs nothing, since what ptxas fuses has been fused already.

#define as_f32(a) uintBitsToFloat(a)

#define as_f64(a) uint64BitsToDouble(a)

#define as_f16x2(a) unpackFloat2x16(a)

// Instructions read either half of a register, but compilers see that only in a vector of halves.
#define low_half(word) uint(float16BitsToUint16(as_f16x2(word).x))

#define high_half(word) uint(float16BitsToUint16(as_f16x2(word).y))

#define as_f16(a) uint16BitsToFloat16(uint16_t(a))

#define join_halves(low, high) packFloat2x16(f16vec2(as_f16(low), as_f16(high)))

uint add_f32(const uint a, const uint b) {
    precise float result = as_f32(a) + as_f32(b);
    return floatBitsToUint(result);
}

uint sub_f32(const uint a, const uint b) {
    precise float result = as_f32(a) - as_f32(b);
    return floatBitsToUint(result);
}

uint mul_f32(const uint a, const uint b) {
    precise float result = as_f32(a) * as_f32(b);
    return floatBitsToUint(result);
}

uint fma_f32(const uint a, const uint b, const uint c) {
    precise float result = fma(as_f32(a), as_f32(b), as_f32(c));
    return floatBitsToUint(result);
}

#define neg_f32(a) floatBitsToUint(-as_f32(a))

#define abs_f32(a) floatBitsToUint(abs(as_f32(a)))

#define min_f32(a, b) floatBitsToUint(min(as_f32(a), as_f32(b)))

#define max_f32(a, b) floatBitsToUint(max(as_f32(a), as_f32(b)))

#define div_f32(a, b) floatBitsToUint(as_f32(a) / as_f32(b))

#define sqrt_f32(a) floatBitsToUint(sqrt(as_f32(a)))

#define less_f32(a, b) (as_f32(a) < as_f32(b))

#define at_most_f32(a, b) (as_f32(a) <= as_f32(b))

#define equal_f32(a, b) (as_f32(a) == as_f32(b))

uint add_f16x2(const uint a, const uint b) {
    precise f16vec2 result = as_f16x2(a) + as_f16x2(b);
    return packFloat2x16(result);
}

uint sub_f16x2(const uint a, const uint b) {
    precise f16vec2 result = as_f16x2(a) - as_f16x2(b);
    return packFloat2x16(result);
}

uint mul_f16x2(const uint a, const uint b) {
    precise f16vec2 result = as_f16x2(a) * as_f16x2(b);
    return packFloat2x16(result);
}

uint fma_f16x2(const uint a, const uint b, const uint c) {
    precise f16vec2 result = fma(as_f16x2(a), as_f16x2(b), as_f16x2(c));
    return packFloat2x16(result);
}

#define neg_f16x2(a) packFloat2x16(-as_f16x2(a))

#define abs_f16x2(a) packFloat2x16(abs(as_f16x2(a)))

#define min_f16x2(a, b) packFloat2x16(min(as_f16x2(a), as_f16x2(b)))

#define max_f16x2(a, b) packFloat2x16(max(as_f16x2(a), as_f16x2(b)))

uint64_t add_f64(const uint64_t a, const uint64_t b) {
    precise double result = as_f64(a) + as_f64(b);
    return doubleBitsToUint64(result);
}

uint64_t sub_f64(const uint64_t a, const uint64_t b) {
    precise double result = as_f64(a) - as_f64(b);
    return doubleBitsToUint64(result);
}

uint64_t mul_f64(const uint64_t a, const uint64_t b) {
    precise double result = as_f64(a) * as_f64(b);
    return doubleBitsToUint64(result);
}

uint64_t fma_f64(const uint64_t a, const uint64_t b, const uint64_t c) {
    precise double result = fma(as_f64(a), as_f64(b), as_f64(c));
    return doubleBitsToUint64(result);
}

#define neg_f64(a) doubleBitsToUint64(-as_f64(a))

#define abs_f64(a) doubleBitsToUint64(abs(as_f64(a)))

#define min_f64(a, b) doubleBitsToUint64(min(as_f64(a), as_f64(b)))

#define max_f64(a, b) doubleBitsToUint64(max(as_f64(a), as_f64(b)))

#define div_f64(a, b) doubleBitsToUint64(as_f64(a) / as_f64(b))

#define sqrt_f64(a) doubleBitsToUint64(sqrt(as_f64(a)))

#define less_f64(a, b) (as_f64(a) < as_f64(b))

#define at_most_f64(a, b) (as_f64(a) <= as_f64(b))

#define equal_f64(a, b) (as_f64(a) == as_f64(b))

#define saturate_f32(a) floatBitsToUint(clamp(as_f32(a), 0.0, 1.0))

#define saturate_f16x2(a) packFloat2x16(clamp(as_f16x2(a), 0.0hf, 1.0hf))

#define relu_f32(a) floatBitsToUint(max(as_f32(a), 0.0))

#define relu_f16x2(a) packFloat2x16(max(as_f16x2(a), 0.0hf))

#define f32_from_f16(a) floatBitsToUint(float(as_f16(a)))

#define f16x2_from_f32(high, low) packFloat2x16(f16vec2(as_f32(low), as_f32(high)))

#define f16_from_f32(a) f16x2_from_f32(0u, a)

#define f32_from_s32(a) floatBitsToUint(float(int(a)))

#define f32_from_u32(a) floatBitsToUint(float(a))

#define s32_from_f32(a) uint(int(as_f32(a)))

#define u32_from_f32(a) uint(max(as_f32(a), 0.0))

uint whole_f32(const uint a, const uint rounding) {
    const float value = as_f32(a);
    return floatBitsToUint(float[](roundEven(value), trunc(value), floor(value), ceil(value))[rounding]);
}

// What a formatted store makes of an f32. An f16 subnormal is rounded, where it should be cut.
#define cut_to_f16(value) f16_from_f32(floatBitsToUint(clamp(as_f32((value) & 0xffffe000u), -65504.0, 65504.0)))

uint to_normalised(const uint value, const int bits, const bool keeps_sign) {
    const int cut = int(clamp(keeps_sign ? abs(as_f32(value)) : as_f32(value), 0.0, 1.0) * float(16 << bits));
    const int scaled = (cut + 7 - (cut >> bits)) >> 4;
    return uint(choose(keeps_sign && value >= SIGN, -scaled, scaled));
}
