// The tests' kernels and the back end's own, compiled for the host.
#include "tests/replay/hip/mock/kernels.h"

#include <hip/hip_runtime.h>

#include <array>
#include <map>

#include "tests/replay/hip/kernels/trace.h"

namespace {

using d4r::test::mock::Descriptor;
using d4r::test::mock::Image;

dim3 threadIdx, blockIdx, blockDim, gridDim;

template <typename Texel>
void surf2Dwrite(const Texel& texel, hipSurfaceObject_t surface, unsigned x_bytes, unsigned y) {
    const Image& image = *reinterpret_cast<const Descriptor*>(surface)->image;
    if (image.texel_bytes() != sizeof texel || x_bytes >= image.row_pitch || y >= image.rows) {
        std::abort();
    }
    *reinterpret_cast<Texel*>(image.texels + y * image.row_pitch + x_bytes) = texel;
}

// For four channels of floats, or of bytes that are read as fractions.
template <typename Texel>
Texel tex2D(hipTextureObject_t texture, float x, float y) {
    const Image& image = *reinterpret_cast<const Descriptor*>(texture)->image;
    const std::byte* texel = image.texels + static_cast<std::size_t>(y) * image.row_pitch +
                             static_cast<std::size_t>(x) * image.texel_bytes();
    std::array<float, 4> values{};
    if (image.format.f == hipChannelFormatKindFloat) {
        std::memcpy(values.data(), texel, sizeof values);
    }
    for (std::size_t channel = 0; image.normalizes && channel < values.size(); ++channel) {
        values[channel] = static_cast<float>(texel[channel]) / 255;
    }
    return {values[0], values[1], values[2], values[3]};
}

}  // namespace

#undef __launch_bounds__
#define __launch_bounds__(threads)
#define PREP
#define POSTS 30
#include "replay/hip/changes.hip"
#include "tests/replay/hip/kernels/images.hip"
#include "tests/replay/hip/kernels/layer.hip"

namespace d4r::test::mock {
namespace {

using Thread = void (*)(ByteView);

template <typename Arguments, void (*kernel)(Arguments)>
void with_struct(ByteView arguments) {
    kernel(read_at<Arguments>(arguments, 0));
}

void find_changes(ByteView arguments) {
    d4r_find_changes(read_at<unsigned char*>(arguments, 0), read_at<unsigned char*>(arguments, 8),
                     read_at<Word>(arguments, 16), read_at<unsigned char*>(arguments, 24));
}

dim3 position_in(dim3 extent, std::uint32_t index) {
    return {index % extent.x, index / extent.x % extent.y, index / extent.x / extent.y};
}

}  // namespace

#define LAYER(name) \
    { #name, with_struct < LayerArguments, name> }
#define IMAGE(name) \
    { #name, with_struct < ImageArguments, name> }

bool run_kernel(const std::string& name, dim3 grid, dim3 block, ByteView arguments) {
    static const std::map<std::string, Thread> kernels{
        LAYER(layer),       LAYER(layer_prep),   LAYER(layer_post1),         LAYER(layer_post2),
        LAYER(layer_post3), LAYER(layer_post4),  LAYER(layer_post5),         LAYER(layer_post6),
        LAYER(layer_post7), LAYER(layer_post8),  LAYER(layer_post9),         IMAGE(sample),
        IMAGE(paint_bytes), IMAGE(paint_floats), IMAGE(copy_surface_record), {"d4r_find_changes", find_changes}};
    const auto kernel = kernels.find(name);
    if (kernel == kernels.end()) {
        return false;
    }
    gridDim = grid;
    blockDim = block;
    for (std::uint32_t group = 0; group < grid.x * grid.y * grid.z; ++group) {
        blockIdx = position_in(grid, group);
        for (std::uint32_t thread = 0; thread < block.x * block.y * block.z; ++thread) {
            threadIdx = position_in(block, thread);
            kernel->second(arguments);
        }
    }
    return true;
}

void* kernel_variable(const std::string& name) {
    return name == "counter" ? &counter : nullptr;
}

}  // namespace d4r::test::mock
