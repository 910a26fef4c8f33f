// Arithmetic on f16 and bf16. A function of one value reads the low half of a word, and leaves the high half zero.

// narrow() in floats, for formats whose range is far within f32's. Magnitudes stop at `largest`, the bits of an f32.
uint narrow_small(uint a, const ivec2 format, const uint largest) {
    const uint least = uint(129 - (1 << (format.x - 1))) << 23;
    const uint bounded = min(a & ~SIGN, largest);
    const uint exponent = max(bounded & INFINITE, least);
    const uint aligner = exponent + (uint(23 - format.y) << 23);
    precise float sum = uintBitsToFloat(bounded) + uintBitsToFloat(aligner);
    const uint code = floatBitsToUint(sum) - aligner + ((exponent - least) >> (23 - format.y));
    const uint top = 1u << (format.x + format.y);
    return choose(is_nan_f32(a), top - 1u, code | (a >> (31 - format.x - format.y) & top));
}

uint f16_from_f32(uint a) {
    return narrow_small(a, F16, 0x47800000u);
}

uint f16x2_from_f32(uint high, uint low) {
    return f16_from_f32(low) | f16_from_f32(high) << 16;
}

vec2 values_of_f16x2(uint a) {
    return unpackHalf2x16(a ^ hidden_zero);
}

uint f32_from_f16(uint a) {
    return canonical_f32(floatBitsToUint(values_of_f16x2(a).x));
}

// These two keep a NaN's payload.
uint bits_from_f16(uint a) {
    const uint not_finite = (a & 0x8000u) << 16 | INFINITE | (a & 0x3ffu) << 13;
    return choose((a & 0x7c00u) == 0x7c00u, not_finite, floatBitsToUint(values_of_f16x2(a).x));
}

uint f32_from_bf16(uint a) {
    return a << 16;
}

uint bf16_from_f32(uint a) {
    return choose(is_nan_f32(a), 0x7fffu, (a + 0x7fffu + (a >> 16 & 1u)) >> 16);
}

uint flush_f16(uint a) {
    return a & choose((a & 0x7c00u) == 0u, 0x8000u, 0xffffu);
}

// An f32 has over twice the digits, so rounding twice does no harm.
uint add_f16x2(uint a, uint b) {
    precise vec2 sums = values_of_f16x2(a) + values_of_f16x2(b);
    return f16x2_from_f32(floatBitsToUint(sums.y), floatBitsToUint(sums.x));
}

uint sub_f16x2(uint a, uint b) {
    return add_f16x2(a, b ^ 0x80008000u);
}

uint mul_f16x2(uint a, uint b) {
    precise vec2 products = values_of_f16x2(a) * values_of_f16x2(b);
    return f16x2_from_f32(floatBitsToUint(products.y), floatBitsToUint(products.x));
}

double fused_f16(uint a, uint b, uint c) {
    precise float product = values_of_f16x2(a).x * values_of_f16x2(b).x;
    return odd_sum(double(product), double(values_of_f16x2(c).x));
}

uint fma_f16x2(uint a, uint b, uint c) {
    return narrow(fused_f16(a, b, c), F16) | narrow(fused_f16(a >> 16, b >> 16, c >> 16), F16) << 16;
}

uint fma_flushing_f16(uint a, uint b, uint c) {
    const double sum = fused_f16(flush_f16(a), flush_f16(b), flush_f16(c));
    const bool is_tiny = (unpackDouble2x32(sum).y & ~SIGN) < 0x3f0ffe00u;
    return narrow(sum, F16) & choose(is_tiny, 0x8000u, 0xffffu);
}

uint fma_bf16(uint a, uint b, uint c) {
    precise double product = widen(a << 16) * widen(b << 16);
    return narrow(odd_sum(product, widen(c << 16)), BF16);
}

// To the range from zero to `top`.
uint clamp_half(uint a, const uint infinity, const uint top, const uint nan) {
    return choose((a & 0x7fffu) > infinity, nan, uint(clamp(signed_16(a), 0, int(top))));
}

uint canonical_half(uint a, const uint infinity) {
    return choose((a & 0x7fffu) > infinity, 0x7fffu, a & 0xffffu);
}

uint min_f16x2(uint a, uint b) {
    return f16x2_from_f32(min_f32(f32_from_f16(a >> 16), f32_from_f16(b >> 16)), min_f32(f32_from_f16(a), f32_from_f16(b)));
}

uint max_f16x2(uint a, uint b) {
    return f16x2_from_f32(max_f32(f32_from_f16(a >> 16), f32_from_f16(b >> 16)), max_f32(f32_from_f16(a), f32_from_f16(b)));
}

uint neg_f16x2(uint a) {
    return canonical_half(a ^ 0x8000u, 0x7c00u) | canonical_half(a >> 16 ^ 0x8000u, 0x7c00u) << 16;
}

uint abs_f16x2(uint a) {
    return canonical_half(a & 0x7fffu, 0x7c00u) | canonical_half(a >> 16 & 0x7fffu, 0x7c00u) << 16;
}

uint relu_f16x2(uint a) {
    return clamp_half(a, 0x7c00u, 0x7c00u, 0x7fffu) | clamp_half(a >> 16, 0x7c00u, 0x7c00u, 0x7fffu) << 16;
}

uint saturate_f16x2(uint a) {
    return clamp_half(a, 0x7c00u, 0x3c00u, 0u) | clamp_half(a >> 16, 0x7c00u, 0x3c00u, 0u) << 16;
}
