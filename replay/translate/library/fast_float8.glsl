// The relaxation `float8` on a device without FP8: short sequences on pairs of halves, which take no care of NaNs.

uint e4m3x2_from_f16x2(const uint a) {
    const f16vec2 bounded = min(abs(unpackFloat2x16(a)), 448.0hf);
    const uint exponents = packFloat2x16(max(bounded, 0.015625hf)) & 0x7c007c00u;
    precise f16vec2 sums = bounded + unpackFloat2x16(exponents + 0x1c001c00u);
    const uint codes = (packFloat2x16(sums) - exponents + (exponents >> 7) - 0x1c481c48u) | (a >> 8 & 0x00800080u);
    return (codes | codes >> 8) & 0xffffu;
}

uint e4m3_from_f32(const uint a) {
    const float bounded = min(abs(uintBitsToFloat(a)), 448.0);
    const uint exponent = floatBitsToUint(max(bounded, 0.015625)) & INFINITE;
    precise float sum = bounded + uintBitsToFloat(exponent + (20u << 23));
    return (floatBitsToUint(sum) + (exponent >> 20) - (121u << 3) & 0x7fu) | (a >> 24 & 0x80u);
}

uint e4m3x2_from_f32(const uint high, const uint low) {
    return e4m3_from_f32(low) | e4m3_from_f32(high) << 8;
}

uint f16x2_from_e4m3x2(const uint a) {
    return packFloat2x16(unpackFloat2x16(odd_bytes_over_256(a << 8 & 0xff00u | a << 16)) * 256.0hf);
}
