// The Vulkan objects that the layer makes for itself. Each function throws Error if the driver refuses.
#pragma once

#include <string_view>

#include "capture/vulkan/device.h"
#include "formats/bytes.h"

namespace d4r::capture::vulkan {

void require(VkResult result, std::string_view function);

#define D4R_REQUIRE(device, name, ...) require((device).next.name(__VA_ARGS__), #name)

// A buffer with a device address and memory of its own, which all queues may use.
class OwnBuffer {
public:
    enum class Place { device, mapped_device, host };

    OwnBuffer(const Device& device, std::uint64_t size, Place place);
    ~OwnBuffer() { destroy(); }
    OwnBuffer(const OwnBuffer&) = delete;
    OwnBuffer& operator=(const OwnBuffer&) = delete;

    VkBuffer handle() const { return handle_; }
    std::uint64_t size() const { return size_; }
    std::uint64_t address() const { return address_; }
    void* mapped() const { return mapped_; }  // coherent; null for Place::device

private:
    void create(Place place);
    void destroy();

    const Device& device_;
    std::uint64_t size_;
    VkBuffer handle_ = nullptr;
    VkDeviceMemory memory_ = nullptr;
    std::uint64_t address_ = 0;
    void* mapped_ = nullptr;
};

// A kernel with one parameter, which is an address.
class OwnKernel {
public:
    // In a module of the program's, which must outlive it.
    OwnKernel(const Device& device, VkCuModuleNVX module, const char* name);
    ~OwnKernel();
    OwnKernel(const OwnKernel&) = delete;
    OwnKernel& operator=(const OwnKernel&) = delete;

    void launch(VkCommandBuffer commands, std::uint32_t blocks, std::uint32_t threads, std::uint64_t address) const;

private:
    const Device& device_;
    VkCuFunctionNVX function_ = nullptr;
};

// Orders all that comes before it ahead of all that follows.
void add_full_barrier(const Device& device, VkCommandBuffer commands);

}  // namespace d4r::capture::vulkan
