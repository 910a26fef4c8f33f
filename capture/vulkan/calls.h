// The Vulkan functions that the layer calls, as tables of whatever lies below it. One that is not offered is null.
#pragma once

#ifndef VK_NO_PROTOTYPES
#define VK_NO_PROTOTYPES
#endif
#include <vulkan/vulkan_core.h>

namespace d4r::capture::vulkan {

// These are newer than the oldest headers that the project builds with.
using PFN_vkGetImageViewHandle64NVX = uint64_t(VKAPI_PTR*)(VkDevice, const VkImageViewHandleInfoNVX*);
using PFN_vkGetDeviceCombinedImageSamplerIndexNVX = uint64_t(VKAPI_PTR*)(VkDevice, uint64_t, uint64_t);
using PFN_vkCmdEndRendering2EXT = void(VKAPI_PTR*)(VkCommandBuffer, const void*);
using PFN_vkCmdEndRendering2KHR = PFN_vkCmdEndRendering2EXT;

struct InstanceCalls {
#define D4R_INSTANCE_CALL(name) PFN_##name name = nullptr;
#define D4R_DEVICE_CALL(name)
#include "capture/vulkan/calls.def"
};

struct DeviceCalls {
#define D4R_INSTANCE_CALL(name)
#define D4R_DEVICE_CALL(name) PFN_##name name = nullptr;
#include "capture/vulkan/calls.def"
};

}  // namespace d4r::capture::vulkan
