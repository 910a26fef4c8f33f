// Turns the last tensor into the two guide images. It uses d4r's contract to unpack its weights only once.
#include "platform.h"

#include "../stages/guide.h"

constexpr int prep_threads = 128;
constexpr int weight_groups = guide_outputs * guide_inputs / 4;

extern "C" {
__device__ uint d4r_prep_blocks = weight_groups / prep_threads;
// guide_prep is skipped while the pointer at this offset less one, which is `weights`, stays the same.
__device__ uint d4r_prep_key_at = 1;
// The recorded block is one warp. Two give each of a window's pixels a thread.
__device__ uint d4r_block_z = 2;
}

static __device__ vec4 unpacked_weights[weight_groups];

extern "C" __global__ void guide_prep(GuideArguments arguments) {
    const int group = blockIdx.x * prep_threads + threadIdx.x;
    unpacked_weights[group] = load_four_halves(arguments.weights, 8 * group);
}

DEVICE vec4 guide_weights(GuideArguments, int index) {
    return unpacked_weights[index / 4];
}

extern "C" __global__ void guide(GuideArguments arguments) {
    const ivec2 pixel = guide_pixel(this_block(), this_thread());
    if (inside(pixel, arguments.size)) {
        const vec4 guide = guide_at(arguments, pixel);
        store(arguments.blend_guide, pixel, vec4(cut_to_half(guide.x), cut_to_half(guide.y), 0, 1));
        store_unorm8(arguments.edge_guide, pixel, vec4(to_unorm8(guide.z), to_unorm8(guide.w), 0, 1));
    }
}
