// Connects the stages into a U: three encoders down, a bottleneck, and two decoders up with skips.
#include "examples/upscaler/plan.h"

#include "examples/frame.h"
#include "examples/upscaler/weights.h"

namespace example {
namespace {

// Of the two stages at each level, one shifts its windows by half, so that information crosses their borders.
constexpr int shifted = window_side / 2;

std::size_t reserve(Plan& plan, std::size_t bytes) {
    constexpr std::size_t alignment = 256;
    const std::size_t offset = plan.arena_bytes;
    plan.arena_bytes += (bytes + alignment - 1) / alignment * alignment;
    return offset;
}

Tensor reserve_tensor(Plan& plan, Size size, int channels) {
    return {reserve(plan, pixel_count(size) * channels), size};
}

template <class Shape>
Tensor add_stage(Plan& plan, const char* module, const char* kernel, int shift, Tensor input, Tensor skip = {}) {
    const Size size = Shape::source == Source::children ? cover(input.size, 2)
                      : Shape::source == Source::itself ? input.size
                                                        : skip.size;
    const Tensor output = reserve_tensor(plan, size, Shape::channels);
    plan.stages.push_back(
        {module, kernel, cover({size.width + shift, size.height + shift}, window_side), Shape::warps,
         SwinArguments{append_stage_weights<Shape>(plan.weights), input, skip, output, shift, shift}});
    return output;
}

}  // namespace

Plan::Plan(Size input, Configuration configuration) : input_size(input) {
    tile_sums = reserve(*this, pixel_count(cover(input, exposure_tile_side)) * sizeof(float));
    features = reserve_tensor(*this, input, feature_count);
    const Tensor level0 = add_stage<Encoder0>(*this, "network", "encoder0", shifted, features);
    const Tensor level1 = add_stage<Encoder1>(*this, "network", "encoder1", shifted, level0);
    const Tensor level2 = add_stage<Encoder2>(*this, "network", "encoder2", 0, level1);
    const Tensor bottom = configuration == Configuration::large
                              ? add_stage<LargeBottleneck>(*this, "large", "large_bottleneck", shifted, level2)
                              : add_stage<Bottleneck>(*this, "network", "bottleneck", shifted, level2);
    const Tensor decoded = add_stage<Decoder1>(*this, "network", "decoder1", 0, bottom, level1);
    add_stage<Decoder0>(*this, "network", "decoder0", 0, decoded, level0);
    guide_weights = append_guide_weights(weights);
}

}  // namespace example
