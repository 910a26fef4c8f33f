// What the shared code in ../arithmetic and ../stages needs from GLSL.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

#include <d4r/probe.glsl>

// All that goes into a precise function's result is rounded as written: the driver may not fuse or regroup it.
#define DEVICE precise
#define SHARED shared
// Tables come in a buffer: as constants, they cost lavapipe seconds of compilation in every shader.
#define TABLE_BINDING 8
#define UNROLL [[unroll]]
#define ROLLED [[dont_unroll]]

#define Int64 int64_t
#define Address uint64_t
// A texture or a surface in the arguments. Vulkan binds those as descriptors, and the shader never reads the handle.
#define Handle uint64_t
#define Texture sampler2D

layout(buffer_reference, buffer_reference_align = 4) buffer Word {
    uint value;
};

uint load_word(Address base, int offset) {
    return Word(base + uint(offset)).value;
}

struct Words {
    uint values[8];
};

layout(buffer_reference, buffer_reference_align = 16) readonly buffer Pairs {
    u64vec4 pairs;
};

// From a multiple of 16 bytes. lavapipe pays for each component of a load, so they are wide.
Words load_words(Address base, int offset) {
    const u64vec4 pairs = Pairs(base + uint(offset)).pairs;
    const uvec4 even = uvec4(pairs);
    const uvec4 odd = uvec4(pairs >> 32);
    return Words(uint[](even.x, odd.x, even.y, odd.y, even.z, odd.z, even.w, odd.w));
}

void store_word(Address base, int offset, uint value) {
    Word(base + uint(offset)).value = value;
}

vec4 fetch(Texture source, ivec2 texel) {
    return texelFetch(source, texel, 0);
}

ivec2 size_of(Texture source) {
    return textureSize(source, 0);
}

// a * b + c, rounded once. Vulkan lets fma() round twice, and lavapipe's does.
//
// The product is exact in a double. An inexact sum is made odd, so that rounding it again cannot meet a false tie.
precise float fused(float a, float b, float c) {
    const double product = double(a) * double(b);
    const double sum = product + c;
    const double share = sum - product;
    const double error = (product - (sum - share)) + (c - share);
    const int64_t bits = doubleBitsToInt64(sum);
    const int64_t cut = (error < 0) == (sum < 0) ? bits : bits - 1;
    const uint rounded = floatBitsToUint(float(int64BitsToDouble(error == 0 ? bits : cut | 1)));
    // Even in precise code a driver may drop the addition of a constant 0, and so keep the sign of a product of -0.
    const uint zero = (floatBitsToUint(a) ^ floatBitsToUint(b)) & floatBitsToUint(c) & 0x80000000u;
    return uintBitsToFloat(sum == 0 ? zero : rounded);
}
