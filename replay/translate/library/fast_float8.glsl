// The relaxation `float8` on a device without FP8: short sequences on pairs of halves, which take no care of NaNs.
//
// GPUs shift and mask more slowly than they multiply, so products do as much as they can.

// Two magnitudes that e4m3 holds exactly, and the signs of another pair. Over 256, their bits are the codes.
uint e4m3x2_of(const f16vec2 magnitudes, const uint signs) {
    precise f16vec2 scaled = magnitudes * 0.00390625hf;
    return high_half(packFloat2x16(scaled) * 0x202u + (signs & 0x80008000u) * 0x101u);
}

// A value's last place in e4m3 is that of 128 times it in f16, or for the small ones that of 3.
uint e4m3x2_from_f16x2(const uint a) {
    const f16vec2 bounded = min(abs(unpackFloat2x16(a)), 448.0hf);
    const f16vec2 scale = max(bounded, 0.0234375hf);
    precise f16vec2 rest = fma(scale, f16vec2(-128.0hf), bounded);
    precise f16vec2 rounded = fma(scale, f16vec2(128.0hf), rest);
    return e4m3x2_of(rounded, a);
}

uint e4m3x2_from_f32(const uint high, const uint low) {
    const vec2 magnitudes = abs(uintBitsToFloat(uvec2(low, high)));
    const vec2 scale = max(magnitudes, 0.0234375);
    precise vec2 rest = fma(scale, vec2(-1048576.0), magnitudes);
    precise vec2 rounded = fma(scale, vec2(1048576.0), rest);
    return e4m3x2_of(min(f16vec2(rounded), 448.0hf), join_halves(high_half(low), high_half(high)));
}

uint f16x2_from_e4m3x2(const uint a) {
    return packFloat2x16(unpackFloat2x16(e4m3x2_over_256(a, 0u)) * 256.0hf);
}
