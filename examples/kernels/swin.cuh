// One Swin stage, for any shape: an embedding, then layers of window attention and a perceptron.
//
// A block is one window. Its 16 tokens are the rows of every matrix, and each warp owns the channels of some heads.
// In an e4m3 product a lane holds eight neighbouring bytes of a row of both operands. That reorders the inner index in
// the same way on both sides, so tensors and weights are plain row-major arrays, read with one load each.
#pragma once

#include "examples/kernels/instructions.cuh"
#include "examples/kernels/network.h"

namespace example {

constexpr int tiles_per_head = head_channels / 8;

template <class Value, class Element>
__device__ Value load_as(const Element* address) {
    return *reinterpret_cast<const Value*>(address);
}

template <class Value, class Element>
__device__ void store_as(Element* address, Value value) {
    *reinterpret_cast<Value*>(address) = value;
}

// A lane holds parts of this row and of the one eight below; four lanes share each row.
__device__ inline int lane_row() {
    return threadIdx.x / 4;
}

__device__ inline int lane_part() {
    return threadIdx.x % 4;
}

__device__ inline float sum_over_row(float value) {
    value += __shfl_xor_sync(~0u, value, 1);
    return value + __shfl_xor_sync(~0u, value, 2);
}

__device__ inline float maximum_over_row(float value) {
    value = fmaxf(value, __shfl_xor_sync(~0u, value, 1));
    return fmaxf(value, __shfl_xor_sync(~0u, value, 2));
}

// The logistic function in base two.
__device__ inline float sigmoid(float x) {
    return approximate_reciprocal(1.0f + approximate_exp2(-x));
}

__device__ inline RowFragment rows_from(uint2 upper, uint2 lower) {
    return {upper.x, lower.x, upper.y, lower.y};
}

__device__ inline RowFragment rows_from(HalfTile left, HalfTile right) {
    return {left.upper, left.lower, right.upper, right.lower};
}

// The token of a tensor that is nearest to a place.
template <int Channels>
__device__ E4m3* token_at(Tensor tensor, int x, int y) {
    x = min(max(x, 0), tensor.size.width - 1);
    y = min(max(y, 0), tensor.size.height - 1);
    return tensor.values + (y * tensor.size.width + x) * Channels;
}

// Adds rows * transpose(matrix) to `sums`, for as many of the matrix's outputs as they hold.
template <int Tiles, int Inputs>
__device__ void multiply_add(HalfTile (&sums)[Tiles], const RowFragment (&rows)[Inputs / 32],
                             const E4m3 (*matrix)[Inputs]) {
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
#pragma unroll
        for (int step = 0; step < Inputs / 32; ++step) {
            mma_e4m3(sums[tile], rows[step],
                     load_as<uint2>(&matrix[8 * tile + lane_row()][32 * step + 8 * lane_part()]));
        }
    }
}

template <int Tiles>
__device__ void load_bias(HalfTile (&sums)[Tiles], const Half* bias) {
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
        sums[tile].upper = sums[tile].lower = load_as<HalfPair>(&bias[8 * tile + 2 * lane_part()]);
    }
}

template <class Shape>
class SwinWindow {
public:
    static constexpr int channels = Shape::channels;
    using Layer = LayerWeights<channels>;

    // What the warps pass to one another. The padding spreads the rows over the memory banks.
    struct alignas(16) Exchange {
        Half halves[window_tokens][channels + 8];
        E4m3 hidden[window_tokens][Layer::hidden + 16];
    };

    __device__ SwinWindow(const SwinArguments& arguments, Exchange& exchange)
        : arguments_(arguments), exchange_(exchange), first_channel_(threadIdx.z * own_channels) {}

    __device__ void run() {
        const auto& weights = *static_cast<const StageWeights<Shape>*>(arguments_.weights);
        embed(weights);
#pragma unroll
        for (const Layer& layer : weights.layers) {
            add_attention(layer);
            add_perceptron(layer);
        }
        store();
    }

private:
    static constexpr int own_channels = channels / Shape::warps;
    static constexpr int own_tiles = own_channels / 8;
    using Rows = RowFragment[channels / 32];

    __device__ int2 place_of(int token) const {
        return make_int2(blockIdx.x * window_side + token % window_side - arguments_.shift_x,
                         blockIdx.y * window_side + token / window_side - arguments_.shift_y);
    }

    // Windows at the border overhang the grid. Their outside tokens are neither attended to nor stored.
    __device__ bool exists(int token) const {
        const int2 place = place_of(token);
        return unsigned(place.x) < unsigned(arguments_.output.size.width) &&
               unsigned(place.y) < unsigned(arguments_.output.size.height);
    }

