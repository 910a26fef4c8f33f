// Puts the plan on the device and launches each frame's thirteen kernels.
#include "examples/upscaler/upscaler.h"

#include "examples/kernels/network.h"

namespace example {
namespace {

constexpr Extent pixel_block = {block_side, block_side};
constexpr float adaptation_rate = 0.05F;
constexpr float exposure_key = 0.18F;

Extent grid_of(Size size, int side) {
    const Size blocks = cover(size, side);
    return {blocks.width, blocks.height};
}

Pair ratio(Size numerator, Size denominator) {
    return {static_cast<float>(numerator.width) / static_cast<float>(denominator.width),
            static_cast<float>(numerator.height) / static_cast<float>(denominator.height)};
}

Pair inverse(Size size) {
    return ratio({1, 1}, size);
}

}  // namespace

Upscaler::Upscaler(Gpu& device, const Plan& plan, Size output, Usage input_usage, Usage output_usage)
    : device_(device),
      input_size_(plan.input_size),
      output_size_(output),
      input_usage_(input_usage),
      output_usage_(output_usage) {
    const std::uint64_t weights = device_.allocate(plan.weights.size());
    device_.upload(weights, plan.weights);
    const std::uint64_t arena = device_.allocate(plan.arena_bytes);
    const auto placed = [arena](Tensor tensor) {
        return tensor.size.width == 0 ? tensor : Tensor{arena + tensor.values, tensor.size};
    };

    tile_sums_ = arena + plan.tile_sums;
    features_ = placed(plan.features);
    for (const Plan::Stage& stage : plan.stages) {
        SwinArguments arguments = stage.arguments;
        arguments.weights += weights;
        arguments.input = placed(arguments.input);
        arguments.skip = placed(arguments.skip);
        arguments.output = placed(arguments.output);
        stages_.push_back({device_.load_kernel(stage.module, stage.kernel),
                           Extent{stage.windows.width, stage.windows.height}, Extent{32, 1, stage.warps}, arguments});
    }
    guide_arguments_ = {weights + plan.guide_weights, stages_.back().arguments.output, 0, 0, input_size_};
}

const std::vector<Half>& Upscaler::upscale(const Frame& frame) {
    device_.upload(colour_.image, frame.colour.data());
    device_.upload(depth_.image, frame.depth.data());
    device_.upload(motion_.image, frame.motion.data());
    evaluate(frame.jitter);
    device_.synchronise();
    result_.resize(4 * pixel_count(output_size_));
    device_.download(output_.image, result_.data());
    return result_;
}

void Upscaler::evaluate(Pair jitter) {
    measure_exposure();
    run_network(jitter);
    resolve(jitter);
    first_frame_ = false;
}

Upscaler::Resource Upscaler::read_only(Size size, Format format, Sampling sampling, Usage usage) {
    const Image image = device_.create_image(size, format, usage | Usage::sampled);
    return {image, device_.create_texture(image, sampling), 0};
}

Upscaler::Resource Upscaler::writable(Size size, Format format, Sampling sampling, Usage usage) {
    Resource resource = read_only(size, format, sampling, usage | Usage::stored);
    resource.surface = device_.create_surface(resource.image);
    return resource;
}

Upscaler::Resource Upscaler::write_only(Size size, Format format, Usage usage) {
    const Image image = device_.create_image(size, format, usage | Usage::stored);
    return {image, 0, device_.create_surface(image)};
}

Texture Upscaler::read(const Resource& resource) {
    device_.announce(resource.image, Usage::sampled);
    return resource.texture;
}

Surface Upscaler::write(const Resource& resource) {
    device_.announce(resource.image, Usage::stored);
    return resource.surface;
}

void Upscaler::measure_exposure() {
    const Extent tiles = grid_of(input_size_, exposure_tile_side);
    device_.launch(exposure_kernel_, tiles, pixel_block, ExposureArguments{read(colour_), tile_sums_, input_size_});
    device_.launch(adapt_kernel_, {}, {exposure_threads},
                   AdaptArguments{.tile_sums = tile_sums_,
                                  .exposure = write(exposure_),
                                  .tiles = tiles.x * tiles.y,
                                  .inverse_pixels = 1 / static_cast<float>(pixel_count(input_size_)),
                                  .rate = first_frame_ ? 1 : adaptation_rate,
                                  .key = exposure_key});
}

void Upscaler::run_network(Pair jitter) {
    const Extent grid = grid_of(input_size_, block_side);
    device_.launch(prepare_kernel_, grid, pixel_block,
                   PrepareArguments{.colour = read(colour_),
                                    .depth = read(depth_),
                                    .motion = read(motion_),
                                    .exposure = read(exposure_),
                                    .compressed = write(compressed_),
                                    .dilated_motion = write(dilated_motion_),
                                    .size = input_size_});
    device_.launch(features_kernel_, grid, pixel_block,
                   FeatureArguments{.compressed = read(compressed_),
                                    .dilated_motion = read(dilated_motion_),
                                    .previous_motion = read(previous_motion_),
                                    .history = read(history_),
                                    .features = features_,
                                    .inverse_size = inverse(input_size_),
                                    .jitter = jitter});
    device_.copy(dilated_motion_.image, previous_motion_.image);
    for (const SwinLaunch& stage : stages_) {
        device_.launch(stage.kernel, stage.grid, stage.block, stage.arguments);
    }
    guide_arguments_.blend_guide = write(blend_guide_);
    guide_arguments_.edge_guide = write(edge_guide_);
    device_.launch(guide_kernel_, grid_of(guide_arguments_.input.size, window_side), {32}, guide_arguments_);
}

void Upscaler::resolve(Pair jitter) {
    const Extent grid = grid_of(output_size_, block_side);
    device_.launch(reconstruct_kernel_, grid, pixel_block,
                   ReconstructArguments{.compressed = read(compressed_),
                                        .dilated_motion = read(dilated_motion_),
                                        .blend_guide = read(blend_guide_),
                                        .edge_guide = read(edge_guide_),
                                        .history = read(history_),
                                        .accumulated = write(accumulated_),
                                        .input_size = input_size_,
                                        .output_size = output_size_,
                                        .inverse_input_size = inverse(input_size_),
                                        .inverse_output_size = inverse(output_size_),
                                        .input_per_output = ratio(input_size_, output_size_),
                                        .output_per_input = ratio(output_size_, input_size_),
                                        .jitter = jitter});
    device_.copy(accumulated_.image, history_.image);
    device_.launch(sharpen_kernel_, grid, pixel_block,
                   SharpenArguments{read(accumulated_), read(exposure_), write(output_), output_size_});
}

}  // namespace example
