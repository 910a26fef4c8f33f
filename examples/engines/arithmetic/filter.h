// NVIDIA's texture filter, for normalised coordinates, clamped edges and finite texels.
//
// Every GPU filters in a way of its own, so an exact port fetches the four texels and blends them itself.
#ifndef PORT_FILTER_H
#define PORT_FILTER_H

#include "rounding.h"

DEVICE vec4 fetch_clamped(Texture source, ivec2 texel, ivec2 size) {
    return fetch(source, ivec2(clamp(texel.x, 0, size.x - 1), clamp(texel.y, 0, size.y - 1)));
}

// A coordinate is cut to 21 fraction bits, and then scaled to 256ths of a texel.
DEVICE int scale_coordinate(float coordinate, int size, int rounding) {
    const int cut = int(clamp(coordinate, 0.0f, 1.0f) * 2097152.0f);
    return (cut >> 13) * size + (((cut & 8191) * size + rounding) >> 13);
}

DEVICE vec4 sample_nearest(Texture source, vec2 place) {
    const ivec2 size = size_of(source);
    const ivec2 texel = ivec2(scale_coordinate(place.x, size.x, 0) >> 8, scale_coordinate(place.y, size.y, 0) >> 8);
    return fetch_clamped(source, texel, size);
}

// The four texels around a place, row by row, and their weights in 256ths.
struct Quad {
    vec4 texels[4];
    vec4 weights;
};

DEVICE Quad quad_at(Texture source, vec2 place) {
    const ivec2 size = size_of(source);
    const int x = clamp(scale_coordinate(place.x, size.x, 4096) - 128, 0, 256 * (size.x - 1));
    const int y = clamp(scale_coordinate(place.y, size.y, 4096) - 128, 0, 256 * (size.y - 1));
    const int right = x & 255;
    const int lower_right = (right * (y & 255) + 128) >> 8;
    const int lower_left = ((256 - right) * (y & 255) + 127) >> 8;
    Quad quad;
    quad.weights =
        vec4(float(256 - right - lower_left), float(right - lower_right), float(lower_left), float(lower_right));
    UNROLL
    for (int corner = 0; corner < 4; ++corner) {
        // A texel without weight has no say in the alignment either.
        const vec4 texel = fetch_clamped(source, ivec2((x >> 8) + corner % 2, (y >> 8) + corner / 2), size);
        quad.texels[corner] = quad.weights[corner] > 0.0f ? texel : vec4(0.0f);
    }
    return quad;
}

DEVICE vec4 channel_of(Quad quad, int channel) {
    return vec4(quad.texels[0][channel], quad.texels[1][channel], quad.texels[2][channel], quad.texels[3][channel]);
}

// Values are cut at 14 bits below the largest exponent. Their weighted sum is exact, and is rounded to an f16 with ties
// away from zero.
DEVICE float blend_halves(vec4 values, vec4 weights) {
    const float unit = half_step(max(max(abs(values.x), abs(values.y)), max(abs(values.z), abs(values.w)))) * 0.0625f;
    float sum = 0.0f;
    UNROLL
    for (int corner = 0; corner < 4; ++corner) {
        sum += trunc(values[corner] * inverse_power_of_two(unit)) * weights[corner];
    }
    sum *= unit * (1.0f / 256);
    const float spacing = half_step(sum);
    return trunc(sum * inverse_power_of_two(spacing) + (sum < 0.0f ? -0.5f : 0.5f)) * spacing;
}

// The weighted sum is rounded to a UNORM16.
DEVICE float blend_unorm8(vec4 values, vec4 weights) {
    int sum = 0;
    UNROLL
    for (int corner = 0; corner < 4; ++corner) {
        sum += int(roundEven(values[corner] * 255.0f)) * int(weights[corner]);
    }
    // Division by 65535, correctly rounded: in binary, the quotient repeats the dividend's 16 bits for ever.
    const float once = float((sum * 257 + 128) >> 8) * (1.0f / 65536);
    return fused(once, 65537.0f / 65536 / 65536, once);
}

DEVICE vec4 sample_halves(Texture source, vec2 place) {
    const Quad quad = quad_at(source, place);
    return vec4(blend_halves(channel_of(quad, 0), quad.weights), blend_halves(channel_of(quad, 1), quad.weights),
                blend_halves(channel_of(quad, 2), quad.weights), blend_halves(channel_of(quad, 3), quad.weights));
}

DEVICE vec4 sample_unorm8(Texture source, vec2 place) {
    const Quad quad = quad_at(source, place);
    return vec4(blend_unorm8(channel_of(quad, 0), quad.weights), blend_unorm8(channel_of(quad, 1), quad.weights),
                blend_unorm8(channel_of(quad, 2), quad.weights), blend_unorm8(channel_of(quad, 3), quad.weights));
}

#endif
