// What the game hands to the upscaler each frame.
#pragma once

#include <cstddef>
#include <vector>

#include "examples/kernels/arguments.h"

namespace example {

inline std::size_t pixel_count(Size size) {
    return static_cast<std::size_t>(size.width) * static_cast<std::size_t>(size.height);
}

// The images are tightly packed, top row first.
struct Frame {
    Pair jitter;               // from the centre of each pixel to its sample, in pixels
    std::vector<Half> colour;  // RGBA, linear and unbounded
    std::vector<float> depth;  // smaller is nearer
    std::vector<Half> motion;  // x and y, in pixels, to where each sample was a frame ago
};

}  // namespace example
