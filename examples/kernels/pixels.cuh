// What the per-pixel kernels share: their place in the image, and arithmetic on colours.
#pragma once

#include "examples/kernels/instructions.cuh"

namespace example {

// The most weight that a history pixel gathers. A frame adds about a third, at twice the input size.
constexpr float history_weight_limit = 6.0f;
// Exposed colour is compressed to stay below this, so that one very bright sample cannot outweigh its neighbours.
constexpr float colour_limit = 8.0f;

__device__ inline int2 this_pixel() {
    return make_int2(blockIdx.x * block_side + threadIdx.x, blockIdx.y * block_side + threadIdx.y);
}

__device__ inline bool inside(int2 pixel, Size size) {
    return pixel.x < size.width && pixel.y < size.height;
}

__device__ inline float4 fetch_clamped(Texture texture, int x, int y, Size size) {
    return fetch(texture, min(max(x, 0), size.width - 1), min(max(y, 0), size.height - 1));
}

__device__ inline float clamp(float value, float low, float high) {
    return fminf(fmaxf(value, low), high);
}

__device__ inline float4 splat(float value) {
    return make_float4(value, value, value, value);
}

__device__ inline float4 add_scaled(float4 sum, float4 term, float weight) {
    return make_float4(fmaf(term.x, weight, sum.x), fmaf(term.y, weight, sum.y), fmaf(term.z, weight, sum.z),
                       fmaf(term.w, weight, sum.w));
}

__device__ inline float4 scaled(float4 colour, float factor) {
    return make_float4(colour.x * factor, colour.y * factor, colour.z * factor, colour.w * factor);
}

__device__ inline float4 lower(float4 a, float4 b) {
    return make_float4(fminf(a.x, b.x), fminf(a.y, b.y), fminf(a.z, b.z), fminf(a.w, b.w));
}

__device__ inline float4 higher(float4 a, float4 b) {
    return make_float4(fmaxf(a.x, b.x), fmaxf(a.y, b.y), fmaxf(a.z, b.z), fmaxf(a.w, b.w));
}

}  // namespace example
