// `guide`, with a thread for each of a window's 8x8 pixels.
#include "../arithmetic/special.h"
#include "../arithmetic/tensor_core.h"
#include "common.h"

struct GuideArguments {
    Address weights;
    Tensor source;
    Handle blend_guide;
    Handle edge_guide;
    ivec2 size;
};

const int guide_inputs = 32;
const int guide_outputs = 16;

// Four neighbouring elements of the matrix, from the one with this index. The including file defines it.
DEVICE vec4 guide_weights(GuideArguments arguments, int index);

DEVICE vec4 load_four_halves(Address base, int offset) {
    const vec2 first = unpackHalf2x16(load_word(base, offset));
    const vec2 second = unpackHalf2x16(load_word(base, offset + 4));
    return vec4(first.x, first.y, second.x, second.y);
}

DEVICE ivec2 guide_pixel(ivec2 window, int thread) {
    return ivec2(8 * window.x + thread % 8, 8 * window.y + thread / 8);
}

// Rejection, slack, and the edge's cosine and sine.
DEVICE vec4 guide_at(GuideArguments arguments, ivec2 pixel) {
    const int token = token_offset(arguments.source, guide_inputs, ivec2(pixel.x / 2, pixel.y / 2));
    vec4 result = vec4(0.0f);
    for (int channel = 0; channel < 4; ++channel) {
        const int row = 8 * (channel / 2) + 4 * (pixel.y % 2) + 2 * (pixel.x % 2) + channel % 2;
        float sum = uintBitsToFloat(load_word(arguments.weights, 2 * guide_outputs * guide_inputs + 4 * row));
        // The original's first mma takes the lower four of every eight inputs, and its second the upper four.
        for (int first = 0; first < 8; first += 4) {
            Block a;
            Block b;
            UNROLL
            for (int part = 0; part < 4; ++part) {
                const vec4 values = decode_e4m3(load_word(arguments.source.values, token + 8 * part + first));
                const vec4 weights = guide_weights(arguments, guide_inputs * row + 8 * part + first);
                UNROLL
                for (int k = 0; k < 4; ++k) {
                    a.values[4 * part + k] = values[k];
                    b.values[4 * part + k] = weights[k];
                }
            }
            sum = mma_f32(a, b, sum);
        }
        result[channel] = sigmoid(sum);
    }
    return result;
}
