// The relaxation `float8` on a device without FP8: short sequences on pairs of halves, which take no care of NaNs.
//
// GPUs multiply faster than they shift and mask. `precise` does not bind an fma, so a product stands between each two.

// Takes two magnitudes of e4m3 over 256, whose bits are then the codes, and the signs of another pair.
uint e4m3x2_of(const f16vec2 scaled, const uint signs) {
    return high_half(packFloat2x16(scaled) * 0x202u + (signs & 0x80008000u) * 0x101u);
}

// A value's last place in e4m3 is that of 128 times it in f16, or for the small ones that of 3.
uint e4m3x2_from_f16x2(const uint a) {
    const f16vec2 bounded = min(abs(unpackFloat2x16(a)), 448.0hf);
    const f16vec2 scale = max(bounded, 0.0234375hf);
    precise f16vec2 rest = fma(scale, f16vec2(-128.0hf), bounded) * 0.00390625hf;
    return e4m3x2_of(fma(scale, f16vec2(0.5hf), rest), a);
}

uint e4m3x2_from_f32(const uint high, const uint low) {
    const vec2 magnitudes = abs(uintBitsToFloat(uvec2(low, high)));
    const vec2 scale = max(magnitudes, 0.0234375);
    precise vec2 rest = fma(scale, vec2(-1048576.0), magnitudes) * 0.00390625;
    const f16vec2 scaled = min(f16vec2(fma(scale, vec2(4096.0), rest)), 1.75hf);
    return e4m3x2_of(scaled, join_halves(high_half(low), high_half(high)));
}

uint f16x2_from_e4m3x2(const uint a) {
    return packFloat2x16(unpackFloat2x16(e4m3x2_over_256(a, 0u)) * 256.0hf);
}
