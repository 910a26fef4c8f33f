// Automatic exposure: the mean logarithm of luminance by tiles, then one block that adapts to it over time.
//
// These two kernels leave their multiply-adds for ptxas to fuse, as compiled game code does.
#include "examples/kernels/pixels.cuh"

using namespace example;

// Lasts from frame to frame inside the module.
__device__ float adapted_log_luminance = 0.0f;
__constant__ float luminance_weights[3] = {0.2126f, 0.7152f, 0.0722f};

// Every thread gets the sum, added in a fixed order.
static __device__ float sum_over_block(float value, int thread) {
    __shared__ float warp_sums[exposure_threads / 32];
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_down_sync(~0u, value, distance);
    }
    if (thread % 32 == 0) {
        warp_sums[thread / 32] = value;
    }
    __syncthreads();
    float sum = 0.0f;
    for (float warp_sum : warp_sums) {
        sum += warp_sum;
    }
    return sum;
}

extern "C" __global__ void exposure(ExposureArguments arguments) {
    const int left = blockIdx.x * exposure_tile_side;
    const int top = blockIdx.y * exposure_tile_side;
    const int right = min(left + exposure_tile_side, arguments.size.width);
    const int bottom = min(top + exposure_tile_side, arguments.size.height);
    float sum = 0.0f;
#pragma unroll 1
    for (int y = top + threadIdx.y; y < bottom; y += block_side) {
#pragma unroll 1
        for (int x = left + threadIdx.x; x < right; x += block_side) {
            const float4 colour = fetch(arguments.colour, x, y);
            float luminance = fusable_add(fusable_multiply(colour.x, luminance_weights[0]),
                                          fusable_multiply(colour.y, luminance_weights[1]));
            luminance = fusable_add(luminance, fusable_multiply(colour.z, luminance_weights[2]));
            sum += approximate_log2(fmaxf(luminance, 1.0f / 1024));
        }
    }
    const int thread = threadIdx.y * block_side + threadIdx.x;
    sum = sum_over_block(sum, thread);
    if (thread == 0) {
        arguments.tile_sums[blockIdx.y * gridDim.x + blockIdx.x] = sum;
    }
}

extern "C" __global__ void adapt(AdaptArguments arguments) {
    float sum = 0.0f;
#pragma unroll 1
    for (int tile = threadIdx.x; tile < arguments.tiles; tile += exposure_threads) {
        sum += arguments.tile_sums[tile];
    }
    sum = sum_over_block(sum, threadIdx.x);
    if (threadIdx.x == 0) {
        const float step = fusable_add(fusable_multiply(sum, arguments.inverse_pixels), -adapted_log_luminance);
        const float adapted = fusable_add(fusable_multiply(step, arguments.rate), adapted_log_luminance);
        adapted_log_luminance = adapted;
        store_raw(arguments.exposure, 0, 0, __float_as_uint(arguments.key * approximate_exp2(-adapted)));
    }
}
