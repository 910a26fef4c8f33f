// The two extensions through which Vulkan programs launch CUDA kernels, with the parts that older headers lack.
#pragma once

#ifndef VK_NO_PROTOTYPES
#define VK_NO_PROTOTYPES
#endif
#include <vulkan/vulkan_core.h>

#include <span>

#include "formats/launch.h"

namespace d4r::vulkan {

// vkGetImageViewHandle64NVX, from version 3 of VK_NVX_image_view_handle.
using GetImageViewHandle64 = std::uint64_t(VKAPI_PTR*)(VkDevice, const VkImageViewHandleInfoNVX*);

// VkCuModuleTexturingModeCreateInfoNVX, from version 2 of VK_NVX_binary_import.
struct ModuleTexturingMode {
    static constexpr auto type = static_cast<VkStructureType>(1000029004);

    VkStructureType sType = type;
    const void* pNext = nullptr;
    VkBool32 use64bitTexturing = VK_FALSE;
};

// The structure of that type in a pNext chain, or null.
template <typename Structure>
const Structure* find_in_chain(const void* chain, VkStructureType type) {
    for (const auto* link = static_cast<const VkBaseInStructure*>(chain); link != nullptr; link = link->pNext) {
        if (link->sType == type) {
            return reinterpret_cast<const Structure*>(link);
        }
    }
    return nullptr;
}

LaunchShape shape_of(const VkCuLaunchInfoNVX& launch);

// The bytes of a launch's arguments, in either style. pParams needs the kernel's parameters; pExtras does not,
// and wins if a launch has both.
// Throws Error if the launch gives neither what they need nor a block.
Bytes argument_block(const VkCuLaunchInfoNVX& launch, std::span<const Parameter> parameters);

}  // namespace d4r::vulkan
