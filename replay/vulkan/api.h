// Vulkan's functions, found at run time, and ownership of the objects that they make.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <string_view>
#include <utility>
#include <vector>

#include "replay/backend.h"

// clang-format off
#define D4R_VULKAN_FUNCTIONS(each) \
    each(vkAllocateCommandBuffers) each(vkAllocateDescriptorSets) each(vkAllocateMemory) each(vkBeginCommandBuffer) \
    each(vkBindBufferMemory) each(vkBindImageMemory) each(vkCmdBindDescriptorSets) each(vkCmdBindPipeline) \
    each(vkCmdCopyBuffer) each(vkCmdCopyBufferToImage) each(vkCmdCopyImageToBuffer) each(vkCmdDispatch) \
    each(vkCmdFillBuffer) each(vkCmdPipelineBarrier) each(vkCmdPushConstants) each(vkCmdResetQueryPool) \
    each(vkCmdUpdateBuffer) each(vkCmdWriteTimestamp) each(vkCreateBuffer) each(vkCreateBufferView) \
    each(vkCreateCommandPool) each(vkCreateComputePipelines) each(vkCreateDebugUtilsMessengerEXT) \
    each(vkCreateDescriptorPool) each(vkCreateDescriptorSetLayout) each(vkCreateDevice) each(vkCreateFence) \
    each(vkCreateImage) each(vkCreateImageView) each(vkCreatePipelineCache) each(vkCreatePipelineLayout) \
    each(vkCreateQueryPool) each(vkCreateSampler) each(vkCreateShaderModule) each(vkDestroyBuffer) \
    each(vkDestroyBufferView) each(vkDestroyCommandPool) each(vkDestroyDebugUtilsMessengerEXT) \
    each(vkDestroyDescriptorPool) each(vkDestroyDescriptorSetLayout) each(vkDestroyDevice) each(vkDestroyFence) \
    each(vkDestroyImage) each(vkDestroyImageView) each(vkDestroyInstance) each(vkDestroyPipeline) \
    each(vkDestroyPipelineCache) each(vkDestroyPipelineLayout) each(vkDestroyQueryPool) each(vkDestroySampler) \
    each(vkDestroyShaderModule) each(vkDeviceWaitIdle) each(vkEndCommandBuffer) \
    each(vkEnumerateDeviceExtensionProperties) each(vkEnumeratePhysicalDevices) each(vkFreeMemory) \
    each(vkGetBufferDeviceAddress) each(vkGetBufferMemoryRequirements) each(vkGetDeviceQueue) \
    each(vkGetImageMemoryRequirements) each(vkGetPhysicalDeviceFeatures2) each(vkGetPhysicalDeviceFormatProperties2) \
    each(vkGetPhysicalDeviceImageFormatProperties) each(vkGetPhysicalDeviceMemoryProperties) \
    each(vkGetPhysicalDeviceProperties) each(vkGetPhysicalDeviceProperties2) \
    each(vkGetPhysicalDeviceQueueFamilyProperties) each(vkGetPipelineCacheData) \
    each(vkGetPipelineExecutablePropertiesKHR) each(vkGetPipelineExecutableStatisticsKHR) each(vkGetQueryPoolResults) \
    each(vkMapMemory) each(vkQueueSubmit) each(vkResetFences) each(vkUpdateDescriptorSets) each(vkWaitForFences)
// clang-format on

namespace d4r::replay::vulkan {

// Opens the system's loader for the rest of the process's life. Throws Error where there is none.
PFN_vkGetInstanceProcAddr open_loader();

// The functions of an extension may be called only if it is enabled.
struct Api {
    Api(PFN_vkGetInstanceProcAddr find, VkInstance instance);

#define D4R_MEMBER(name) PFN_##name name;
    D4R_VULKAN_FUNCTIONS(D4R_MEMBER)
#undef D4R_MEMBER
};

// "VK_ERROR_DEVICE_LOST"
std::string name_of(VkResult result);

// Throws LaunchFault for a lost device, Refusal when memory runs out, and Error for any other failure.
void check(VkResult result, std::string_view function);

template <typename... Arguments>
[[noreturn]] void refuse(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    throw Refusal(text(pattern, arguments...));
}

// Calls list(&count, items) in Vulkan's two steps.
template <typename Item, typename List>
std::vector<Item> enumerate(const Item& blank, List list) {
    std::uint32_t count = 0;
    list(&count, static_cast<Item*>(nullptr));
    std::vector<Item> items(count, blank);
    list(&count, items.data());
    items.resize(count);
    return items;
}

// An object that its parent destroys. The parent must outlive it.
template <typename Handle, typename Parent = VkDevice>
class Owned {
public:
    using Destroy = void(VKAPI_PTR*)(Parent, Handle, const VkAllocationCallbacks*);

    Owned() = default;
    Owned(Parent parent, Handle handle, Destroy destroy) : parent_(parent), handle_(handle), destroy_(destroy) {}
    Owned(Owned&& other) noexcept { *this = std::move(other); }
    Owned& operator=(Owned&& other) noexcept {
        std::swap(parent_, other.parent_);
        std::swap(handle_, other.handle_);
        std::swap(destroy_, other.destroy_);
        return *this;
    }
    ~Owned() {
        if (handle_ != VK_NULL_HANDLE) {
            destroy_(parent_, handle_, nullptr);
        }
    }

    Handle get() const { return handle_; }

private:
    Parent parent_ = VK_NULL_HANDLE;
    Handle handle_ = VK_NULL_HANDLE;
    Destroy destroy_ = nullptr;
};

}  // namespace d4r::replay::vulkan
