// A Swin stage of any shape.
//
// A workgroup is one window, with as many threads as channels. Its 16 tokens are the rows of one shared table, and each
// step below computes some columns from others. A thread stays with one token, and takes every `stride`th column.
// Nothing depends on the size of a subgroup.
#include "../arithmetic/special.h"
#include "../arithmetic/tensor_core.h"
#include "swin_layout.h"

const int stride = channels / window_tokens;

// The table's columns. Wide things pass through `work` a part at a time, which keeps the table below 32 KB.
const int residual = 0;
const int normalised = residual + channels;
const int work = normalised + channels;
const int queries = work;
const int keys = queries + head_channels;
const int values = keys + head_channels;
const int scores = values + head_channels;
const int powers = scores + window_tokens;

// The odd width spreads the rows over the memory banks.
SHARED float table[window_tokens][powers + window_tokens + 1];

struct Thread {
    Address weights;
    ivec2 corner;  // the place of the window's first token
    int token;
    int first;  // of its columns
};

DEVICE ivec2 place_of(Thread self, int token) {
    return ivec2(self.corner.x + token % window_side, self.corner.y + token / window_side);
}

DEVICE float half_weight(Thread self, int offset, int index) {
    const vec2 pair = unpackHalf2x16(load_word(self.weights, offset + 4 * (index / 2)));
    return index % 2 == 0 ? pair.x : pair.y;
}

DEVICE Block block_of(int token, int column) {
    Block block;
    UNROLL
    for (int k = 0; k < 16; ++k) {
        block.values[k] = table[token][column + k];
    }
    return block;
}

DEVICE void load_bias(Thread self, int target, int outputs, int bias) {
    for (int column = self.first; column < outputs; column += stride) {
        table[self.token][target + column] = half_weight(self, bias, column);
    }
}

// Adds the product of some columns and an e4m3 matrix, whose rows are `pitch` bytes apart, to the columns at `target`.
DEVICE void multiply_e4m3(Thread self, int target, int outputs, int source, int inputs, int matrix, int pitch) {
    barrier();
    ROLLED
    for (int start = 0; start < inputs; start += 32) {
        BlockPair a;
        UNROLL
        for (int k = 0; k < 16; ++k) {
            a.first.values[k] = table[self.token][source + start + k / 2 * 4 + k % 2];
            a.second.values[k] = table[self.token][source + start + k / 2 * 4 + k % 2 + 2];
        }
        for (int column = self.first; column < outputs; column += stride) {
            const Words row = load_words(self.weights, matrix + column * pitch + start);
            BlockPair b;
            UNROLL
            for (int word = 0; word < 8; ++word) {
                const vec4 weights = decode_e4m3(row.values[word]);
                b.first.values[2 * word] = weights.x;
                b.first.values[2 * word + 1] = weights.y;
                b.second.values[2 * word] = weights.z;
                b.second.values[2 * word + 1] = weights.w;
            }
            table[self.token][target + column] = mma_e4m3(a, b, table[self.token][target + column]);
        }
    }
    barrier();
}

DEVICE void embed(Thread self, SwinArguments arguments) {
    load_bias(self, residual, channels, embedding_bias);
    ROLLED
    for (int start = 0; start < gathered_channels; start += 32) {
        for (int word = self.first; word < 8; word += stride) {
            const vec4 gathered = decode_e4m3(gather(arguments, place_of(self, self.token), start + 4 * word));
            UNROLL
            for (int k = 0; k < 4; ++k) {
                table[self.token][work + 4 * word + k] = gathered[k];
            }
        }
        multiply_e4m3(self, residual, channels, work, 32, embedding + start, gathered_channels);
    }
}

// Four lanes of the original share a row, so its squares are summed in four parts. The square of an f16 is exact.
DEVICE void normalise(Thread self, int gain) {
    for (int part = self.first; part < 4; part += stride) {
        precise float squares = 0.0f;
        ROLLED
        for (int k = 0; k < channels / 4; ++k) {
            const float value = table[self.token][residual + k / 8 * 32 + 8 * part + k % 8];
            squares += value * value;
        }
        table[self.token][scores + part] = squares;
    }
    barrier();
    precise float total = (table[self.token][scores] + table[self.token][scores + 1]) +
                          (table[self.token][scores + 2] + table[self.token][scores + 3]);
    precise float scale = to_half(approximate_inverse_root(total * (1.0f / channels) + 1.0f / 16));
    for (int column = self.first; column < channels; column += stride) {
        precise float scaled = to_half(table[self.token][residual + column] * scale) * half_weight(self, gain, column);
        table[self.token][normalised + column] = to_e4m3(to_half(scaled));
    }
}

