// The stages before the network: the game's frame is brought into range, then described pixel by pixel.
#include "examples/kernels/network.h"
#include "examples/kernels/pixels.cuh"

using namespace example;

// Rises from 0 towards 1, and is one half at `midpoint`.
static __device__ float soft_limit(float value, float midpoint) {
    return value * approximate_reciprocal(value + midpoint);
}

static __device__ float compress(float radiance, float exposure) {
    return colour_limit * soft_limit(radiance * exposure, colour_limit);
}

// Brightness roughly as the eye sees it, from 0 to 1.
static __device__ float luma(float4 colour) {
    return soft_limit(fmaf(colour.y, 2.0f, colour.x + colour.z), 2.0f);
}

// Compresses colour, with luma in alpha. Each pixel takes the motion of its nearest neighbour in depth, so that the
// smooth edge of an object travels with the object.
extern "C" __global__ void prepare(PrepareArguments arguments) {
    const int2 pixel = this_pixel();
    if (!inside(pixel, arguments.size)) {
        return;
    }
    const float exposure = fetch(arguments.exposure, 0, 0).x;
    float4 colour = fetch(arguments.colour, pixel.x, pixel.y);
    colour.x = compress(colour.x, exposure);
    colour.y = compress(colour.y, exposure);
    colour.z = compress(colour.z, exposure);
    store_raw(arguments.compressed, pixel.x, pixel.y, to_halves(colour.x, colour.y), to_halves(colour.z, luma(colour)));

    int2 nearest = pixel;
    float nearest_depth = fetch(arguments.depth, pixel.x, pixel.y).x;
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) {
        const int2 neighbour = make_int2(pixel.x + tap % 3 - 1, pixel.y + tap / 3 - 1);
        const float depth = fetch_clamped(arguments.depth, neighbour.x, neighbour.y, arguments.size).x;
        if (depth < nearest_depth) {
            nearest = neighbour;
            nearest_depth = depth;
        }
    }
    const float4 motion = fetch_clamped(arguments.motion, nearest.x, nearest.y, arguments.size);
    store_raw(arguments.dilated_motion, pixel.x, pixel.y, to_halves(motion.x, motion.y));
}

extern "C" __global__ void features(FeatureArguments arguments) {
    const int2 pixel = this_pixel();
    const Size size = arguments.features.size;
    if (!inside(pixel, size)) {
        return;
    }
    float around[9];
    float darkest = 1.0f;
    float brightest = 0.0f;
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) {
        around[tap] = fetch_clamped(arguments.compressed, pixel.x + tap % 3 - 1, pixel.y + tap / 3 - 1, size).w;
        darkest = fminf(darkest, around[tap]);
        brightest = fmaxf(brightest, around[tap]);
    }
    const float contrast = brightest - darkest;

    // The structure tensor, from the gradients of the four 2x2 squares that hold this pixel.
    float energy = 1.0f / 256;
    float cosine = 0.0f;
    float sine = 0.0f;
#pragma unroll
    for (int square = 0; square < 4; ++square) {
        const int corner = square / 2 * 3 + square % 2;
        const float falling = around[corner + 4] - around[corner];
        const float rising = around[corner + 1] - around[corner + 3];
        const Pair gradient = {falling + rising, falling - rising};
        energy = fmaf(gradient.x, gradient.x, fmaf(gradient.y, gradient.y, energy));
        cosine = fmaf(gradient.x, gradient.x, fmaf(-gradient.y, gradient.y, cosine));
        sine = fmaf(gradient.x + gradient.x, gradient.y, sine);
    }
    const float inverse_energy = approximate_reciprocal(energy);

    // Where this pixel's sample was a frame ago.
    const float4 motion = fetch(arguments.dilated_motion, pixel.x, pixel.y);
    const float u = (pixel.x + 0.5f + arguments.jitter.x + motion.x) * arguments.inverse_size.x;
    const float v = (pixel.y + 0.5f + arguments.jitter.y + motion.y) * arguments.inverse_size.y;
    const float4 history = sample(arguments.history, u, v);
    const auto motion_change = [&](float across, float down) {
        const float4 previous = sample(arguments.previous_motion, fmaf(across, arguments.inverse_size.x, u),
                                       fmaf(down, arguments.inverse_size.y, v));
        return fabsf(motion.x - previous.x) + fabsf(motion.y - previous.y);
    };
    const float shear =
        fmaxf(fmaxf(motion_change(-2, -2), motion_change(2, -2)), fmaxf(motion_change(-2, 2), motion_change(2, 2)));

    float values[feature_count];
    values[feature_luma] = around[4];
    values[feature_contrast] = soft_limit(contrast, 0.1f);
    values[feature_edge_cosine] = cosine * inverse_energy;
    values[feature_edge_sine] = sine * inverse_energy;
    values[feature_mismatch] = soft_limit(fabsf(luma(history) - around[4]), contrast + 0.05f);
    values[feature_disocclusion] = soft_limit(motion_change(0, 0), 0.5f);
    values[feature_shear] = soft_limit(shear, 0.5f);
    values[feature_confidence] = soft_limit(history.w, 1.0f);
    auto* destination = reinterpret_cast<uint2*>(arguments.features.values) + pixel.y * size.width + pixel.x;
    *destination = make_uint2(join(to_e4m3(values[0], values[1]), to_e4m3(values[2], values[3])),
                              join(to_e4m3(values[4], values[5]), to_e4m3(values[6], values[7])));
}
