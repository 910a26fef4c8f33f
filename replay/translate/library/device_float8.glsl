// The relaxation `float8` with VK_EXT_shader_float8.

#define e4m3x2_from_f32(high, low) e4m3x2_from_floats(vec2(uintBitsToFloat(low), uintBitsToFloat(high)))

#define e4m3x2_from_f16x2(a) e4m3x2_from_floats(vec2(unpackFloat2x16(a)))

// For an older glslang, compile.cpp takes a conversion to or from a pair of bytes for one of e4m3 values.
uint e4m3x2_from_floats(const vec2 values) {
#ifdef GL_EXT_float_e4m3
    return uint(pack16(floate4m3BitsToUintEXT(fe4m3vec2(clamp(values, -448.0, 448.0)))));
#else
    return uint(pack16(u8vec2(clamp(values, -448.0, 448.0))));
#endif
}

#define f16x2_from_e4m3x2(a) floats_from_e4m3x2(a)

uint floats_from_e4m3x2(const uint a) {
#ifdef GL_EXT_float_e4m3
    return packFloat2x16(f16vec2(uintBitsToFloate4m3EXT(unpack8(uint16_t(a)))));
#else
    return packFloat2x16(f16vec2(unpack8(uint16_t(a))));
#endif
}