// Leaves the softmax's numerators in `powers`. Tokens that overhang the grid get none of the attention.
DEVICE void score(Thread self, int head, ivec2 grid_size) {
    for (int other = self.first; other < window_tokens; other += stride) {
        float sum = half_weight(self, position_bias, (head * window_tokens + self.token) * window_tokens + other);
        ROLLED
        for (int start = 0; start < head_channels; start += 16) {
            sum = mma_f32(block_of(self.token, queries + start), block_of(other, keys + start), sum);
        }
        table[self.token][scores + other] = inside(place_of(self, other), grid_size) ? sum : -30000.0f;
    }
    barrier();
    float highest = table[self.token][scores];
    ROLLED
    for (int other = 1; other < window_tokens; ++other) {
        highest = max(highest, table[self.token][scores + other]);
    }
    for (int other = self.first; other < window_tokens; other += stride) {
        precise float power = approximate_exp2(table[self.token][scores + other] - highest);
        table[self.token][powers + other] = power;
    }
    barrier();
}

DEVICE Block shares_of(Block numerators) {
    vec4 parts = vec4(0.0f);
    UNROLL
    for (int part = 0; part < 4; ++part) {
        parts[part] = (numerators.values[2 * part] + numerators.values[2 * part + 1]) +
                      (numerators.values[2 * part + 8] + numerators.values[2 * part + 9]);
    }
    const float scale = approximate_reciprocal((parts.x + parts.y) + (parts.z + parts.w));
    Block shares;
    UNROLL
    for (int other = 0; other < window_tokens; ++other) {
        shares.values[other] = to_half(numerators.values[other] * scale);
    }
    return shares;
}

// Replaces the queries with each token's mix of the values.
DEVICE void attend(Thread self) {
    const Block shares = shares_of(block_of(self.token, powers));
    for (int column = self.first; column < head_channels; column += stride) {
        Block channel;
        UNROLL
        for (int other = 0; other < window_tokens; ++other) {
            channel.values[other] = table[other][values + column];
        }
        table[self.token][queries + column] = mma_f16(shares, channel, 0.0f);
    }
    barrier();
}

DEVICE void project(Thread self, int head) {
    ROLLED
    for (int start = 0; start < head_channels; start += 16) {
        const Block a = block_of(self.token, queries + start);
        for (int column = self.first; column < channels; column += stride) {
            const int input_channel = head * head_channels + start;
            const Words row = load_words(self.weights, projection + 2 * (column * channels + input_channel));
            Block b;
            UNROLL
            for (int word = 0; word < 8; ++word) {
                const vec2 weights = unpackHalf2x16(row.values[word]);
                b.values[2 * word] = weights.x;
                b.values[2 * word + 1] = weights.y;
            }
            table[self.token][residual + column] = mma_f16(a, b, table[self.token][residual + column]);
        }
    }
    barrier();
}

DEVICE void add_attention(Thread self, ivec2 grid_size) {
    normalise(self, attention_gain);
    ROLLED
    for (int head = 0; head < channels / head_channels; ++head) {
        for (int column = self.first; column < 3 * head_channels; column += stride) {
            table[self.token][queries + column] = 0.0f;
        }
        ROLLED
        for (int matrix = 0; matrix < 3; ++matrix) {
            multiply_e4m3(self, queries + matrix * head_channels, head_channels, normalised, channels,
                          query_key_value + (matrix * channels + head * head_channels) * channels, channels);
        }
        score(self, head, grid_size);
        attend(self);
        project(self, head);
    }
}

DEVICE void add_perceptron(Thread self) {
    const int width = 64;
    normalise(self, perceptron_gain);
    ROLLED
    for (int start = 0; start < hidden_channels; start += width) {
        load_bias(self, work, width, expansion_bias + 2 * start);
        multiply_e4m3(self, work, width, normalised, channels, expansion + start * channels, channels);
        for (int column = self.first; column < width; column += stride) {
            const float hidden = table[self.token][work + column];
            precise float activated = hidden * sigmoid(hidden);
            table[self.token][work + column] = to_e4m3(activated);
        }
        multiply_e4m3(self, residual, channels, work, width, contraction + start, hidden_channels);
    }
}

DEVICE void swin_window(SwinArguments arguments, ivec2 window, int thread) {
    const ivec2 corner = ivec2(window.x * window_side - arguments.shift.x, window.y * window_side - arguments.shift.y);
    const Thread self = {arguments.weights, corner, thread % window_tokens, thread / window_tokens};
    embed(self, arguments);
    add_attention(self, arguments.result.size);
    add_perceptron(self);

    const ivec2 place = place_of(self, self.token);
    if (inside(place, arguments.result.size)) {
        for (int column = 4 * self.first; column < channels; column += 4 * stride) {
            const vec4 four = vec4(table[self.token][residual + column], table[self.token][residual + column + 1],
                                   table[self.token][residual + column + 2], table[self.token][residual + column + 3]);
            store_word(arguments.result.values, token_offset(arguments.result, channels, place) + column,
                       encode_e4m3(four));
        }
    }
}
