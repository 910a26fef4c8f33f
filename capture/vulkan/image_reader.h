// The layer's own views of an image, through which a gate reads every level and layer of it.
#pragma once

#include "capture/vulkan/device.h"
#include "capture/vulkan/gate/protocol.h"

namespace d4r::capture::vulkan {

// A way to read an image that is known to work, because the program has a handle of that kind and format.
struct Reading {
    VkFormat format = VK_FORMAT_UNDEFINED;
    bool is_surface = false;
    bool limits_usage = false;  // the program's view has less usage than the image

    // Higher for a reading that loses less. A surface gives the very bytes. A texture does too, but that the lowest
    // snorm value reads like the next, and that a shared exponent is not seen.
    int fidelity() const;
    friend bool operator==(const Reading&, const Reading&) = default;
};

class ImageReader {
public:
    // Throws Error.
    ImageReader(const Device& device, VkImage image, const VkImageCreateInfo& info, const Reading& reading);
    ~ImageReader() { destroy(); }
    ImageReader(const ImageReader&) = delete;
    ImageReader& operator=(const ImageReader&) = delete;

    const Reading& reading() const { return reading_; }
    const gate::ImageLayout& layout() const { return layout_; }
    const std::vector<gate::Plane>& planes() const { return planes_; }

private:
    void create(VkImage image, const VkImageCreateInfo& info);
    std::uint32_t add_view(VkImage image, VkImageType type, std::uint32_t level, std::uint32_t layer);
    void destroy();

    const Device& device_;
    Reading reading_;
    gate::ImageLayout layout_{};
    std::vector<gate::Plane> planes_;
    VkSampler sampler_ = nullptr;
    std::vector<VkImageView> views_;
};

}  // namespace d4r::capture::vulkan
