// A Vulkan device with one graphics queue, and the objects made on it.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>

#include "examples/upscaler/gpu.h"
#include "examples/vulkan/functions.h"
#include "examples/vulkan/window.h"

namespace example::vulkan {

struct Buffer {
    VkBuffer handle = VK_NULL_HANDLE;
    std::size_t size = 0;
    VkDeviceAddress address = 0;  // of a device buffer
    void* mapped = nullptr;       // of a host buffer
};

struct Picture {
    VkImage image = VK_NULL_HANDLE;
    VkImageView view = VK_NULL_HANDLE;
    Size size = {};
    VkImageAspectFlags aspect = VK_IMAGE_ASPECT_COLOR_BIT;
    VkImageLayout layout = VK_IMAGE_LAYOUT_UNDEFINED;  // after the commands recorded so far

    VkExtent2D extent() const {
        return {static_cast<std::uint32_t>(size.width), static_cast<std::uint32_t>(size.height)};
    }
    VkImageSubresourceRange range() const { return {aspect, 0, 1, 0, 1}; }
    VkImageSubresourceLayers layers() const { return {aspect, 0, 0, 1}; }
};

VkFormat vulkan_format(Format format);

// Whatever it makes lasts as long as it does. Failures throw std::runtime_error.
class Context {
public:
    struct Needs {
        bool kernels = false;  // VK_NVX_binary_import and VK_NVX_image_view_handle
        Size window = {};      // none if empty
    };

    // Takes the first device that meets the needs, preferring a discrete one.
    explicit Context(Needs needs);

    const Functions& functions() const { return functions_; }
    VkPhysicalDevice physical_device() const { return physical_device_; }
    VkDevice device() const { return device_; }
    VkQueue queue() const { return queue_; }
    std::uint32_t queue_family() const { return queue_family_; }
    const std::string& device_name() const { return device_name_; }
    Window* window() { return window_ ? &*window_ : nullptr; }
    VkSurfaceKHR surface() const { return surface_; }

    // Makes an object with one of Vulkan's pairs of functions.
    template <class Handle, class Info>
    Handle create(VkResult(VKAPI_PTR* make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                  void(VKAPI_PTR* destroy)(VkDevice, Handle, const VkAllocationCallbacks*), const Info& info,
                  const std::string& what) {
        Handle handle = VK_NULL_HANDLE;
        check(make(device_, &info, nullptr, &handle), ("creating " + what).c_str());
        release_later([device = device_, destroy, handle] { destroy(device, handle, nullptr); });
        return handle;
    }
    void release_later(std::function<void()> release) { releases_.list.push_back(std::move(release)); }

    Buffer create_device_buffer(std::size_t size, VkBufferUsageFlags usage);
    Buffer create_host_buffer(std::size_t size, VkBufferUsageFlags usage);
    Picture& create_picture(Size size, Format format, Usage usage);
    VkSampler create_sampler(Sampling sampling);

private:
    // Runs them in reverse, also when the constructor throws.
    struct Releases {
        ~Releases();

        std::function<void()> first;
        std::vector<std::function<void()>> list;
    };

    void create_instance();
    void choose_device(const std::vector<const char*>& extensions);
    void create_device(const std::vector<const char*>& extensions);
    Buffer create_buffer(std::size_t size, VkBufferUsageFlags usage, bool on_host);
    VkDeviceMemory allocate(const VkMemoryRequirements& requirements, bool on_host, VkMemoryAllocateFlags flags);

    std::optional<Window> window_;
    Functions functions_;
    Releases releases_;
    VkInstance instance_ = VK_NULL_HANDLE;
    VkSurfaceKHR surface_ = VK_NULL_HANDLE;
    VkPhysicalDevice physical_device_ = VK_NULL_HANDLE;
    VkDevice device_ = VK_NULL_HANDLE;
    VkQueue queue_ = VK_NULL_HANDLE;
    std::uint32_t queue_family_ = 0;
    std::string device_name_;
    std::deque<Picture> pictures_;
};

VkImageViewCreateInfo whole_view(const Picture& picture, VkFormat format);

}  // namespace example::vulkan
