// Turns the scene into images. Frames count from 1, and have the same bits on every machine.
#pragma once

#include <vector>

#include "examples/frame.h"

namespace example {

// Where a frame samples each pixel, measured from the pixel's top left corner.
Pair sample_offset(int number);

// As a game renders for an upscaler: one jittered sample a pixel, with 1% noise on the colour.
Frame render_frame(Size size, int number);

// What an upscaler should approach: RGBA, the mean of a 4x4 grid of samples in each pixel, with no noise.
std::vector<Half> render_supersampled(Size size, int number);

}  // namespace example
