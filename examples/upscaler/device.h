// The CUDA driver, opened at run time, and the objects made through it. Every call is checked.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "examples/kernels/arguments.h"

namespace example {

enum class Format { r32_float, rg16_float, rgba16_float, rgba8_unorm };

enum class Sampling {
    texels,   // by whole coordinates
    nearest,  // by coordinates from 0 to 1, like linear
    linear,
};

struct Image {
    void* array;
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

// The first device of a driver. Whatever it makes lasts as long as it does. Failures throw std::runtime_error.
class Device {
public:
    // An empty path opens the system's driver.
    explicit Device(const std::string& driver_path);
    ~Device();
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;

    // Buffers and images start as zeros.
    std::uint64_t allocate(std::size_t bytes);
    Image create_image(Size size, Format format);
    Texture create_texture(const Image& image, Sampling sampling);
    Surface create_surface(const Image& image);
    // Loads the embedded module the first time that it is named.
    Kernel load_kernel(const std::string& module, const std::string& name);

    void upload(std::uint64_t address, const std::vector<std::byte>& bytes);
    void upload(const Image& image, const void* texels);
    void download(const Image& image, void* texels);
    void copy(const Image& from, const Image& to);
    void synchronise();

    template <class Arguments>
    void launch(const Kernel& kernel, Extent grid, Extent block, Arguments arguments) {
        static_assert(std::is_trivially_copyable_v<Arguments>);
        launch(kernel, grid, block, &arguments, sizeof arguments);
    }

private:
    class Driver;

    void launch(const Kernel& kernel, Extent grid, Extent block, void* arguments, std::size_t size);

    std::unique_ptr<Driver> driver_;
    std::map<std::string, void*> modules_;
};

}  // namespace example
