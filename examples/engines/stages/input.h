// `prepare` and `features`, for one pixel.
#include "../arithmetic/filter.h"
#include "../arithmetic/special.h"
#include "common.h"

struct PrepareArguments {
    Handle colour;
    Handle depth;
    Handle motion;
    Handle exposure;
    Handle compressed;
    Handle dilated_motion;
    ivec2 size;
};

struct FeatureArguments {
    Handle compressed;
    Handle dilated_motion;
    Handle previous_motion;
    Handle history;
    Tensor features;
    vec2 inverse_size;
    vec2 jitter;
};

DEVICE float soft_limit(float value, float midpoint) {
    return value * approximate_reciprocal(value + midpoint);
}

DEVICE float luma(vec4 colour) {
    return soft_limit(2.0f * colour.y + (colour.x + colour.z), 2.0f);
}

DEVICE vec4 compress(vec4 radiance, float exposure) {
    vec4 colour = radiance * exposure;
    UNROLL
    for (int channel = 0; channel < 3; ++channel) {
        colour[channel] = colour_limit * soft_limit(colour[channel], colour_limit);
    }
    return vec4(colour.x, colour.y, colour.z, luma(colour));
}

// The motion of the neighbour that is nearest in depth.
DEVICE vec4 dilate(Texture depth, Texture motion, ivec2 pixel, ivec2 size) {
    ivec2 nearest = pixel;
    float nearest_depth = fetch(depth, pixel).x;
    for (int tap = 0; tap < 9; ++tap) {
        const float tap_depth = fetch_clamped(depth, neighbour(pixel, tap), size).x;
        if (tap_depth < nearest_depth) {
            nearest = neighbour(pixel, tap);
            nearest_depth = tap_depth;
        }
    }
    return fetch_clamped(motion, nearest, size);
}

// The first four features: luma, contrast before its limit, and the edge's direction as a cosine and a sine.
DEVICE vec4 describe_surroundings(Texture compressed, ivec2 pixel, ivec2 size) {
    float around[9];
    float darkest = 1.0f;
    float brightest = 0.0f;
    UNROLL
    for (int tap = 0; tap < 9; ++tap) {
        around[tap] = fetch_clamped(compressed, neighbour(pixel, tap), size).w;
        darkest = min(darkest, around[tap]);
        brightest = max(brightest, around[tap]);
    }
    float energy = 1.0f / 256;
    float cosine = 0.0f;
    float sine = 0.0f;
    UNROLL
    for (int square = 0; square < 4; ++square) {
        const int corner = square / 2 * 3 + square % 2;
        const float falling = around[corner + 4] - around[corner];
        const float rising = around[corner + 1] - around[corner + 3];
        const vec2 gradient = vec2(falling + rising, falling - rising);
        energy = fused(gradient.x, gradient.x, fused(gradient.y, gradient.y, energy));
        cosine = fused(gradient.x, gradient.x, fused(-gradient.y, gradient.y, cosine));
        sine = fused(gradient.x + gradient.x, gradient.y, sine);
    }
    const float inverse_energy = approximate_reciprocal(energy);
    return vec4(around[4], brightest - darkest, cosine * inverse_energy, sine * inverse_energy);
}

DEVICE float motion_change(Texture previous_motion, vec2 place, vec4 motion) {
    const vec4 previous = sample_nearest(previous_motion, place);
    return abs(motion.x - previous.x) + abs(motion.y - previous.y);
}

DEVICE void write_features(FeatureArguments arguments, Texture compressed, Texture dilated_motion,
                           Texture previous_motion, Texture history, ivec2 pixel) {
    precise vec4 present = describe_surroundings(compressed, pixel, arguments.features.size);
    const float contrast = present.y;
    present.y = soft_limit(contrast, 0.1f);

    const vec4 motion = fetch(dilated_motion, pixel);
    const vec2 place = (centre_of(pixel) + arguments.jitter + vec2(motion.x, motion.y)) * arguments.inverse_size;
    float shear = 0.0f;
    for (int corner = 0; corner < 4; ++corner) {
        const vec2 reach = vec2(corner % 2 == 0 ? -2.0f : 2.0f, corner < 2 ? -2.0f : 2.0f);
        shear = max(shear, motion_change(previous_motion, place + reach * arguments.inverse_size, motion));
    }
    const vec4 remembered = sample_halves(history, place);
    precise vec4 past = vec4(soft_limit(abs(luma(remembered) - present.x), contrast + 0.05f),
                             soft_limit(motion_change(previous_motion, place, motion), 0.5f), soft_limit(shear, 0.5f),
                             soft_limit(remembered.w, 1.0f));

    const int token = token_offset(arguments.features, 8, pixel);
    store_word(arguments.features.values, token, encode_e4m3(present));
    store_word(arguments.features.values, token + 4, encode_e4m3(past));
}
