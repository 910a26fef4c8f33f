// The argument struct of each kernel, shared by the host and the device. None has padding, so no byte is undefined.
#pragma once

#include <cstdint>

namespace example {

#ifdef __CUDACC__
template <class T>
using DevicePointer = T*;
#else
template <class T>
using DevicePointer = std::uint64_t;
#endif

using Texture = std::uint64_t;
using Surface = std::uint64_t;
using Half = std::uint16_t;
using E4m3 = std::uint8_t;

struct Size {
    int width;
    int height;
};

struct Pair {
    float x;
    float y;
};

// A grid of tokens in the arena: row by row, with each token's channels together.
struct Tensor {
    DevicePointer<E4m3> values;
    Size size;
};

// The per-pixel kernels run in square blocks. A block of `exposure` covers a larger tile, several pixels a thread.
constexpr int block_side = 16;
constexpr int exposure_tile_side = 64;
constexpr int exposure_threads = block_side * block_side;

struct ExposureArguments {
    Texture colour;
    DevicePointer<float> tile_sums;
    Size size;
};

struct AdaptArguments {
    DevicePointer<const float> tile_sums;
    Surface exposure;
    int tiles;
    float inverse_pixels;
    float rate;  // the share of the way to this frame's exposure that is covered at once
    float key;   // what the geometric mean of luminance is scaled to
};

struct PrepareArguments {
    Texture colour;
    Texture depth;
    Texture motion;
    Texture exposure;
    Surface compressed;
    Surface dilated_motion;
    Size size;
};

struct FeatureArguments {
    Texture compressed;
    Texture dilated_motion;
    Texture previous_motion;
    Texture history;
    Tensor features;
    Pair inverse_size;
    Pair jitter;
};

struct SwinArguments {
    DevicePointer<const void> weights;
    Tensor input;
    Tensor skip;  // null except in a decoder
    Tensor output;
    int shift_x;  // how many tokens left of and above the grid the first window starts
    int shift_y;
};

struct GuideArguments {
    DevicePointer<const void> weights;
    Tensor input;
    Surface blend_guide;
    Surface edge_guide;
    Size size;
};

struct ReconstructArguments {
    Texture compressed;
    Texture dilated_motion;
    Texture blend_guide;
    Texture edge_guide;
    Texture history;
    Surface accumulated;
    Size input_size;
    Size output_size;
    Pair inverse_input_size;
    Pair inverse_output_size;
    Pair input_per_output;
    Pair output_per_input;
    Pair jitter;
};

struct SharpenArguments {
    Texture accumulated;
    Texture exposure;
    Surface output;
    Size size;
};

}  // namespace example
