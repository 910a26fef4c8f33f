// A swapchain of plain images that nobody sees, for a program with one device, one queue and one window.
#include <xcb/xcb.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <vector>

#include "tests/support/vulkan/layer_chain.h"

// It needs XCB's and Vulkan's types first.
#include <vulkan/vulkan_xcb.h>

namespace d4r::test::offscreen {
namespace {

struct Screen {
    VkInstance instance = nullptr;
    PFN_vkGetInstanceProcAddr find_in_instance = nullptr;
    VkDevice device = nullptr;
    PFN_vkGetDeviceProcAddr find_in_device = nullptr;
    VkQueue queue = nullptr;
    std::vector<VkImage> images;
    std::vector<VkDeviceMemory> memories;
    unsigned acquired = 0;
    unsigned presented = 0;
} screen;

#define D4R_BELOW(name) reinterpret_cast<PFN_##name>(screen.find_in_device(screen.device, #name))

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator, VkInstance* made) {
    screen.find_in_instance =
        take_link<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
            .pfnNextGetInstanceProcAddr;
    const auto create = reinterpret_cast<PFN_vkCreateInstance>(screen.find_in_instance(nullptr, "vkCreateInstance"));
    const VkResult result = create(info, allocator, made);
    screen.instance = *made;
    return result;
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkDevice* made) {
    const auto next = take_link<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    const auto create =
        reinterpret_cast<PFN_vkCreateDevice>(next.pfnNextGetInstanceProcAddr(screen.instance, "vkCreateDevice"));
    const VkResult result = create(physical, info, allocator, made);
    if (result == VK_SUCCESS) {
        screen.device = *made;
        screen.find_in_device = next.pfnNextGetDeviceProcAddr;
        D4R_BELOW(vkGetDeviceQueue)(*made, info->pQueueCreateInfos[0].queueFamilyIndex, 0, &screen.queue);
    }
    return result;
}

// Vulkan's two steps, for a list of one.
template <typename Item>
VkResult offer(const Item& item, std::uint32_t* count, Item* places) {
    *count = 1;
    if (places != nullptr) {
        *places = item;
    }
    return VK_SUCCESS;
}

VkResult create_surface(VkInstance, const VkXcbSurfaceCreateInfoKHR*, const VkAllocationCallbacks*,
                        VkSurfaceKHR* made) {
    *made = reinterpret_cast<VkSurfaceKHR>(&screen);
    return VK_SUCCESS;
}

void destroy_surface(VkInstance, VkSurfaceKHR, const VkAllocationCallbacks*) {}

VkResult surface_support(VkPhysicalDevice, std::uint32_t family, VkSurfaceKHR, VkBool32* answer) {
    *answer = family == 0;
    return VK_SUCCESS;
}

VkResult list_formats(VkPhysicalDevice, VkSurfaceKHR, std::uint32_t* count, VkSurfaceFormatKHR* places) {
    return offer({VK_FORMAT_B8G8R8A8_UNORM, VK_COLOR_SPACE_SRGB_NONLINEAR_KHR}, count, places);
}

VkResult list_modes(VkPhysicalDevice, VkSurfaceKHR, std::uint32_t* count, VkPresentModeKHR* places) {
    return offer(VK_PRESENT_MODE_FIFO_KHR, count, places);
}

VkResult surface_capabilities(VkPhysicalDevice, VkSurfaceKHR, VkSurfaceCapabilitiesKHR* answer) {
    constexpr VkExtent2D size{500, 500};
    *answer = {.minImageCount = 2,
               .currentExtent = size,
               .minImageExtent = size,
               .maxImageExtent = size,
               .maxImageArrayLayers = 1,
               .supportedTransforms = VK_SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
               .currentTransform = VK_SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
               .supportedCompositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
               .supportedUsageFlags = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT};
    return VK_SUCCESS;
}

VkResult add_image(const VkImageCreateInfo& info) {
    VkImage& image = screen.images.emplace_back();
    VkDeviceMemory& memory = screen.memories.emplace_back();
    if (const VkResult result = D4R_BELOW(vkCreateImage)(screen.device, &info, nullptr, &image); result != VK_SUCCESS) {
        return result;
    }
    VkMemoryRequirements needs{};
    D4R_BELOW(vkGetImageMemoryRequirements)(screen.device, image, &needs);
    const VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                       static_cast<std::uint32_t>(std::countr_zero(needs.memoryTypeBits))};
    const VkResult result = D4R_BELOW(vkAllocateMemory)(screen.device, &request, nullptr, &memory);
    return result != VK_SUCCESS ? result : D4R_BELOW(vkBindImageMemory)(screen.device, image, memory, 0);
}

