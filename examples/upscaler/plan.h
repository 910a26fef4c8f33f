// Lays the network out for one input size: its stages in order, their tensors in the arena, and their weights.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "examples/kernels/arguments.h"

namespace example {

enum class Configuration { small, large };

// How many pieces of side `side` cover `size`.
inline Size cover(Size size, int side) {
    return {(size.width + side - 1) / side, (size.height + side - 1) / side};
}

// Pointers here are offsets into the arena or the weights, and a tensor of no size is absent.
struct Plan {
    struct Stage {
        std::string module;
        std::string kernel;
        Size windows;
        int warps;
        SwinArguments arguments;
    };

    Plan(Size input, Configuration configuration);

    Size input_size;
    std::vector<std::byte> weights;
    std::size_t arena_bytes = 0;
    DevicePointer<float> tile_sums;
    Tensor features;
    std::vector<Stage> stages;
    std::size_t guide_weights;
};

}  // namespace example
