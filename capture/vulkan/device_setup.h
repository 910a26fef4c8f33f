// What the layer needs of a device that can launch kernels, and what it says of that device in the archive.
#pragma once

#include "capture/vulkan/device.h"
#include "formats/launch.h"

namespace d4r::capture::vulkan {

// The program's description of a device, with buffer addresses turned on if it launches kernels without them.
class DeviceRequest {
public:
    DeviceRequest(const Instance& instance, VkPhysicalDevice physical, const VkDeviceCreateInfo& given);
    ~DeviceRequest();
    DeviceRequest(const DeviceRequest&) = delete;
    DeviceRequest& operator=(const DeviceRequest&) = delete;

    const VkDeviceCreateInfo& info() const { return info_; }

private:
    VkDeviceCreateInfo info_;
    std::vector<const char*> extensions_;
    VkPhysicalDeviceBufferDeviceAddressFeatures addresses_{};
    VkBool32* borrowed_ = nullptr;  // a feature in the program's own chain, which is on for the call
};

Provenance describe_device(const Device& device);

}  // namespace d4r::capture::vulkan
