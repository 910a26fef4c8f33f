// The layer's place in the loader's chain: instances, devices, and what a physical device claims to have.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "tests/support/vulkan_nvx/device.h"

namespace d4r::test::nvx {
namespace {

struct Instance {
    VkInstance handle = nullptr;
    PFN_vkGetInstanceProcAddr find_below = nullptr;
    // Asked for at once, since the loader later answers with the top of the chain.
    Hooks below;
};

#define D4R_INSTANCE_BELOW(dispatchable, name) reinterpret_cast<PFN_##name>(instance_of(dispatchable).below.at(#name))

// Never destroyed, since a program may leave with a device still open.
struct Tables {
    std::mutex mutex;
    std::map<void*, Instance> instances;
    std::map<void*, Device> devices;
};

Tables& tables() {
    static auto* const only = new Tables;
    return *only;
}

void* key_of(const void* dispatchable) {
    return *static_cast<void* const*>(dispatchable);
}

Instance& instance_of(const void* dispatchable) {
    const std::lock_guard lock(tables().mutex);
    return tables().instances[key_of(dispatchable)];
}

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator, VkInstance* made) {
    const PFN_vkGetInstanceProcAddr find =
        take_link<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
            .pfnNextGetInstanceProcAddr;
    const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
    const VkResult result = create(info, allocator, made);
    if (result == VK_SUCCESS) {
        Instance& instance = instance_of(*made) = {*made, find};
        for (const char* name : {"vkDestroyInstance", "vkEnumerateDeviceExtensionProperties",
                                 "vkGetPhysicalDeviceQueueFamilyProperties", "vkGetPhysicalDeviceSurfaceSupportKHR"}) {
            instance.below[name] = find(*made, name);
        }
    }
    return result;
}

void destroy_instance(VkInstance instance, const VkAllocationCallbacks* allocator) {
    void* const key = key_of(instance);
    D4R_INSTANCE_BELOW(instance, vkDestroyInstance)(instance, allocator);
    const std::lock_guard lock(tables().mutex);
    tables().instances.erase(key);
}

// Vulkan's two steps. `assign(out, item)` fills one place.
template <typename Item, typename Place, typename Assign>
VkResult hand_over(const std::vector<Item>& items, std::uint32_t* count, Place* places, const Assign& assign) {
    *count = places == nullptr ? items.size() : std::min<std::size_t>(*count, items.size());
    for (std::uint32_t index = 0; places != nullptr && index < *count; ++index) {
        assign(places[index], items[index]);
    }
    return *count < items.size() ? VK_INCOMPLETE : VK_SUCCESS;
}

VkResult list_extensions(VkPhysicalDevice physical, const char* layer, std::uint32_t* count,
                         VkExtensionProperties* places) {
    const auto below = D4R_INSTANCE_BELOW(physical, vkEnumerateDeviceExtensionProperties);
    if (layer != nullptr) {
        return below(physical, layer, count, places);
    }
    std::uint32_t found = 0;
    below(physical, nullptr, &found, nullptr);
    std::vector<VkExtensionProperties> all(found);
    below(physical, nullptr, &found, all.data());
    all.resize(found);
    all.push_back({VK_NVX_BINARY_IMPORT_EXTENSION_NAME, 2});
    all.push_back({VK_NVX_IMAGE_VIEW_HANDLE_EXTENSION_NAME, 3});
    return hand_over(all, count, places, [](auto& place, const auto& item) { place = item; });
}

// Two queues that do everything, and a family that does not draw.
std::vector<VkQueueFamilyProperties> families_of(VkPhysicalDevice physical) {
    std::uint32_t count = 1;
    VkQueueFamilyProperties real{};
    D4R_INSTANCE_BELOW(physical, vkGetPhysicalDeviceQueueFamilyProperties)(physical, &count, &real);
    std::vector<VkQueueFamilyProperties> families(2, real);
    families[0].queueCount = 2;
    families[1].queueFlags = VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT;
    return families;
}

void list_families(VkPhysicalDevice physical, std::uint32_t* count, VkQueueFamilyProperties* places) {
    hand_over(families_of(physical), count, places, [](auto& place, const auto& item) { place = item; });
}

void list_families2(VkPhysicalDevice physical, std::uint32_t* count, VkQueueFamilyProperties2* places) {
    hand_over(families_of(physical), count, places,
              [](auto& place, const auto& item) { place.queueFamilyProperties = item; });
}

VkResult surface_support(VkPhysicalDevice physical, std::uint32_t /*family*/, VkSurfaceKHR surface, VkBool32* answer) {
    return D4R_INSTANCE_BELOW(physical, vkGetPhysicalDeviceSurfaceSupportKHR)(physical, 0, surface, answer);
}

void work_until_closed(Device& device) {
    constexpr std::chrono::microseconds shortest_pause{20};
    constexpr std::chrono::microseconds longest_pause{1000};
    for (auto pause = shortest_pause; !device.is_closing;) {
        advance_queues(device);
        pause = device.has_kernels && serve_mailbox(device) ? shortest_pause : std::min(2 * pause, longest_pause);
        std::this_thread::sleep_for(pause);
    }
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkDevice* made) {
    const auto next = take_link<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);

