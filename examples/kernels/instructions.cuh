// The PTX instructions whose exact form matters to a port, each behind a function.
//
// The kernels are compiled with -fmad=false: a product and a sum round separately unless the source says fmaf.
#pragma once

#include "examples/kernels/arguments.h"

namespace example {

using HalfPair = std::uint32_t;  // the first value is in the low bits
using E4m3Pair = std::uint16_t;

__device__ inline float approximate_exp2(float x) {
    float result;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
}

__device__ inline float approximate_log2(float x) {
    float result;
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
}

__device__ inline float approximate_reciprocal(float x) {
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
}

__device__ inline float approximate_inverse_root(float x) {
    float result;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
}

// With no rounding modifier on either, ptxas may fuse a product into the sum that uses it.
__device__ inline float fusable_multiply(float a, float b) {
    float result;
    asm("mul.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    return result;
}

__device__ inline float fusable_add(float a, float b) {
    float result;
    asm("add.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    return result;
}

__device__ inline HalfPair to_halves(float first, float second) {
    HalfPair result;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(second), "f"(first));
    return result;
}

__device__ inline HalfPair to_halves(E4m3Pair pair) {
    HalfPair result;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(result) : "h"(pair));
    return result;
}

__device__ inline Pair to_floats(HalfPair pair) {
    Half first;
    Half second;
    Pair result;
    asm("mov.b32 {%0, %1}, %2;" : "=h"(first), "=h"(second) : "r"(pair));
    asm("cvt.f32.f16 %0, %1;" : "=f"(result.x) : "h"(first));
    asm("cvt.f32.f16 %0, %1;" : "=f"(result.y) : "h"(second));
    return result;
}

__device__ inline E4m3Pair to_e4m3(float first, float second) {
    E4m3Pair result;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(result) : "f"(second), "f"(first));
    return result;
}

__device__ inline E4m3Pair to_e4m3(HalfPair pair) {
    E4m3Pair result;
    asm("cvt.rn.satfinite.e4m3x2.f16x2 %0, %1;" : "=h"(result) : "r"(pair));
    return result;
}

__device__ inline std::uint32_t join(E4m3Pair first, E4m3Pair second) {
    std::uint32_t result;
    asm("mov.b32 %0, {%1, %2};" : "=r"(result) : "h"(first), "h"(second));
    return result;
}

__device__ inline HalfPair multiply_halves(HalfPair a, HalfPair b) {
    HalfPair result;
    asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    return result;
}

// One lane's part of a 16x8 matrix: columns 2 * (lane % 4) and the next, of row lane / 4 and of the row eight below.
template <class TwoValues>
struct Tile {
    TwoValues upper;
    TwoValues lower;
};
using HalfTile = Tile<HalfPair>;
using FloatTile = Tile<Pair>;

// The A operand of an mma, 16 rows of 32 bytes, in the order of its registers.
struct RowFragment {
    std::uint32_t upper_first;
    std::uint32_t lower_first;
    std::uint32_t upper_second;
    std::uint32_t lower_second;
};

__device__ inline void mma_e4m3(HalfTile& sum, RowFragment a, uint2 b) {
    asm volatile("mma.sync.aligned.m16n8k32.row.col.f16.e4m3.e4m3.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
                 : "+r"(sum.upper), "+r"(sum.lower)
                 : "r"(a.upper_first), "r"(a.lower_first), "r"(a.upper_second), "r"(a.lower_second), "r"(b.x),
                   "r"(b.y));
}

__device__ inline void mma_f16(HalfTile& sum, RowFragment a, uint2 b) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
                 : "+r"(sum.upper), "+r"(sum.lower)
                 : "r"(a.upper_first), "r"(a.lower_first), "r"(a.upper_second), "r"(a.lower_second), "r"(b.x),
                   "r"(b.y));
}

__device__ inline void mma_f16(FloatTile& sum, RowFragment a, uint2 b) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sum.upper.x), "+f"(sum.upper.y), "+f"(sum.lower.x), "+f"(sum.lower.y)
        : "r"(a.upper_first), "r"(a.lower_first), "r"(a.upper_second), "r"(a.lower_second), "r"(b.x), "r"(b.y));
}

__device__ inline HalfPair transpose_8x8(HalfPair part) {
    HalfPair result;
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(result) : "r"(part));
    return result;
}

// Lanes 0 to 15 point at the first eight values of each row in shared memory, and lanes 16 to 31 at the second eight.
__device__ inline RowFragment load_matrix(const Half* row) {
    RowFragment a;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a.upper_first), "=r"(a.lower_first), "=r"(a.upper_second), "=r"(a.lower_second)
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
                 : "memory");
    return a;
}

// The texel must exist: drivers disagree about what lies outside.
__device__ inline float4 fetch(Texture texture, int x, int y) {
    float4 texel;
    asm("tex.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
        : "=f"(texel.x), "=f"(texel.y), "=f"(texel.z), "=f"(texel.w)
        : "l"(texture), "r"(x), "r"(y));
    return texel;
}

__device__ inline float4 sample(Texture texture, float u, float v) {
    float4 texel;
    asm("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
        : "=f"(texel.x), "=f"(texel.y), "=f"(texel.z), "=f"(texel.w)
        : "l"(texture), "f"(u), "f"(v));
    return texel;
}

// The store unit converts to the surface's format.
__device__ inline void store_formatted(Surface surface, int x, int y, float4 texel) {
    asm volatile("sust.p.2d.v4.b32.zero [%0, {%1, %2}], {%3, %4, %5, %6};"
                 :
                 : "l"(surface), "r"(x), "r"(y), "f"(texel.x), "f"(texel.y), "f"(texel.z), "f"(texel.w));
}

__device__ inline void store_raw(Surface surface, int x, int y, std::uint32_t texel) {
    asm volatile("sust.b.2d.b32.zero [%0, {%1, %2}], {%3};" : : "l"(surface), "r"(4 * x), "r"(y), "r"(texel));
}

__device__ inline void store_raw(Surface surface, int x, int y, HalfPair first, HalfPair second) {
    asm volatile("sust.b.2d.v4.b16.zero [%0, {%1, %2}], {%3, %4, %5, %6};"
                 :
                 : "l"(surface), "r"(8 * x), "r"(y), "h"(Half(first)), "h"(Half(first >> 16)), "h"(Half(second)),
                   "h"(Half(second >> 16)));
}

}  // namespace example
