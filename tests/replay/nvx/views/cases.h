// Ways for a kernel to use a Vulkan image: an instruction, a format, a view and a sampler.
#pragma once

#include "tests/support/vulkan/rig.h"

namespace d4r::test::vulkan {

// Each of a kernel's threads loads four coordinates into %c0-3 and four values into %v0-3, runs the instruction with
// the handle %h, and stores %v0-3.
struct Access {
    std::string name;
    std::string instruction;
    // One letter for each coordinate: f normalised, u unnormalised, d a direction, l a level of detail, i a texel
    // inside, o any texel, k a layer, and x, b and y the thread's own column, that column in bytes, and its own row.
    std::string coordinates;
};

struct ViewCase {
    std::string name;
    const Access* access = nullptr;
    VkImageCreateInfo image{};
    VkImageViewCreateInfo view{};
    std::optional<VkSamplerCreateInfo> sampler;
    VkDescriptorType type = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
};

const std::vector<Access>& accesses();
std::vector<ViewCase> view_cases();

}  // namespace d4r::test::vulkan
