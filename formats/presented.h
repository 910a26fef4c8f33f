// The image that a program showed on its screen for one frame.
#pragma once

#include "formats/chunks.h"
#include "formats/image.h"

namespace d4r {

struct PresentedImage {
    std::uint64_t frame = 0;
    ImageShape shape;  // one plane, with the channels in the order red, green, blue, alpha
    Content texels;
    std::uint32_t vulkan_format = 0;  // the swapchain's VkFormat
    std::uint32_t colour_space = 0;   // its VkColorSpaceKHR; 0 is sRGB
};

}  // namespace d4r
