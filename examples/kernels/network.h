// The network's plan: what its channels mean, the shape of each stage and the layout of its weights.
#pragma once

#include "examples/kernels/arguments.h"

namespace example {

// What the network is told about each input pixel. At every level, channel c carries mostly feature c % feature_count.
enum Feature {
    feature_luma,
    feature_contrast,
    feature_edge_cosine,  // the gradient's direction as a double angle, scaled by how clear it is
    feature_edge_sine,
    feature_mismatch,      // how far the reprojected history is from this frame, against the local contrast
    feature_disocclusion,  // how differently whatever was here a frame ago moved
    feature_shear,         // the same for the surroundings, where a passing object may have left a trail
    feature_confidence,    // how many samples the history holds
    feature_count
};

// What the network answers for each input pixel, each from 0 to 1. Two images hold two channels each.
enum GuideChannel {
    guide_rejection,    // the share of the history's weight to drop
    guide_slack,        // how far the history may lie outside the colours of this frame's neighbourhood
    guide_edge_cosine,  // the shape of the reconstruction filter; round at one half
    guide_edge_sine,
    guide_count
};

constexpr int window_side = 4;
constexpr int window_tokens = window_side * window_side;
constexpr int head_channels = 32;

// What a stage makes each of its tokens from.
enum class Source {
    children,  // the 2x2 tokens or pixels below it
    itself,
    parent_and_skip,  // the token above it, then the encoder's token at its own place
};

template <Source StageSource, int InputChannels, int Channels, int Warps, int Layers>
struct StageShape {
    static constexpr Source source = StageSource;
    static constexpr int input_channels = InputChannels;
    static constexpr int channels = Channels;
    static constexpr int warps = Warps;
    static constexpr int layers = Layers;
    static constexpr int gathered_channels = source == Source::children ? 4 * InputChannels
                                             : source == Source::itself ? InputChannels
                                                                        : InputChannels + Channels;
};

using Encoder0 = StageShape<Source::children, feature_count, 32, 1, 1>;
using Encoder1 = StageShape<Source::children, 32, 64, 2, 1>;
using Encoder2 = StageShape<Source::children, 64, 128, 4, 1>;
using Bottleneck = StageShape<Source::itself, 128, 128, 4, 1>;
using LargeBottleneck = StageShape<Source::itself, 128, 128, 1, 4>;
using Decoder1 = StageShape<Source::parent_and_skip, 128, 64, 2, 1>;
using Decoder0 = StageShape<Source::parent_and_skip, 64, 32, 1, 1>;

// Matrices are [output][input].
template <int Channels>
struct alignas(16) LayerWeights {
    static constexpr int hidden = 2 * Channels;

    Half attention_gain[Channels];
    E4m3 query[Channels][Channels];
    E4m3 key[Channels][Channels];
    E4m3 value[Channels][Channels];
    Half position_bias[Channels / head_channels][window_tokens][window_tokens];
    Half projection[Channels][Channels];
    Half perceptron_gain[Channels];
    E4m3 expansion[hidden][Channels];
    Half expansion_bias[hidden];
    E4m3 contraction[Channels][hidden];
};

template <class Shape>
struct alignas(16) StageWeights {
    E4m3 embedding[Shape::channels][Shape::gathered_channels];
    Half embedding_bias[Shape::channels];
    LayerWeights<Shape::channels> layers[Shape::layers];
};

// Output 8 * (channel / 2) + 2 * pixel + channel % 2, so that one lane of an mma receives all of one pixel's guide.
struct alignas(16) GuideWeights {
    Half matrix[4 * guide_count][Decoder0::channels];
    float bias[4 * guide_count];
};

}  // namespace example
