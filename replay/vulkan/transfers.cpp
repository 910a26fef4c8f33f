// Copies through one staging buffer, a batch at a time.
#include "replay/vulkan/transfers.h"

namespace d4r::replay::vulkan {
namespace {

constexpr std::uint64_t chunks_in_staging = 256;
// 1 GiB, so that the shader's byte offsets fit in 32 bits.
constexpr std::uint64_t chunks_in_comparison = 16384;

constexpr std::uint32_t changes_shader[] = {
#include "replay/vulkan/changes.inc"
};

// The push constants of changes.comp.
struct ComparisonBatch {
    DeviceAddress bytes;
    DeviceAddress shadow;
    DeviceAddress marks;
    std::uint32_t vectors;
    std::uint32_t vectors_in_chunk;
};

}  // namespace

Transfers::Transfers(Device& device, const PipelineCache& cache)
    : device_(device),
      staging_(device, chunks_in_staging * chunk_bytes, Locality::host),
      marks_(device, chunks_in_comparison * sizeof(std::uint32_t), Locality::host),
      comparison_(device, cache, SpirvModule(std::as_bytes(std::span(changes_shader))), {}) {}

void Transfers::for_each_batch(const DeviceResource& resource, std::span<const std::uint64_t> chunks,
                               const BatchMover& move) {
    const std::uint64_t size = resource.resource().size;
    while (!chunks.empty()) {
        const auto batch = chunks.first(std::min(chunks.size(), chunks_in_staging));
        chunks = chunks.subspan(batch.size());
        std::vector<ChunkSlot> slots;
        std::vector<VkBufferCopy> copies;
        for (const std::uint64_t index : batch) {
            if (index >= chunk_count(size)) {
                fail("{} has no chunk {}", name_of(resource.resource()), index);
            }
            const VkBufferCopy copy{index * chunk_bytes, slots.size() * chunk_bytes, chunk_size(size, index)};
            slots.push_back({index, slice(staging_.bytes(), copy.dstOffset, copy.size)});
            if (!copies.empty() && copies.back().srcOffset + copies.back().size == copy.srcOffset) {
                copies.back().size += copy.size;
            } else {
                copies.push_back(copy);
            }
        }
        move(slots, copies);
    }
}

void Transfers::upload(DeviceResource& resource, std::span<const std::uint64_t> chunks, const ChunkFiller& fill) {
    resource.note_upload();
    for_each_batch(resource, chunks, [&](std::span<const ChunkSlot> slots, std::vector<VkBufferCopy>& copies) {
        fill(slots);
        for (VkBufferCopy& copy : copies) {
            std::swap(copy.srcOffset, copy.dstOffset);
        }
        device_.api().vkCmdCopyBuffer(device_.next_step(), staging_.handle(), resource.buffer().handle(), copies.size(),
                                      copies.data());
        // The shadow is filled from the buffer, so that the bytes cross the bus once.
        for (VkBufferCopy& copy : copies) {
            copy.srcOffset = copy.dstOffset;
        }
        device_.api().vkCmdCopyBuffer(device_.next_step(), resource.buffer().handle(), resource.shadow().handle(),
                                      copies.size(), copies.data());
        device_.finish();
    });
}

void Transfers::download(const DeviceResource& resource, std::span<const std::uint64_t> chunks,
                         const ChunkTaker& take) {
    for_each_batch(resource, chunks, [&](std::span<const ChunkSlot> slots, std::vector<VkBufferCopy>& copies) {
        device_.api().vkCmdCopyBuffer(device_.next_step(), resource.buffer().handle(), staging_.handle(), copies.size(),
                                      copies.data());
        device_.finish();
        std::vector<ChunkView> views;
        views.reserve(slots.size());
        for (const ChunkSlot& slot : slots) {
            views.push_back({slot.index, slot.bytes});
        }
        take(views);
    });
}

std::vector<std::uint64_t> Transfers::find_changes(const DeviceResource& resource) {
    std::vector<std::uint64_t> changed;
    const std::uint64_t total = chunk_count(resource.resource().size);
    for (std::uint64_t first = 0; first < total; first += chunks_in_comparison) {
        const std::uint64_t count = std::min(total - first, chunks_in_comparison);
        const std::uint64_t offset = first * chunk_bytes;
        const std::uint64_t size = std::min(count * chunk_bytes, resource.buffer().size() - offset);
        const ComparisonBatch batch{resource.buffer().address() + offset, resource.shadow().address() + offset,
                                    marks_.address(), static_cast<std::uint32_t>(size / Buffer::granule),
                                    chunk_bytes / Buffer::granule};
        std::memset(marks_.bytes().data(), 0, count * sizeof(std::uint32_t));
        VkCommandBuffer commands = device_.next_step();
        comparison_.record_binding(commands, VK_NULL_HANDLE, std::as_bytes(std::span(&batch, 1)));
        device_.api().vkCmdDispatch(commands, count, 1, 1);
        device_.finish();
        for (std::uint64_t index = 0; index < count; ++index) {
            if (read_at<std::uint32_t>(marks_.bytes(), index * sizeof(std::uint32_t)) != 0) {
                changed.push_back(first + index);
            }
        }
    }
    return changed;
}

void Transfers::download_changes(DeviceResource& resource, const ChunkTaker& take) {
    if (resource.take_possible_write()) {
        download(resource, find_changes(resource), take);
    }
}

void Transfers::read(const DeviceResource& resource, std::uint64_t offset, MutableByteView bytes) {
    if (!fits_within(offset, bytes.size(), resource.resource().size)) {
        fail("{} has no {} bytes at offset {}", name_of(resource.resource()), bytes.size(), offset);
    }
    for (std::uint64_t done = 0; done < bytes.size(); done += staging_.size()) {
        const VkBufferCopy copy{offset + done, 0, std::min(bytes.size() - done, staging_.size())};
        device_.api().vkCmdCopyBuffer(device_.next_step(), resource.buffer().handle(), staging_.handle(), 1, &copy);
        device_.finish();
        std::memcpy(bytes.data() + done, staging_.bytes().data(), copy.size);
    }
}

}  // namespace d4r::replay::vulkan