    // This lane's eight of the 32 gathered channels from `first` on.
    __device__ uint2 gather(int token, int first) const {
        constexpr int inputs = Shape::input_channels;
        const int2 place = place_of(token);
        const int own = 8 * lane_part();
        if constexpr (Shape::source == Source::children) {
            const int child = inputs < 32 ? own / inputs : first / inputs;
            const E4m3* values = token_at<inputs>(arguments_.input, 2 * place.x + child % 2, 2 * place.y + child / 2);
            return load_as<uint2>(values + first % inputs + own % inputs);
        } else if constexpr (Shape::source == Source::itself) {
            return load_as<uint2>(token_at<inputs>(arguments_.input, place.x, place.y) + first + own);
        } else {
            const E4m3* values = first < inputs
                                     ? token_at<inputs>(arguments_.input, place.x >> 1, place.y >> 1) + first
                                     : token_at<channels>(arguments_.skip, place.x, place.y) + first - inputs;
            return load_as<uint2>(values + own);
        }
    }

    __device__ void embed(const StageWeights<Shape>& weights) {
        RowFragment rows[Shape::gathered_channels / 32];
#pragma unroll
        for (int step = 0; step < Shape::gathered_channels / 32; ++step) {
            rows[step] = rows_from(gather(lane_row(), 32 * step), gather(lane_row() + 8, 32 * step));
        }
        load_bias(residual_, weights.embedding_bias + first_channel_);
        multiply_add(residual_, rows, weights.embedding + first_channel_);
    }

    // Shows every warp this warp's channels. The first barrier waits for the readers of what was there before.
    __device__ void publish(const HalfTile (&tiles)[own_tiles]) {
        __syncthreads();
#pragma unroll
        for (int tile = 0; tile < own_tiles; ++tile) {
            const int column = first_channel_ + 8 * tile + 2 * lane_part();
            store_as(&exchange_.halves[lane_row()][column], tiles[tile].upper);
            store_as(&exchange_.halves[lane_row() + 8][column], tiles[tile].lower);
        }
        __syncthreads();
    }

    // This lane's part of a published row, divided by the row's root mean square.
    __device__ void normalise_row(int row, const Half* gain, uint2 (&result)[channels / 32]) const {
        HalfPair pairs[channels / 32][4];
        float squares = 0.0f;
#pragma unroll
        for (int step = 0; step < channels / 32; ++step) {
            const auto loaded = load_as<uint4>(&exchange_.halves[row][32 * step + 8 * lane_part()]);
            pairs[step][0] = loaded.x;
            pairs[step][1] = loaded.y;
            pairs[step][2] = loaded.z;
            pairs[step][3] = loaded.w;
#pragma unroll
            for (HalfPair pair : pairs[step]) {
                const Pair values = to_floats(pair);
                squares = fmaf(values.y, values.y, fmaf(values.x, values.x, squares));
            }
        }
        // The floor keeps a featureless token from being amplified into noise.
        const float scale = approximate_inverse_root(fmaf(sum_over_row(squares), 1.0f / channels, 1.0f / 16));
        const HalfPair scales = to_halves(scale, scale);
        const auto quantise = [scales](HalfPair values, HalfPair gains) {
            return to_e4m3(multiply_halves(multiply_halves(values, scales), gains));
        };
#pragma unroll
        for (int step = 0; step < channels / 32; ++step) {
            const auto gains = load_as<uint4>(&gain[32 * step + 8 * lane_part()]);
            result[step] = make_uint2(join(quantise(pairs[step][0], gains.x), quantise(pairs[step][1], gains.y)),
                                      join(quantise(pairs[step][2], gains.z), quantise(pairs[step][3], gains.w)));
        }
    }

    __device__ void normalise(const Half* gain, Rows& rows) {
        publish(residual_);
        uint2 upper[channels / 32];
        uint2 lower[channels / 32];
        normalise_row(lane_row(), gain, upper);
        normalise_row(lane_row() + 8, gain, lower);
#pragma unroll
        for (int step = 0; step < channels / 32; ++step) {
            rows[step] = rows_from(upper[step], lower[step]);
        }
    }

    // Takes this lane's scores of one row against tokens 0 to 7 and 8 to 15, in base two.
    __device__ void softmax(Pair left, Pair right, HalfPair& left_shares, HalfPair& right_shares) const {
        float scores[4] = {left.x, left.y, right.x, right.y};
#pragma unroll
        for (int index = 0; index < 4; ++index) {
            scores[index] = exists(index / 2 * 8 + 2 * lane_part() + index % 2) ? scores[index] : -30000.0f;
        }
        const float highest = maximum_over_row(fmaxf(fmaxf(scores[0], scores[1]), fmaxf(scores[2], scores[3])));
#pragma unroll
        for (float& score : scores) {
            score = approximate_exp2(score - highest);
        }
        const float scale = approximate_reciprocal(sum_over_row((scores[0] + scores[1]) + (scores[2] + scores[3])));
        left_shares = to_halves(scores[0] * scale, scores[1] * scale);
        right_shares = to_halves(scores[2] * scale, scores[3] * scale);
    }

