// Device memory, and buffers that own theirs.
#pragma once

#include "replay/vulkan/device.h"

namespace d4r::replay::vulkan {

enum class Locality { device, host };

// Memory for the host is coherent, and cached if the device has such.
Owned<VkDeviceMemory> allocate_memory(const Device& device, const VkMemoryRequirements& needs, Locality locality);

// Fit for every use that a compute shader or a copy has for a buffer. It starts with arbitrary bytes.
class Buffer {
public:
    // Every buffer is a whole number of these, so that shaders and fills can work in whole vectors.
    static constexpr std::uint64_t granule = 16;

    Buffer(const Device& device, std::uint64_t least_size, Locality locality);

    VkBuffer handle() const { return buffer_.get(); }
    std::uint64_t size() const { return size_; }
    DeviceAddress address() const { return address_; }
    // Empty unless the buffer is the host's.
    MutableByteView bytes() const { return bytes_; }

    void record_clear(Device& device) const;
    // From a buffer of the same size.
    void record_copy_from(Device& device, const Buffer& source) const;

private:
    std::uint64_t size_;
    Owned<VkDeviceMemory> memory_;
    Owned<VkBuffer> buffer_;
    DeviceAddress address_{};
    MutableByteView bytes_;
};

}  // namespace d4r::replay::vulkan
