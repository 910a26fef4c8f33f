// The temporal upscaler: its images and buffers, and the launches of one frame.
#pragma once

#include <vector>

#include "examples/frame.h"
#include "examples/upscaler/device.h"
#include "examples/upscaler/plan.h"

namespace example {

class Upscaler {
public:
    // The output must be at least as large as the plan's input. The usages are the game's own, beyond the kernels'.
    Upscaler(Gpu& device, const Plan& plan, Size output, Usage input_usage = Usage::copied_to,
             Usage output_usage = Usage::copied_from);

    // Returns the frame at the output size, as RGBA; the next call overwrites it.
    const std::vector<Half>& upscale(const Frame& frame);

    // For a game that draws on the GPU: it fills the three inputs, and this launches one frame without waiting.
    void evaluate(Pair jitter);
    const Image& colour() const { return colour_.image; }
    const Image& depth() const { return depth_.image; }
    const Image& motion() const { return motion_.image; }
    const Image& output() const { return output_.image; }

private:
    // An image with the handles that the kernels use. One that no kernel writes has no surface.
    struct Resource {
        Image image;
        Texture texture;
        Surface surface;
    };

    struct SwinLaunch {
        Kernel kernel;
        Extent grid;
        Extent block;
        SwinArguments arguments;
    };

    Resource read_only(Size size, Format format, Sampling sampling, Usage usage);
    Resource writable(Size size, Format format, Sampling sampling, Usage usage = {});
    Resource write_only(Size size, Format format, Usage usage);
    // These give a handle for the next launch.
    Texture read(const Resource& resource);
    Surface write(const Resource& resource);
    void measure_exposure();
    void run_network(Pair jitter);
    void resolve(Pair jitter);

    Gpu& device_;
    Size input_size_;
    Size output_size_;
    Usage input_usage_;
    Usage output_usage_;
    bool first_frame_ = true;
    std::vector<Half> result_;

    Resource colour_ = read_only(input_size_, Format::rgba16_float, Sampling::texels, input_usage_);
    Resource depth_ = read_only(input_size_, Format::depth32_float, Sampling::texels, input_usage_);
    Resource motion_ = read_only(input_size_, Format::rg16_float, Sampling::texels, input_usage_);
    Resource exposure_ = writable({1, 1}, Format::r32_float, Sampling::texels);
    Resource compressed_ = writable(input_size_, Format::rgba16_float, Sampling::texels);
    Resource dilated_motion_ = writable(input_size_, Format::rg16_float, Sampling::texels, Usage::copied_from);
    Resource previous_motion_ = read_only(input_size_, Format::rg16_float, Sampling::nearest, Usage::copied_to);
    Resource blend_guide_ = writable(input_size_, Format::rg16_float, Sampling::linear);
    Resource edge_guide_ = writable(input_size_, Format::rgba8_unorm, Sampling::linear);
    Resource history_ = read_only(output_size_, Format::rgba16_float, Sampling::linear, Usage::copied_to);
    Resource accumulated_ = writable(output_size_, Format::rgba16_float, Sampling::texels, Usage::copied_from);
    Resource output_ = write_only(output_size_, Format::rgba16_float, output_usage_);

    Kernel exposure_kernel_ = device_.load_kernel("exposure", "exposure");
    Kernel adapt_kernel_ = device_.load_kernel("exposure", "adapt");
    Kernel prepare_kernel_ = device_.load_kernel("input", "prepare");
    Kernel features_kernel_ = device_.load_kernel("input", "features");
    Kernel guide_kernel_ = device_.load_kernel("network", "guide");
    Kernel reconstruct_kernel_ = device_.load_kernel("output", "reconstruct");
    Kernel sharpen_kernel_ = device_.load_kernel("output", "sharpen");

    DevicePointer<float> tile_sums_ = 0;
    Tensor features_ = {};
    std::vector<SwinLaunch> stages_;
    GuideArguments guide_arguments_ = {};
};

}  // namespace example
