// How the bytes of a swapchain's images become those of a PresentedImage.
#pragma once

#include <optional>

#include "capture/vulkan/calls.h"
#include "formats/presented.h"

namespace d4r::capture::vulkan {

struct PresentedLayout {
    // Nothing for a format that is not known.
    static std::optional<PresentedLayout> of(const VkSwapchainCreateInfoKHR& swapchain);

    void convert(ByteView from, MutableByteView to) const;

    PresentedImage image;
    bool has_blue_first = false;
    bool is_opaque = false;
};

}  // namespace d4r::capture::vulkan
