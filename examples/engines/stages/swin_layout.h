// Where a Swin stage finds its inputs and weights. The including file defines SOURCE, INPUT_CHANNELS and CHANNELS.
#include "common.h"

// The values of SOURCE.
#define CHILDREN 1
#define ITSELF 2
#define PARENT_AND_SKIP 3

struct SwinArguments {
    Address weights;
    Tensor source;
    Tensor skip;
    Tensor result;
    ivec2 shift;
};

const int channels = CHANNELS;
const int input_channels = INPUT_CHANNELS;
const int head_channels = 32;
const int hidden_channels = 2 * channels;
const int gathered_channels = SOURCE == CHILDREN ? 4 * input_channels
                              : SOURCE == ITSELF ? input_channels
                                                 : input_channels + channels;

// Byte offsets of the weights, as in StageWeights of examples/kernels/network.h.
const int embedding = 0;
const int embedding_bias = embedding + channels * gathered_channels;
const int attention_gain = embedding_bias + 2 * channels;
const int query_key_value = attention_gain + 2 * channels;
const int position_bias = query_key_value + 3 * channels * channels;
const int projection = position_bias + 2 * (channels / head_channels) * window_tokens * window_tokens;
const int perceptron_gain = projection + 2 * channels * channels;
const int expansion = perceptron_gain + 2 * channels;
const int expansion_bias = expansion + hidden_channels * channels;
const int contraction = expansion_bias + 2 * hidden_channels;

// Four of the bytes that a token is made from.
DEVICE uint gather(SwinArguments arguments, ivec2 place, int channel) {
#if SOURCE == CHILDREN
    const int child = channel / input_channels;
    place = ivec2(2 * place.x + child % 2, 2 * place.y + child / 2);
#elif SOURCE == PARENT_AND_SKIP
    if (channel >= input_channels) {
        const int skipped = token_offset(arguments.skip, channels, place);
        return load_word(arguments.skip.values, skipped + channel - input_channels);
    }
    place = ivec2(place.x >> 1, place.y >> 1);
#endif
    const int token = token_offset(arguments.source, input_channels, place);
    return load_word(arguments.source.values, token + channel % input_channels);
}
