// What the layer keeps for each of the program's instances and devices.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "capture/vulkan/calls.h"

namespace d4r::capture::vulkan {

class DeviceRecorder;
class Presents;

struct Instance {
    VkInstance handle = nullptr;
    std::uint32_t api_version = VK_API_VERSION_1_0;  // that the program asked for
    PFN_vkGetInstanceProcAddr find_next = nullptr;
    InstanceCalls next;
};

class Device {
public:
    VkDevice handle = nullptr;
    VkPhysicalDevice physical = nullptr;
    const Instance* instance = nullptr;
    std::vector<std::string> extensions;  // those that are enabled
    std::vector<std::uint32_t> queue_families;
    std::uint32_t queue_count = 0;
    VkPhysicalDeviceMemoryProperties memory{};

    PFN_vkGetDeviceProcAddr find_next = nullptr;
    // The next layer, or the driver.
    DeviceCalls next;
    // The same, seen through the recorder's hooks. The hooks for presents pass the program's calls on to these.
    DeviceCalls recorded;
    // A command buffer that the layer allocates for itself must be given to this before its first use.
    VkResult(VKAPI_PTR* adopt)(VkDevice, void*) = nullptr;

    // Both are let go just before the device is destroyed, in this order.
    std::shared_ptr<Presents> presents;
    std::shared_ptr<DeviceRecorder> recorder;  // null unless the device can launch kernels

    bool has_extension(std::string_view name) const;
    // The first of the allowed memory types that has all these properties.
    std::optional<std::uint32_t> memory_type(std::uint32_t allowed, VkMemoryPropertyFlags properties) const;

    // Any thread may call these.
    void note_queue(VkQueue queue, std::uint32_t family);
    std::uint32_t family_of(VkQueue queue) const;

private:
    mutable std::mutex queues_mutex_;
    std::unordered_map<VkQueue, std::uint32_t> families_;
};

// Any thread may call these. A handle is that of the object itself, or of a physical device, queue or command buffer.
Instance& add_instance(VkInstance handle);
Instance* find_instance(const void* handle);
void remove_instance(const Instance& instance);
Device& add_device(VkDevice handle);
Device& device_of(const void* handle);
// For a device that is about to be destroyed, after which its handle cannot be read.
std::unique_ptr<Device> take_device(VkDevice handle);

}  // namespace d4r::capture::vulkan
