// What the upscaler needs of a GPU, whether it is reached through CUDA or through Vulkan.
#pragma once

#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

#include "examples/kernels/arguments.h"

namespace example {

// Kernels see depth32_float as r32_float.
enum class Format { r32_float, rg16_float, rgba16_float, rgba8_unorm, depth32_float };

enum class Sampling {
    texels,   // by whole coordinates
    nearest,  // by coordinates from 0 to 1, like linear
    linear,
};

// What may be done with an image. Only Vulkan asks.
enum class Usage { sampled = 1, stored = 2, rendered = 4, copied_from = 8, copied_to = 16 };

constexpr Usage operator|(Usage a, Usage b) {
    return static_cast<Usage>(static_cast<int>(a) | static_cast<int>(b));
}

constexpr bool includes(Usage all, Usage one) {
    return (static_cast<int>(all) & static_cast<int>(one)) != 0;
}

struct Image {
    void* object;
    Size size;
    std::size_t row_bytes;
};

struct Kernel {
    void* function;
    std::string name;
};

struct Extent {
    int x = 1;
    int y = 1;
    int z = 1;
};

// Whatever it makes lasts as long as it does. Work runs in the order given. Failures throw std::runtime_error.
class Gpu {
public:
    Gpu() = default;
    virtual ~Gpu() = default;
    Gpu(const Gpu&) = delete;
    Gpu& operator=(const Gpu&) = delete;

    // Buffers, and images that can be copied to, start as zeros.
    virtual std::uint64_t allocate(std::size_t bytes) = 0;
    virtual Image create_image(Size size, Format format, Usage usage) = 0;
    virtual Texture create_texture(const Image& image, Sampling sampling) = 0;
    virtual Surface create_surface(const Image& image) = 0;
    // Loads the embedded module the first time that it is named.
    virtual Kernel load_kernel(const std::string& module, const std::string& name) = 0;

    virtual void upload(std::uint64_t address, const std::vector<std::byte>& bytes) = 0;
    virtual void upload(const Image& image, const void* texels) = 0;
    virtual void download(const Image& image, void* texels) = 0;
    virtual void copy(const Image& from, const Image& to) = 0;
    virtual void synchronise() = 0;

    // Says that the next launch samples the image or stores to it.
    virtual void announce(const Image& image, Usage usage) = 0;

    template <class Arguments>
    void launch(const Kernel& kernel, Extent grid, Extent block, Arguments arguments) {
        static_assert(std::is_trivially_copyable_v<Arguments>);
        launch_bytes(kernel, grid, block, &arguments, sizeof arguments);
    }

protected:
    virtual void launch_bytes(const Kernel& kernel, Extent grid, Extent block, void* arguments, std::size_t size) = 0;
};

}  // namespace example