    __device__ void attend(const Layer& layer, const Rows& rows, int first, HalfTile* attended) const {
        HalfTile queries[tiles_per_head] = {};
        HalfTile keys[tiles_per_head] = {};
        HalfTile values[tiles_per_head] = {};
        multiply_add(queries, rows, layer.query + first);
        multiply_add(keys, rows, layer.key + first);
        multiply_add(values, rows, layer.value + first);

        const auto& bias = layer.position_bias[first / head_channels];
        FloatTile scores[2];
#pragma unroll
        for (int side = 0; side < 2; ++side) {
            scores[side].upper = to_floats(load_as<HalfPair>(&bias[lane_row()][8 * side + 2 * lane_part()]));
            scores[side].lower = to_floats(load_as<HalfPair>(&bias[lane_row() + 8][8 * side + 2 * lane_part()]));
        }
#pragma unroll
        for (int tile = 0; tile < tiles_per_head; tile += 2) {
            const RowFragment query = rows_from(queries[tile], queries[tile + 1]);
            mma_f16(scores[0], query, make_uint2(keys[tile].upper, keys[tile + 1].upper));
            mma_f16(scores[1], query, make_uint2(keys[tile].lower, keys[tile + 1].lower));
        }

        RowFragment shares;
        softmax(scores[0].upper, scores[1].upper, shares.upper_first, shares.upper_second);
        softmax(scores[0].lower, scores[1].lower, shares.lower_first, shares.lower_second);
#pragma unroll
        for (int tile = 0; tile < tiles_per_head; ++tile) {
            const HalfPair upper = transpose_8x8(values[tile].upper);
            const HalfPair lower = transpose_8x8(values[tile].lower);
            mma_f16(attended[tile], shares, make_uint2(upper, lower));
        }
    }

    __device__ void add_attention(const Layer& layer) {
        Rows rows;
        normalise(layer.attention_gain, rows);
        HalfTile attended[own_tiles] = {};
#pragma unroll
        for (int head = 0; head < own_channels / head_channels; ++head) {
            attend(layer, rows, first_channel_ + head * head_channels, attended + head * tiles_per_head);
        }
        publish(attended);
#pragma unroll
        for (int step = 0; step < channels / 16; ++step) {
            const RowFragment heads =
                load_matrix(&exchange_.halves[threadIdx.x % 16][16 * step + threadIdx.x / 16 * 8]);
#pragma unroll
            for (int tile = 0; tile < own_tiles; ++tile) {
                const Half* row =
                    &layer.projection[first_channel_ + 8 * tile + lane_row()][16 * step + 2 * lane_part()];
                mma_f16(residual_[tile], heads, make_uint2(load_as<HalfPair>(row), load_as<HalfPair>(row + 8)));
            }
        }
    }

    static __device__ E4m3Pair activate(HalfPair pair) {
        const Pair values = to_floats(pair);
        return to_e4m3(values.x * sigmoid(values.x), values.y * sigmoid(values.y));
    }

    __device__ void add_perceptron(const Layer& layer) {
        constexpr int expansion = Layer::hidden / channels;
        const int first_hidden = expansion * first_channel_;
        Rows rows;
        normalise(layer.perceptron_gain, rows);
        HalfTile hidden[expansion * own_tiles];
        load_bias(hidden, layer.expansion_bias + first_hidden);
        multiply_add(hidden, rows, layer.expansion + first_hidden);
#pragma unroll
        for (int tile = 0; tile < expansion * own_tiles; ++tile) {
            const int column = first_hidden + 8 * tile + 2 * lane_part();
            store_as(&exchange_.hidden[lane_row()][column], activate(hidden[tile].upper));
            store_as(&exchange_.hidden[lane_row() + 8][column], activate(hidden[tile].lower));
        }
        __syncthreads();

        RowFragment activated[Layer::hidden / 32];
#pragma unroll
        for (int step = 0; step < Layer::hidden / 32; ++step) {
            const int column = 32 * step + 8 * lane_part();
            activated[step] = rows_from(load_as<uint2>(&exchange_.hidden[lane_row()][column]),
                                        load_as<uint2>(&exchange_.hidden[lane_row() + 8][column]));
        }
        multiply_add(residual_, activated, layer.contraction + first_channel_);
    }

    __device__ void store() const {
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            const int token = lane_row() + 8 * half;
            if (exists(token)) {
                const int2 place = place_of(token);
                E4m3* values = token_at<channels>(arguments_.output, place.x, place.y) + first_channel_;
#pragma unroll
                for (int tile = 0; tile < own_tiles; ++tile) {
                    const HalfPair pair = half == 0 ? residual_[tile].upper : residual_[tile].lower;
                    store_as(values + 8 * tile + 2 * lane_part(), to_e4m3(pair));
                }
            }
        }
    }

    const SwinArguments& arguments_;
    Exchange& exchange_;
    const int first_channel_;
    HalfTile residual_[own_tiles];
};

// The body of a kernel whose blocks are 32 x 1 x Shape::warps.
template <class Shape>
__device__ void swin_stage(const SwinArguments& arguments) {
    __shared__ typename SwinWindow<Shape>::Exchange exchange;
    SwinWindow<Shape>(arguments, exchange).run();
}

}  // namespace example
