// The Vulkan functions that the example calls, found at run time, and the checking of their results.
#pragma once

#ifndef VK_NO_PROTOTYPES
#define VK_NO_PROTOTYPES
#endif
#include <vulkan/vulkan_core.h>

#include <stdexcept>
#include <string>
#include <vector>

// clang-format off
#define EXAMPLE_INSTANCE_FUNCTIONS(each) \
    each(vkCreateDevice) each(vkDestroyInstance) each(vkDestroySurfaceKHR) each(vkEnumerateDeviceExtensionProperties) \
    each(vkEnumeratePhysicalDevices) each(vkGetDeviceProcAddr) each(vkGetPhysicalDeviceMemoryProperties) \
    each(vkGetPhysicalDeviceProperties) each(vkGetPhysicalDeviceQueueFamilyProperties) \
    each(vkGetPhysicalDeviceSurfaceCapabilitiesKHR) each(vkGetPhysicalDeviceSurfaceFormatsKHR) \
    each(vkGetPhysicalDeviceSurfaceSupportKHR)

#define EXAMPLE_DEVICE_FUNCTIONS(each) \
    each(vkAcquireNextImageKHR) each(vkAllocateCommandBuffers) each(vkAllocateDescriptorSets) each(vkAllocateMemory) \
    each(vkBeginCommandBuffer) each(vkBindBufferMemory) each(vkBindImageMemory) each(vkCmdBeginRendering) \
    each(vkCmdBindDescriptorSets) each(vkCmdBindPipeline) each(vkCmdClearColorImage) \
    each(vkCmdClearDepthStencilImage) each(vkCmdCopyBuffer) each(vkCmdCopyBufferToImage) each(vkCmdCopyImage) \
    each(vkCmdCopyImageToBuffer) each(vkCmdCuLaunchKernelNVX) each(vkCmdDraw) each(vkCmdEndRendering) \
    each(vkCmdFillBuffer) each(vkCmdPipelineBarrier2) each(vkCmdPushConstants) each(vkCmdSetScissor) \
    each(vkCmdSetViewport) each(vkCreateBuffer) each(vkCreateCommandPool) each(vkCreateCuFunctionNVX) \
    each(vkCreateCuModuleNVX) each(vkCreateDescriptorPool) each(vkCreateDescriptorSetLayout) each(vkCreateFence) \
    each(vkCreateGraphicsPipelines) each(vkCreateImage) each(vkCreateImageView) each(vkCreatePipelineLayout) \
    each(vkCreateSampler) each(vkCreateSemaphore) each(vkCreateShaderModule) each(vkCreateSwapchainKHR) \
    each(vkDestroyBuffer) each(vkDestroyCommandPool) each(vkDestroyCuFunctionNVX) each(vkDestroyCuModuleNVX) \
    each(vkDestroyDescriptorPool) each(vkDestroyDescriptorSetLayout) each(vkDestroyDevice) each(vkDestroyFence) \
    each(vkDestroyImage) each(vkDestroyImageView) each(vkDestroyPipeline) each(vkDestroyPipelineLayout) \
    each(vkDestroySampler) each(vkDestroySemaphore) each(vkDestroyShaderModule) each(vkDestroySwapchainKHR) \
    each(vkDeviceWaitIdle) each(vkEndCommandBuffer) each(vkFreeMemory) each(vkGetBufferDeviceAddress) \
    each(vkGetBufferMemoryRequirements) each(vkGetDeviceQueue) each(vkGetImageMemoryRequirements) \
    each(vkGetImageViewHandleNVX) each(vkGetSwapchainImagesKHR) each(vkMapMemory) each(vkQueuePresentKHR) \
    each(vkQueueSubmit2) each(vkResetCommandPool) each(vkResetFences) each(vkUpdateDescriptorSets) \
    each(vkWaitForFences)
// clang-format on

// Calls a function of the table and throws if it fails.
#define VULKAN_CALL(table, name, ...) ::example::vulkan::check((table).name(__VA_ARGS__), #name)

namespace example::vulkan {

// Those of an extension that is not enabled are null.
struct Functions {
#define EXAMPLE_MEMBER(name) PFN_##name name = nullptr;
    EXAMPLE_INSTANCE_FUNCTIONS(EXAMPLE_MEMBER)
    EXAMPLE_DEVICE_FUNCTIONS(EXAMPLE_MEMBER)
#undef EXAMPLE_MEMBER
};

inline void check(VkResult result, const char* what) {
    if (result < VK_SUCCESS) {
        throw std::runtime_error(std::string(what) + " failed with Vulkan error " + std::to_string(result));
    }
}

// Asks one of Vulkan's listing functions for the count and then for the items.
template <class Item, class Function, class... Leading>
std::vector<Item> list_of(Function function, Leading... leading) {
    std::uint32_t count = 0;
    function(leading..., &count, nullptr);
    std::vector<Item> items(count);
    function(leading..., &count, items.data());
    items.resize(count);
    return items;
}

}  // namespace example::vulkan
