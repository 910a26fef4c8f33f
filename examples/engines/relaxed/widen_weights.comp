// Runs once, and turns the bottleneck's e4m3 weights into the f16 that cooperative matrices load.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "bindings.glsl"

void widen(int offset, int count) {
    for (int index = int(gl_GlobalInvocationID.x); index < count; index += int(gl_NumWorkGroups.x * 128)) {
        const vec4 four = decode_e4m3(load_word(arguments.weights, offset + index / 4 * 4));
        weights[offset + index] = float16_t(four[index % 4]);
    }
}

void copy(int offset, int count) {
    for (int index = int(gl_GlobalInvocationID.x); index < count; index += int(gl_NumWorkGroups.x * 128)) {
        const vec2 two = unpackHalf2x16(load_word(arguments.weights, offset + index / 2 * 4));
        weights[offset + index] = float16_t(two[index % 2]);
    }
}

void main() {
    widen(embedding, channels * gathered_channels);
    copy(embedding_bias, channels);
    copy(attention_gain, channels);
    widen(query_key_value, 3 * channels * channels);
    copy(position_bias, channels / head_channels * window_tokens * window_tokens);
    copy(projection, channels * channels);
    copy(perceptron_gain, channels);
    widen(expansion, hidden_channels * channels);
    copy(expansion_bias, hidden_channels);
    widen(contraction, channels * hidden_channels);
}
