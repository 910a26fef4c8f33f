// Moves chunks between the host and resident resources, and finds on the device those that a run has changed.
#pragma once

#include "replay/vulkan/pipeline.h"
#include "replay/vulkan/resource.h"

namespace d4r::replay::vulkan {

// The contracts are those of Backend.
class Transfers {
public:
    Transfers(Device& device, const PipelineCache& cache);

    void upload(DeviceResource& resource, std::span<const std::uint64_t> chunks, const ChunkFiller& fill);
    void download(const DeviceResource& resource, std::span<const std::uint64_t> chunks, const ChunkTaker& take);
    void download_changes(DeviceResource& resource, const ChunkTaker& take);
    void read(const DeviceResource& resource, std::uint64_t offset, MutableByteView bytes);

private:
    // Calls `move` for each batch that fits into staging memory, with its slots there and the copies into them.
    using BatchMover = std::function<void(std::span<const ChunkSlot>, std::vector<VkBufferCopy>&)>;
    void for_each_batch(const DeviceResource& resource, std::span<const std::uint64_t> chunks, const BatchMover& move);
    std::vector<std::uint64_t> find_changes(const DeviceResource& resource);

    Device& device_;
    Buffer staging_;
    Buffer marks_;
    Pipeline comparison_;
};

}  // namespace d4r::replay::vulkan