    std::vector<const char*> names(info->ppEnabledExtensionNames,
                                   info->ppEnabledExtensionNames + info->enabledExtensionCount);
    const auto take = [&](std::string_view name) { return std::erase(names, name) != 0; };
    const bool has_kernels = take(VK_NVX_BINARY_IMPORT_EXTENSION_NAME);
    const bool has_handles = take(VK_NVX_IMAGE_VIEW_HANDLE_EXTENSION_NAME);
    take(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME);
    names.push_back(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME);
    const float priority = 1;
    const VkDeviceQueueCreateInfo one_queue{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
    VkDeviceCreateInfo passed = *info;
    passed.enabledExtensionCount = names.size();
    passed.ppEnabledExtensionNames = names.data();
    passed.queueCreateInfoCount = 1;
    passed.pQueueCreateInfos = &one_queue;
    const auto create = reinterpret_cast<PFN_vkCreateDevice>(
        next.pfnNextGetInstanceProcAddr(instance_of(physical).handle, "vkCreateDevice"));
    if (const VkResult result = create(physical, &passed, allocator, made); result != VK_SUCCESS) {
        return result;
    }

    Device& device = device_of(*made);
    device.handle = *made;
    device.find_below = next.pfnNextGetDeviceProcAddr;
    device.has_kernels = has_kernels;
    device.has_handles = has_handles;
    for (const VkDeviceQueueCreateInfo& request : std::span(info->pQueueCreateInfos, info->queueCreateInfoCount)) {
        for (std::uint32_t index = 0; index < request.queueCount; ++index) {
            device.queues[{request.queueFamilyIndex, index}].loader_data = key_of(*made);
        }
    }
    if (device.queues.size() == 1 && device.queues.contains({0, 0})) {
        device.queues.clear();
    }
    D4R_BELOW(device, vkGetDeviceQueue)(*made, 0, 0, &device.real_queue);
    if (has_kernels) {
        open_mailbox(device);
    }
    if (has_kernels || !device.queues.empty()) {
        device.worker = std::thread(work_until_closed, std::ref(device));
    }
    return VK_SUCCESS;
}

void destroy_device(VkDevice handle, const VkAllocationCallbacks* allocator) {
    void* const key = key_of(handle);
    Device& device = device_of(handle);
    D4R_BELOW(device, vkDeviceWaitIdle)(handle);
    device.is_closing = true;
    if (device.worker.joinable()) {
        device.worker.join();
    }
    if (device.has_kernels) {
        close_mailbox(device);
    }
    D4R_BELOW(device, vkDestroyDevice)(handle, allocator);
    const std::lock_guard lock(tables().mutex);
    tables().devices.erase(key);
}

PFN_vkVoidFunction find_in_device(VkDevice handle, const char* name) {
    static const Hooks own{D4R_HOOK(vkGetDeviceProcAddr, find_in_device), D4R_HOOK(vkDestroyDevice, destroy_device)};
    const Device& device = device_of(handle);
    if (const PFN_vkVoidFunction hook = hook_in(kernel_hooks(), name)) {
        return device.has_kernels ? hook : nullptr;
    }
    if (const PFN_vkVoidFunction hook = hook_in(handle_hooks(), name)) {
        return device.has_handles ? hook : nullptr;
    }
    const PFN_vkVoidFunction below = device.find_below(handle, name);
    for (const Hooks* hooks : {&own, &object_hooks(), device.queues.empty() ? &own : &queue_hooks()}) {
        if (const PFN_vkVoidFunction hook = hook_in(*hooks, name); hook != nullptr && below != nullptr) {
            return hook;
        }
    }
    return below;
}

PFN_vkVoidFunction find_in_instance(VkInstance handle, const char* name) {
    static const Hooks own{D4R_HOOK(vkGetInstanceProcAddr, find_in_instance),
                           D4R_HOOK(vkGetDeviceProcAddr, find_in_device),
                           D4R_HOOK(vkCreateInstance, create_instance),
                           D4R_HOOK(vkDestroyInstance, destroy_instance),
                           D4R_HOOK(vkCreateDevice, create_device),
                           D4R_HOOK(vkEnumerateDeviceExtensionProperties, list_extensions),
                           D4R_HOOK(vkGetPhysicalDeviceQueueFamilyProperties, list_families),
                           D4R_HOOK(vkGetPhysicalDeviceQueueFamilyProperties2, list_families2),
                           D4R_HOOK(vkGetPhysicalDeviceQueueFamilyProperties2KHR, list_families2),
                           D4R_HOOK(vkGetPhysicalDeviceSurfaceSupportKHR, surface_support)};
    for (const Hooks* hooks : {&own, &kernel_hooks(), &handle_hooks()}) {
        if (const PFN_vkVoidFunction hook = hook_in(*hooks, name)) {
            return hook;
        }
    }
    return handle == nullptr ? nullptr : instance_of(handle).find_below(handle, name);
}

}  // namespace

void stop(const std::string& message) {
    constexpr int status = 70;
    std::fprintf(stderr, "d4r NVX test layer: %s\n", message.c_str());
    std::_Exit(status);
}

Device& device_of(const void* dispatchable) {
    const std::lock_guard lock(tables().mutex);
    return tables().devices[key_of(dispatchable)];
}

}  // namespace d4r::test::nvx

extern "C" __attribute__((visibility("default"))) VkResult vkNegotiateLoaderLayerInterfaceVersion(
    VkNegotiateLayerInterface* pVersionStruct) {
    pVersionStruct->loaderLayerInterfaceVersion = 2;
    pVersionStruct->pfnGetInstanceProcAddr = d4r::test::nvx::find_in_instance;
    pVersionStruct->pfnGetDeviceProcAddr = d4r::test::nvx::find_in_device;
    pVersionStruct->pfnGetPhysicalDeviceProcAddr = nullptr;
    return VK_SUCCESS;
}
