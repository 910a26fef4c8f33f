// Picks memory types, and makes buffers.
#include "replay/vulkan/memory.h"

namespace d4r::replay::vulkan {
namespace {

// Drivers list plainer and faster types first.
std::optional<std::uint32_t> first_memory_type(const Features& features, std::uint32_t allowed,
                                               VkMemoryPropertyFlags wanted) {
    for (std::uint32_t index = 0; index < features.memory.memoryTypeCount; ++index) {
        if ((allowed >> index & 1) != 0 && (features.memory.memoryTypes[index].propertyFlags & wanted) == wanted) {
            return index;
        }
    }
    return std::nullopt;
}

}  // namespace

Owned<VkDeviceMemory> allocate_memory(const Device& device, const VkMemoryRequirements& needs, Locality locality) {
    const bool for_host = locality == Locality::host;
    const VkMemoryPropertyFlags required =
        for_host ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT : 0;
    const VkMemoryPropertyFlags preferred =
        for_host ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    auto type = first_memory_type(device.features(), needs.memoryTypeBits, required | preferred);
    if (!type) {
        type = first_memory_type(device.features(), needs.memoryTypeBits, required);
    }
    const VkPhysicalDeviceMemoryProperties& memory = device.features().memory;
    if (!type || needs.size > memory.memoryHeaps[memory.memoryTypes[*type].heapIndex].size) {
        refuse("{} has no memory that holds {}; choose another --device", device.name(), byte_count_text(needs.size));
    }
    const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                          .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, *type};
    return device.create<VkDeviceMemory>(device.api().vkAllocateMemory, device.api().vkFreeMemory, info,
                                         "vkAllocateMemory");
}

Buffer::Buffer(const Device& device, std::uint64_t least_size, Locality locality)
    : size_(round_up(std::max(least_size, granule), granule)) {
    const Features& features = device.features();
    const std::uint64_t largest =
        std::min(features.properties11.maxMemoryAllocationSize, features.properties13.maxBufferSize);
    if (std::max(least_size, size_) > largest) {
        refuse("it needs a buffer of {}, and the largest on {} has {}; choose another --device",
               byte_count_text(least_size), device.name(), byte_count_text(largest));
    }
    const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                  .size = size_,
                                  .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                           VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                                           VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
                                           VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT |
                                           VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
    buffer_ = D4R_VK_CREATE(device, Buffer, info);
    VkMemoryRequirements needs{};
    device.api().vkGetBufferMemoryRequirements(device.handle(), handle(), &needs);
    memory_ = allocate_memory(device, needs, locality);
    D4R_VK_CHECK(device, vkBindBufferMemory, device.handle(), handle(), memory_.get(), 0);

    const VkBufferDeviceAddressInfo address_info{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr, handle()};
    address_ = DeviceAddress{device.api().vkGetBufferDeviceAddress(device.handle(), &address_info)};
    if (locality == Locality::host) {
        void* mapped = nullptr;
        D4R_VK_CHECK(device, vkMapMemory, device.handle(), memory_.get(), 0, VK_WHOLE_SIZE, 0, &mapped);
        bytes_ = {static_cast<std::byte*>(mapped), size_};
    }
}

void Buffer::record_clear(Device& device) const {
    device.api().vkCmdFillBuffer(device.next_step(), handle(), 0, size_, 0);
}

void Buffer::record_copy_from(Device& device, const Buffer& source) const {
    const VkBufferCopy whole{0, 0, size_};
    device.api().vkCmdCopyBuffer(device.next_step(), source.handle(), handle(), 1, &whole);
}

}  // namespace d4r::replay::vulkan