VkResult create_swapchain(VkDevice, const VkSwapchainCreateInfoKHR* info, const VkAllocationCallbacks*,
                          VkSwapchainKHR* made) {
    VkResult result = VK_SUCCESS;
    while (result == VK_SUCCESS && screen.images.size() < info->minImageCount) {
        result = add_image({.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                            .imageType = VK_IMAGE_TYPE_2D,
                            .format = info->imageFormat,
                            .extent = {info->imageExtent.width, info->imageExtent.height, 1},
                            .mipLevels = 1,
                            .arrayLayers = 1,
                            .samples = VK_SAMPLE_COUNT_1_BIT,
                            .usage = info->imageUsage});
    }
    *made = reinterpret_cast<VkSwapchainKHR>(&screen.images);
    return result;
}

void destroy_swapchain(VkDevice device, VkSwapchainKHR, const VkAllocationCallbacks*) {
    for (; !screen.images.empty(); screen.images.pop_back(), screen.memories.pop_back()) {
        D4R_BELOW(vkDestroyImage)(device, screen.images.back(), nullptr);
        D4R_BELOW(vkFreeMemory)(device, screen.memories.back(), nullptr);
    }
    std::fprintf(stderr, "d4r offscreen test layer: %u presents\n", screen.presented);
}

VkResult list_images(VkDevice, VkSwapchainKHR, std::uint32_t* count, VkImage* places) {
    *count = screen.images.size();
    if (places != nullptr) {
        std::copy(screen.images.begin(), screen.images.end(), places);
    }
    return VK_SUCCESS;
}

VkResult acquire(VkDevice, VkSwapchainKHR, std::uint64_t, VkSemaphore semaphore, VkFence fence, std::uint32_t* index) {
    *index = screen.acquired++ % screen.images.size();
    const VkSubmitInfo signal{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                              .signalSemaphoreCount = semaphore == nullptr ? 0U : 1U,
                              .pSignalSemaphores = &semaphore};
    return D4R_BELOW(vkQueueSubmit)(screen.queue, 1, &signal, fence);
}

// The queue is left idle, so that every image is free to be acquired again.
VkResult present(VkQueue queue, const VkPresentInfoKHR* info) {
    const std::vector<VkPipelineStageFlags> stages(info->waitSemaphoreCount, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
    const VkSubmitInfo wait{VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, info->waitSemaphoreCount, info->pWaitSemaphores,
                            stages.data()};
    ++screen.presented;
    const VkResult result = D4R_BELOW(vkQueueSubmit)(queue, 1, &wait, nullptr);
    return result != VK_SUCCESS ? result : D4R_BELOW(vkQueueWaitIdle)(queue);
}

PFN_vkVoidFunction find_in_device(VkDevice device, const char* name) {
    static const Hooks own{
        D4R_HOOK(vkGetDeviceProcAddr, find_in_device),      D4R_HOOK(vkCreateSwapchainKHR, create_swapchain),
        D4R_HOOK(vkDestroySwapchainKHR, destroy_swapchain), D4R_HOOK(vkGetSwapchainImagesKHR, list_images),
        D4R_HOOK(vkAcquireNextImageKHR, acquire),           D4R_HOOK(vkQueuePresentKHR, present)};
    const PFN_vkVoidFunction hook = hook_in(own, name);
    return hook != nullptr ? hook : screen.find_in_device(device, name);
}

PFN_vkVoidFunction find_in_instance(VkInstance instance, const char* name) {
    static const Hooks own{D4R_HOOK(vkGetInstanceProcAddr, find_in_instance),
                           D4R_HOOK(vkGetDeviceProcAddr, find_in_device),
                           D4R_HOOK(vkCreateInstance, create_instance),
                           D4R_HOOK(vkCreateDevice, create_device),
                           D4R_HOOK(vkCreateXcbSurfaceKHR, create_surface),
                           D4R_HOOK(vkDestroySurfaceKHR, destroy_surface),
                           D4R_HOOK(vkGetPhysicalDeviceSurfaceSupportKHR, surface_support),
                           D4R_HOOK(vkGetPhysicalDeviceSurfaceFormatsKHR, list_formats),
                           D4R_HOOK(vkGetPhysicalDeviceSurfacePresentModesKHR, list_modes),
                           D4R_HOOK(vkGetPhysicalDeviceSurfaceCapabilitiesKHR, surface_capabilities)};
    const PFN_vkVoidFunction hook = hook_in(own, name);
    return hook != nullptr || instance == nullptr ? hook : screen.find_in_instance(instance, name);
}

}  // namespace
}  // namespace d4r::test::offscreen

extern "C" VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface* pVersionStruct) {
    pVersionStruct->loaderLayerInterfaceVersion = 2;
    pVersionStruct->pfnGetInstanceProcAddr = d4r::test::offscreen::find_in_instance;
    pVersionStruct->pfnGetDeviceProcAddr = d4r::test::offscreen::find_in_device;
    pVersionStruct->pfnGetPhysicalDeviceProcAddr = nullptr;
    return VK_SUCCESS;
}
