// The CUDA driver, opened at run time, and the objects made through it. Every call is checked.
#pragma once

#include <map>
#include <memory>

#include "examples/upscaler/gpu.h"

namespace example {

// The first device of a driver.
class Device final : public Gpu {
public:
    // An empty path opens the system's driver.
    explicit Device(const std::string& driver_path);
    ~Device() override;

    std::uint64_t allocate(std::size_t bytes) override;
    Image create_image(Size size, Format format, Usage usage) override;
    Texture create_texture(const Image& image, Sampling sampling) override;
    Surface create_surface(const Image& image) override;
    Kernel load_kernel(const std::string& module, const std::string& name) override;

    void upload(std::uint64_t address, const std::vector<std::byte>& bytes) override;
    void upload(const Image& image, const void* texels) override;
    void download(const Image& image, void* texels) override;
    void copy(const Image& from, const Image& to) override;
    void synchronise() override;
    void announce(const Image& /*image*/, Usage /*usage*/) override {}

private:
    class Driver;

    void launch_bytes(const Kernel& kernel, Extent grid, Extent block, void* arguments, std::size_t size) override;

    std::unique_ptr<Driver> driver_;
    std::map<std::string, void*> modules_;
};

}  // namespace example
