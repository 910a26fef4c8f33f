// What the shared code in ../arithmetic and ../stages needs from HIP. Compile with -ffp-contract=off.
#pragma once

#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include "d4r/probe.h"

#define DEVICE __device__ inline
#define SHARED static __shared__
#define TABLE static __device__ const
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define precise

using uint = unsigned;
using Int64 = long long;
using Address = char*;
using Handle = unsigned long long;
using Texture = Handle;

#include "images.h"

DEVICE ivec2 this_block() {
    return ivec2(blockIdx.x, blockIdx.y);
}

DEVICE int this_thread() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

DEVICE ivec2 this_pixel() {
    return ivec2(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y);
}

DEVICE uint load_word(Address base, int offset) {
    return *reinterpret_cast<const uint*>(base + offset);
}

struct alignas(16) Words {
    uint values[8];
};

DEVICE Words load_words(Address base, int offset) {
    return *reinterpret_cast<const Words*>(base + offset);
}

DEVICE void store_word(Address base, int offset, uint value) {
    *reinterpret_cast<uint*>(base + offset) = value;
}

DEVICE float fused(float a, float b, float c) {
    return fmaf(a, b, c);
}

// The rest are GLSL's built-in functions.

DEVICE void barrier() {
    __syncthreads();
}

DEVICE uint floatBitsToUint(float value) {
    return __float_as_uint(value);
}

DEVICE float uintBitsToFloat(uint bits) {
    return __uint_as_float(bits);
}

DEVICE float roundEven(float value) {
    return rintf(value);
}

DEVICE int findMSB(uint value) {
    return 31 - __clz(static_cast<int>(value));
}

DEVICE vec2 unpackHalf2x16(uint pair) {
    return vec2(__half2float(__ushort_as_half(pair & 0xffff)), __half2float(__ushort_as_half(pair >> 16)));
}
