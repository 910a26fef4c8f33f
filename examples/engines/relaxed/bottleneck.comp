// The bottleneck as a port would ship it: f16 cooperative matrices with f32 sums, and the GPU's own exp2 and division.
//
// Subgroups take whole output tiles in turn, so the lane layout is the driver's and owes nothing to mma.sync's.
// Activations stay f16 where the original rounds them to e4m3. After an edit, run compile.cmake.
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#include "bindings.glsl"

// NVIDIA and AMD multiply 16x16x16. Recent lavapipe has 8x8x8.
layout(constant_id = 0) const int side = 16;

#define Left coopmat<float16_t, gl_ScopeSubgroup, side, side, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, side, side, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, side, side, gl_MatrixUseAccumulator>
#define Halves coopmat<float16_t, gl_ScopeSubgroup, side, side, gl_MatrixUseAccumulator>
const int by_rows = gl_CooperativeMatrixLayoutRowMajor;
const int by_columns = gl_CooperativeMatrixLayoutColumnMajor;

// Two tables with a row for each token, and their columns.
const int all_scores = channels / head_channels * window_tokens;
const int residual = 0;
const int scores = residual + channels;
const int float_pitch = scores + all_scores + 4;
shared float floats[window_tokens * float_pitch];

const int inputs = 0;
const int queries = inputs + channels;
const int keys = queries + channels;
const int values = keys + channels;
const int shares = values + channels;
const int hidden = queries;
const int half_pitch = shares + all_scores + 8;
shared float16_t halves[window_tokens * half_pitch];

// Outside of the products, eight threads share each token.
int token;
int part;

#define FOR_EACH_TILE(columns) \
    for (int tile = int(gl_SubgroupID); tile < window_tokens / side * (columns) / side; tile += int(gl_NumSubgroups))

int row_of(int tile) {
    return tile % (window_tokens / side) * side;
}

int column_of(int tile) {
    return tile / (window_tokens / side) * side;
}

Left left_at(int row, int column) {
    Left left;
    coopMatLoad(left, halves, row * half_pitch + column, half_pitch, by_rows);
    return left;
}

Sums add_product(Sums sums, int tile, int source, int depth, int matrix) {
    for (int k = 0; k < depth; k += side) {
        Right right;
        coopMatLoad(right, weights, matrix + column_of(tile) * depth + k, depth, by_columns);
        sums = coopMatMulAdd(left_at(row_of(tile), source + k), right, sums);
    }
    return sums;
}

void store_halves(Sums sums, int tile, int target) {
    coopMatStore(Halves(sums), halves, row_of(tile) * half_pitch + target + column_of(tile), half_pitch, by_rows);
}

void multiply(int target, int outputs, int matrix) {
    barrier();
    FOR_EACH_TILE(outputs) {
        store_halves(add_product(Sums(0), tile, inputs, channels, matrix), tile, target);
    }
    barrier();
}

void add_to_residual(int source, int depth, int matrix) {
    barrier();
    FOR_EACH_TILE(channels) {
        const int first = row_of(tile) * float_pitch + residual + column_of(tile);
        Sums sums;
        coopMatLoad(sums, floats, first, float_pitch, by_rows);
        coopMatStore(add_product(sums, tile, source, depth, matrix), floats, first, float_pitch, by_rows);
    }
    barrier();
}

void normalise(int gain) {
    float squares = 0;
    for (int column = 0; column < channels; ++column) {
        const float value = floats[token * float_pitch + residual + column];
        squares += value * value;
    }
    const float scale = inversesqrt(squares / channels + 1.0 / 16);
    for (int column = part; column < channels; column += 8) {
        const float value = floats[token * float_pitch + residual + column] * scale;
        halves[token * half_pitch + inputs + column] = float16_t(value) * weights[gain + column];
    }
}

ivec2 place_of(int index) {
    return ivec2(gl_WorkGroupID) * window_side - arguments.shift + ivec2(index % window_side, index / window_side);
}

void score() {
    FOR_EACH_TILE(all_scores) {
        const int head = column_of(tile) / window_tokens;
        const int other = column_of(tile) % window_tokens;
        Sums sums = Sums(0);
        for (int k = head * head_channels; k < (head + 1) * head_channels; k += side) {
            Right right;
            coopMatLoad(right, halves, other * half_pitch + keys + k, half_pitch, by_columns);
            sums = coopMatMulAdd(left_at(row_of(tile), queries + k), right, sums);
        }
        coopMatStore(sums, floats, row_of(tile) * float_pitch + scores + column_of(tile), float_pitch, by_rows);
    }
    barrier();
}

void softmax(int head) {
    float row[window_tokens];
    float highest = -30000;
    for (int other = 0; other < window_tokens; ++other) {
        const float bias = weights[position_bias + (head * window_tokens + token) * window_tokens + other];
        const float sum = floats[token * float_pitch + scores + head * window_tokens + other] + bias;
        row[other] = inside(place_of(other), arguments.result.size) ? sum : -30000;
        highest = max(highest, row[other]);
    }
    float total = 0;
    for (int other = 0; other < window_tokens; ++other) {
        row[other] = exp2(row[other] - highest);
        total += row[other];
    }
    for (int other = 0; other < window_tokens; ++other) {
        halves[token * half_pitch + shares + head * window_tokens + other] = float16_t(row[other] / total);
    }
}

void attend() {
    barrier();
    FOR_EACH_TILE(channels) {
        const int head = column_of(tile) / head_channels;
        Sums sums = Sums(0);
        for (int other = 0; other < window_tokens; other += side) {
            Right right;
            coopMatLoad(right, halves, other * half_pitch + values + column_of(tile), half_pitch, by_rows);
            sums = coopMatMulAdd(left_at(row_of(tile), shares + head * window_tokens + other), right, sums);
        }
        store_halves(sums, tile, inputs);
    }
}

void main() {
    token = int(gl_LocalInvocationIndex) / 8;
    part = int(gl_LocalInvocationIndex) % 8;
    for (int column = 4 * part; column < channels; column += 32) {
        const vec4 gathered = decode_e4m3(gather(arguments, place_of(token), column));
        for (int k = 0; k < 4; ++k) {
            halves[token * half_pitch + inputs + column + k] = float16_t(gathered[k]);
            floats[token * float_pitch + residual + column + k] = weights[embedding_bias + column + k];
        }
    }
    add_to_residual(inputs, gathered_channels, embedding);

    normalise(attention_gain);
    multiply(queries, 3 * channels, query_key_value);
    score();
    if (part < channels / head_channels) {
        softmax(part);
    }
    attend();
    add_to_residual(inputs, channels, projection);

    normalise(perceptron_gain);
    multiply(hidden, hidden_channels, expansion);
    for (int column = part; column < hidden_channels; column += 8) {
        const float value = halves[token * half_pitch + hidden + column] + weights[expansion_bias + column];
        halves[token * half_pitch + hidden + column] = float16_t(value / (1 + exp2(-value)));
    }
    add_to_residual(hidden, hidden_channels, contraction);

    if (inside(place_of(token), arguments.result.size)) {
        for (int column = 4 * part; column < channels; column += 32) {
            const int first = token * float_pitch + residual + column;
            const vec4 four = vec4(floats[first], floats[first + 1], floats[first + 2], floats[first + 3]);
            store_word(arguments.result.values, token_offset(arguments.result, channels, place_of(token)) + column,
                       encode_e4m3(four));
        }
    }
}
