// `exposure` and `adapt`. ptxas fuses their multiply-adds although the PTX does not say so; the SASS shows which.
#include "../arithmetic/special.h"

struct ExposureArguments {
    Handle colour;
    Address tile_sums;
    ivec2 size;
};

struct AdaptArguments {
    Address tile_sums;
    Handle exposure;
    int tiles;
    float inverse_pixels;
    float rate;
    float key;
};

const int exposure_threads = 256;
const int tile_side = 64;

SHARED float partial_sums[exposure_threads];

// Adds in the order of the original's shuffles, whatever the size of a subgroup. Every thread gets the sum.
DEVICE float sum_over_block(float value, int thread) {
    partial_sums[thread] = value;
    barrier();
    for (int reach = 16; reach > 0; reach /= 2) {
        if (thread % 32 < reach) {
            partial_sums[thread] += partial_sums[thread + reach];
        }
        barrier();
    }
    float sum = 0.0f;
    for (int warp = 0; warp < exposure_threads / 32; ++warp) {
        sum += partial_sums[32 * warp];
    }
    return sum;
}

DEVICE void sum_tile(ExposureArguments arguments, Texture colour, ivec2 tile, int thread) {
    const int right = min((tile.x + 1) * tile_side, arguments.size.x);
    const int bottom = min((tile.y + 1) * tile_side, arguments.size.y);
    precise float sum = 0.0f;
    for (int y = tile.y * tile_side + thread / 16; y < bottom; y += 16) {
        for (int x = tile.x * tile_side + thread % 16; x < right; x += 16) {
            const vec4 texel = fetch(colour, ivec2(x, y));
            const float luminance = fused(texel.z, 0.0722f, fused(texel.x, 0.2126f, texel.y * 0.7152f));
            sum += approximate_log2(max(luminance, 1.0f / 1024));
        }
    }
    sum = sum_over_block(sum, thread);
    if (thread == 0) {
        const int tiles_across = (arguments.size.x + tile_side - 1) / tile_side;
        store_word(arguments.tile_sums, 4 * (tile.y * tiles_across + tile.x), floatBitsToUint(sum));
    }
}

DEVICE float sum_of_tiles(AdaptArguments arguments, int thread) {
    float sum = 0.0f;
    for (int tile = thread; tile < arguments.tiles; tile += exposure_threads) {
        sum += uintBitsToFloat(load_word(arguments.tile_sums, 4 * tile));
    }
    return sum_over_block(sum, thread);
}

// Moves the logarithm of luminance part of the way to this frame's mean.
DEVICE float adapted(AdaptArguments arguments, float sum, float previous) {
    return fused(fused(sum, arguments.inverse_pixels, -previous), arguments.rate, previous);
}

DEVICE float exposure_for(AdaptArguments arguments, float log_luminance) {
    return arguments.key * approximate_exp2(-log_luminance);
}
