// Which mip levels a read takes, from an explicit level or from gradients.
#pragma once

#include "replay/cpu/texture/image_view.h"

namespace d4r::cpu::texture {

// Levels of detail count 1/256 of a level.
std::int32_t given_detail(std::uint32_t float_bits);

// A read's coordinates, and how far they move from one pixel to the next in x and in y.
struct Gradients {
    std::array<float, 3> coordinates;
    std::array<std::array<float, 3>, 2> steps;
};

// `exact` takes the true length of the longer step in place of the unit's estimate.
std::int32_t gradient_detail(const ImageView& view, const Gradients& gradients, bool exact);

// Applies the sampler's bias, clamps and mip filter. The result lies within the view's levels: its whole part is the
// level to read, and its fraction the weight of the next.
std::int32_t sampled_detail(const ImageView& view, std::int32_t detail);

// What sampled_detail() takes from a sampler. The slope is in quarters, and the rest in 256ths of a level.
struct DetailRule {
    std::int32_t bias;
    std::int32_t slope;
    std::int32_t least;
    std::int32_t most;
};

DetailRule detail_rule(const Sampler& sampler);

}  // namespace d4r::cpu::texture
