// The temporal upscaler: its images and buffers, and the launches of one frame.
#pragma once

#include <vector>

#include "examples/frame.h"
#include "examples/upscaler/device.h"
#include "examples/upscaler/plan.h"

namespace example {

class Upscaler {
public:
    // The output must be at least as large as the plan's input.
    Upscaler(Device& device, const Plan& plan, Size output);

    // Returns the frame at the output size, as RGBA; the next call overwrites it.
    const std::vector<Half>& upscale(const Frame& frame);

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

    Resource read_only(Size size, Format format, Sampling sampling);
    Resource writable(Size size, Format format, Sampling sampling);
    void measure_exposure();
    void run_network(Pair jitter);
    void resolve(Pair jitter);

    Device& device_;
    Size input_size_;
    Size output_size_;
    bool first_frame_ = true;
    std::vector<Half> result_;

    Resource colour_ = read_only(input_size_, Format::rgba16_float, Sampling::texels);
    Resource depth_ = read_only(input_size_, Format::r32_float, Sampling::texels);
    Resource motion_ = read_only(input_size_, Format::rg16_float, Sampling::texels);
    Resource exposure_ = writable({1, 1}, Format::r32_float, Sampling::texels);
    Resource compressed_ = writable(input_size_, Format::rgba16_float, Sampling::texels);
    Resource dilated_motion_ = writable(input_size_, Format::rg16_float, Sampling::texels);
    Resource previous_motion_ = read_only(input_size_, Format::rg16_float, Sampling::nearest);
    Resource blend_guide_ = writable(input_size_, Format::rg16_float, Sampling::linear);
    Resource edge_guide_ = writable(input_size_, Format::rgba8_unorm, Sampling::linear);
    Resource history_ = read_only(output_size_, Format::rgba16_float, Sampling::linear);
    Resource accumulated_ = writable(output_size_, Format::rgba16_float, Sampling::texels);
    Image output_ = device_.create_image(output_size_, Format::rgba16_float);
    Surface output_surface_ = device_.create_surface(output_);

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
