// The layer's side of the loader's protocol: it joins the chains of instances and devices, and hands out its hooks.
#include "capture/vulkan/calls.h"
// The loader's header must follow the one that turns prototypes off.
#include <vulkan/vk_layer.h>

#include <algorithm>
#include <cstring>

#include "capture/vulkan/device_recorder.h"
#include "capture/vulkan/device_setup.h"
#include "capture/vulkan/hooks.h"

namespace d4r::capture::vulkan {
namespace {

PFN_vkVoidFunction hook_named(std::span<const Hook> hooks, const char* name) {
    for (const Hook& hook : hooks) {
        if (std::strcmp(hook.name, name) == 0) {
            return hook.function;
        }
    }
    return nullptr;
}

PFN_vkVoidFunction hook_over(PFN_vkVoidFunction below, std::initializer_list<std::span<const Hook>> tables,
                             const char* name) {
    for (const std::span<const Hook> hooks : tables) {
        if (const PFN_vkVoidFunction hook = hook_named(hooks, name); hook != nullptr && below != nullptr) {
            return hook;
        }
    }
    return below;
}

// The loader chains its own structures to the program's, and each layer advances the link in them.
template <typename Link>
Link* loader_structure(const void* chain, VkStructureType type, VkLayerFunction function) {
    auto* link = static_cast<Link*>(const_cast<void*>(chain));
    while (link != nullptr && (link->sType != type || link->function != function)) {
        link = static_cast<Link*>(const_cast<void*>(link->pNext));
    }
    return link;
}

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                         VkInstance* handle) noexcept {
    auto* link = loader_structure<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO,
                                                             VK_LAYER_LINK_INFO);
    if (link == nullptr) {
        return VK_ERROR_INITIALIZATION_FAILED;
    }
    const PFN_vkGetInstanceProcAddr find = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
    const VkResult result = create(info, allocator, handle);
    if (result != VK_SUCCESS) {
        return result;
    }
    Instance& instance = add_instance(*handle);
    instance.handle = *handle;
    instance.find_next = find;
    if (info->pApplicationInfo != nullptr && info->pApplicationInfo->apiVersion != 0) {
        instance.api_version = info->pApplicationInfo->apiVersion;
    }
#define D4R_INSTANCE_CALL(name) instance.next.name = reinterpret_cast<PFN_##name>(find(*handle, #name));
#define D4R_DEVICE_CALL(name)
#include "capture/vulkan/calls.def"
    return VK_SUCCESS;
}

void destroy_instance(VkInstance handle, const VkAllocationCallbacks* allocator) noexcept {
    if (const Instance* instance = find_instance(handle)) {
        const PFN_vkDestroyInstance destroy = instance->next.vkDestroyInstance;
        remove_instance(*instance);
        destroy(handle, allocator);
    }
}

PFN_vkVoidFunction find_recorded(const Device& device, const char* name) {
    const PFN_vkVoidFunction below = device.find_next(device.handle, name);
    return device.recorder ? hook_over(below, {object_hooks(), command_hooks()}, name) : below;
}

