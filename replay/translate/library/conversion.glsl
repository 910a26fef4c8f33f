// cvt. The common forms have functions of their own; the rest pass through the bits of an f64.

// A NaN keeps its sign and payload.
uint64_t f64_from_f32(uint a) {
    const uint64_t nan = uint64_t(a & SIGN) << 32 | 0x7ff8000000000000ul | uint64_t(a & 0x7fffffu) << 29;
    return choose(is_nan_f32(a), nan, doubleBitsToUint64(widen(a)));
}

uint64_t f64_from_u64(uint64_t a, const uint rounding) {
    return pack_f64(0ul, a, 0, rounding);
}

uint64_t f64_from_s64(uint64_t a, const uint rounding) {
    return pack_f64(a & SIGN_64, choose(a >= SIGN_64, 0ul - a, a), 0, rounding);
}

// Rounded to odd, to be rounded again.
uint64_t odd_from_u64(uint64_t a) {
    const uint64_t cut = f64_from_u64(a, TOWARD_ZERO);
    return cut | uint64_t((a & ~(~0ul << max(highest_bit(a) - 52, 0))) != 0ul);
}

uint64_t odd_from_s64(uint64_t a) {
    return odd_from_u64(choose(a >= SIGN_64, 0ul - a, a)) | (a & SIGN_64);
}

uint64_t whole_f64(uint64_t a, const uint rounding) {
    const int field = int(a >> 52) & 2047;
    const uint64_t fraction_mask = (1ul << clamp(1075 - field, 0, 52)) - 1ul;
    const bool outward = rounds_outward(rounding, a >= SIGN_64);
    const uint64_t to_even = (fraction_mask >> 1) + uint64_t((a & (fraction_mask + 1ul)) != 0ul);
    const uint64_t pushed = a + (choose(rounding == NEAREST, to_even, choose(outward, ~0ul, 0ul)) & fraction_mask);
    const bool reaches_one =
        choose(rounding == NEAREST, (a & ~SIGN_64) > 0x3fe0000000000000ul, all(bvec2(outward, !is_zero_f64(a))));
    return choose(field < 1023, (a & SIGN_64) | choose(reaches_one, ONE_64, 0ul), pushed & ~fraction_mask);
}

uint64_t saturate_f64(uint64_t a) {
    return choose(a > INFINITE_64, 0ul, min(a, ONE_64));
}

uint64_t relu_f64(uint64_t a) {
    return choose(all(bvec2(a >= SIGN_64, !is_nan_f64(a))), 0ul, a);
}

// For a whole number. The limits are the magnitudes of the lowest and the highest result.
uint64_t integer_from_f64(uint64_t a, const uint64_t lowest, const uint64_t highest, const uint64_t nan) {
    const int field = int(a >> 52) & 2047;
    const uint64_t magnitude = choose(field > 1086, ~0ul, shr_u64(a << 11 | SIGN_64, uint(1086 - field)));
    return choose(is_nan_f64(a), nan, choose(a >= SIGN_64, 0ul - min(magnitude, lowest), min(magnitude, highest)));
}

// A NaN from f64 keeps its sign and the top of its payload, and is made quiet.
uint keep_payload(uint code, uint64_t a, const ivec2 format) {
    const uint payload = uint(a << 12 >> (64 - format.y)) | 1u << (format.y - 1);
    const uint nan = (uint(a >> 63) << format.x | ((1u << format.x) - 1u)) << format.y | payload;
    return choose(is_nan_f64(a), nan, code);
}

uint keep_finite(uint code, const ivec2 format) {
    const uint top = 1u << (format.x + format.y);
    return code - uint((code & (top - 1u)) == top - (1u << format.y));
}

uint f32_from_s32(uint a) {
    return narrow(double(int(a)), F32);
}

uint f32_from_u32(uint a) {
    return narrow(double(a), F32);
}

uint whole_f32(uint a, const uint rounding) {
    const int field = int(a >> 23) & 255;
    const uint fraction_mask = (1u << clamp(150 - field, 0, 23)) - 1u;
    const bool outward = rounds_outward(rounding, a >= SIGN);
    const uint to_even = (fraction_mask >> 1) + uint((a & (fraction_mask + 1u)) != 0u);
    const uint pushed = a + (choose(rounding == NEAREST, to_even, choose(outward, ~0u, 0u)) & fraction_mask);
    const bool reaches_one = choose(rounding == NEAREST, (a & ~SIGN) > 0x3f000000u, all(bvec2(outward, a << 1 != 0u)));
    return canonical_f32(choose(field < 127, (a & SIGN) | choose(reaches_one, 0x3f800000u, 0u), pushed & ~fraction_mask));
}

// These two cut toward zero.
uint u32_from_f32(uint a) {
    const uint field = a >> 23;
    return choose(a > INFINITE, 0u, choose(field > 158u, ~0u, shr_u32(a << 8 | SIGN, 158u - field)));
}

uint s32_from_f32(uint a) {
    const uint magnitude = u32_from_f32(a & ~SIGN);
    return choose(a >= SIGN, 0u - min(magnitude, SIGN), min(magnitude, ~SIGN));
}

// cvt.rna is integer arithmetic on the bits, so a NaN can lose its payload and become an infinity.
uint tf32_from_f32(uint a, const bool stays_finite) {
    const uint rounded = (a + choose((a & INFINITE) != INFINITE, 0x1000u, 0u)) & 0xffffe000u;
    return rounded - choose(all(bvec2(stays_finite, (rounded & INFINITE) == INFINITE)), 0x2000u, 0u);
}

uint relu_f32(uint a) {
    return choose(is_nan_f32(a), a, uint(max(int(a), 0)));
}

uint e4m3x2_from_f32(uint high, uint low) {
    return narrow_small(low, ivec2(4, 3), 0x43e00000u) | narrow_small(high, ivec2(4, 3), 0x43e00000u) << 8;
}

uint e5m2x2_from_f32(uint high, uint low) {
    return narrow_small(low, ivec2(5, 2), 0x47600000u) | narrow_small(high, ivec2(5, 2), 0x47600000u) << 8;
}

uint e4m3x2_from_f16x2(uint a) {
    const uvec2 wide = floatBitsToUint(values_of_f16x2(a));
    return e4m3x2_from_f32(wide.y, wide.x);
}

uint e5m2x2_from_f16x2(uint a) {
    const uvec2 wide = floatBitsToUint(values_of_f16x2(a));
    return e5m2x2_from_f32(wide.y, wide.x);
}

// An e4m3 value's fields, set into an f16, give the value over 256.
uint f32_from_e4m3(uint a) {
    precise float value = values_of_f16x2((a & 0x80u) << 8 | (a & 0x7fu) << 7).x * 256.0;
    return choose((a & 0x7fu) == 0x7fu, NOT_A_NUMBER, floatBitsToUint(value));
}

uint f16x2_from_e4m3x2(uint a) {
    return f16x2_from_f32(f32_from_e4m3(a >> 8), f32_from_e4m3(a));
}

uint f16x2_from_e5m2x2(uint a) {
    return canonical_half(a << 8, 0x7c00u) | canonical_half(a & 0xff00u, 0x7c00u) << 16;
}

// The same for the two bytes in a half of a word, but for NaNs.
uint e4m3x2_over_256(const uint word, const uint which) {
    const u8vec4 high = unpack8((word >> 1 & 0x3f3f3f3fu) | (word & 0x80808080u));
    const u8vec4 low = unpack8(word << 7 & 0x80808080u);
    return pack32(which == 0u ? u8vec4(low.x, high.x, low.y, high.y) : u8vec4(low.z, high.z, low.w, high.w));
}
