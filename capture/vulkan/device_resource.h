// A resource of a Vulkan device. Every LiveResource that the layer makes is one of these.
#pragma once

#include "capture/recorder/resources.h"
#include "capture/vulkan/calls.h"

namespace d4r::capture::vulkan {

// The memory that a buffer or an image is bound to.
struct Backing {
    VkDeviceMemory memory = nullptr;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;

    bool overlaps(const Backing& other) const {
        return memory != nullptr && memory == other.memory && offset < other.offset + other.size &&
               other.offset < offset + size;
    }
    friend bool operator==(const Backing&, const Backing&) = default;
};

struct DeviceResource : LiveResource {
    Backing backing;
    VkImage image = nullptr;
    std::uint32_t first_place = 0;  // of its chunks among a gate's digests
};

inline const DeviceResource& on_device(const LiveResource& resource) {
    return static_cast<const DeviceResource&>(resource);
}

}  // namespace d4r::capture::vulkan