void fill_table(DeviceCalls& calls, const auto& find) {
#define D4R_INSTANCE_CALL(name)
#define D4R_DEVICE_CALL(name) calls.name = reinterpret_cast<PFN_##name>(find(#name));
#include "capture/vulkan/calls.def"
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkDevice* handle) noexcept {
    constexpr VkStructureType type = VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO;
    auto* link = loader_structure<VkLayerDeviceCreateInfo>(info->pNext, type, VK_LAYER_LINK_INFO);
    const auto* callback = loader_structure<VkLayerDeviceCreateInfo>(info->pNext, type, VK_LOADER_DATA_CALLBACK);
    const Instance* instance = find_instance(physical);
    if (link == nullptr || callback == nullptr || instance == nullptr) {
        return VK_ERROR_INITIALIZATION_FAILED;
    }
    const VkLayerDeviceLink below = *link->u.pLayerInfo;
    link->u.pLayerInfo = below.pNext;
    const auto create =
        reinterpret_cast<PFN_vkCreateDevice>(below.pfnNextGetInstanceProcAddr(instance->handle, "vkCreateDevice"));
    const DeviceRequest request(*instance, physical, *info);
    info = &request.info();
    const VkResult result = create(physical, info, allocator, handle);
    if (result != VK_SUCCESS) {
        return result;
    }
    Device& device = add_device(*handle);
    device.handle = *handle;
    device.physical = physical;
    device.instance = instance;
    device.extensions.assign(info->ppEnabledExtensionNames,
                             info->ppEnabledExtensionNames + info->enabledExtensionCount);
    for (const VkDeviceQueueCreateInfo& queues : std::span(info->pQueueCreateInfos, info->queueCreateInfoCount)) {
        if (std::count(device.queue_families.begin(), device.queue_families.end(), queues.queueFamilyIndex) == 0) {
            device.queue_families.push_back(queues.queueFamilyIndex);
        }
        device.queue_count += queues.queueCount;
    }
    instance->next.vkGetPhysicalDeviceMemoryProperties(physical, &device.memory);
    device.find_next = below.pfnNextGetDeviceProcAddr;
    device.adopt = callback->u.pfnSetDeviceLoaderData;
    fill_table(device.next, [&](const char* name) { return device.find_next(device.handle, name); });
    if (Session* session =
            device.has_extension(VK_NVX_BINARY_IMPORT_EXTENSION_NAME) ? Session::of_process() : nullptr) {
        device.recorder = std::make_shared<DeviceRecorder>(device, *session);
    }
    fill_table(device.recorded, [&](const char* name) { return find_recorded(device, name); });
    return VK_SUCCESS;
}

void destroy_device(VkDevice handle, const VkAllocationCallbacks* allocator) noexcept {
    if (handle != nullptr) {
        Device& device = device_of(handle);
        device.presents.reset();
        device.recorder.reset();
        take_device(handle)->next.vkDestroyDevice(handle, allocator);
    }
}

void get_queue(VkDevice handle, std::uint32_t family, std::uint32_t index, VkQueue* queue) noexcept {
    Device& device = device_of(handle);
    device.next.vkGetDeviceQueue(handle, family, index, queue);
    device.note_queue(*queue, family);
}

void get_queue2(VkDevice handle, const VkDeviceQueueInfo2* info, VkQueue* queue) noexcept {
    Device& device = device_of(handle);
    device.next.vkGetDeviceQueue2(handle, info, queue);
    device.note_queue(*queue, info->queueFamilyIndex);
}

// What is not hooked goes straight to the next layer, and costs nothing.
PFN_vkVoidFunction find_in_device(VkDevice handle, const char* name) noexcept {
    static const Hook own[] = {D4R_HOOK(vkGetDeviceProcAddr, find_in_device), D4R_HOOK(vkDestroyDevice, destroy_device),
                               D4R_HOOK(vkGetDeviceQueue, get_queue), D4R_HOOK(vkGetDeviceQueue2, get_queue2)};
    return hook_over(find_recorded(device_of(handle), name), {own, present_hooks()}, name);
}

// The loader sends device functions that a program looks up in the instance through each device's own table.
PFN_vkVoidFunction find_in_instance(VkInstance handle, const char* name) noexcept {
    static const Hook own[] = {D4R_HOOK(vkGetInstanceProcAddr, find_in_instance),
                               D4R_HOOK(vkCreateInstance, create_instance),
                               D4R_HOOK(vkDestroyInstance, destroy_instance), D4R_HOOK(vkCreateDevice, create_device),
                               D4R_HOOK(vkGetDeviceProcAddr, find_in_device)};
    if (const PFN_vkVoidFunction hook = hook_named(own, name)) {
        return hook;
    }
    const Instance* instance = find_instance(handle);
    return instance == nullptr ? nullptr : instance->find_next(handle, name);
}

}  // namespace
}  // namespace d4r::capture::vulkan

extern "C" [[gnu::visibility("default")]] VkResult vkNegotiateLoaderLayerInterfaceVersion(
    VkNegotiateLayerInterface* pVersionStruct) {
    constexpr std::uint32_t version = 2;
    if (pVersionStruct->loaderLayerInterfaceVersion < version) {
        return VK_ERROR_INITIALIZATION_FAILED;
    }
    pVersionStruct->loaderLayerInterfaceVersion = version;
    pVersionStruct->pfnGetInstanceProcAddr = d4r::capture::vulkan::find_in_instance;
    pVersionStruct->pfnGetDeviceProcAddr = d4r::capture::vulkan::find_in_device;
    pVersionStruct->pfnGetPhysicalDeviceProcAddr = nullptr;
    return VK_SUCCESS;
}
