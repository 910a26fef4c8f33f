// Double-buffered chunk transfers, with one copy for each run of neighbouring chunks.
#include "replay/cuda/staging.h"

namespace d4r::replay::cuda {
namespace {

// 16 MiB: enough chunks for every processor, and pinned in 7 ms.
constexpr std::uint64_t chunks_per_batch = 256;

std::span<const std::uint64_t> take_batch(std::span<const std::uint64_t>& chunks) {
    const auto batch = chunks.first(std::min<std::uint64_t>(chunks.size(), chunks_per_batch));
    chunks = chunks.subspan(batch.size());
    return batch;
}

// ChunkSlots or ChunkViews, side by side in a buffer.
template <typename Chunk>
std::vector<Chunk> lay_out(std::span<const std::uint64_t> batch, std::uint64_t resource_size, void* buffer) {
    std::vector<Chunk> chunks;
    for (const std::uint64_t index : batch) {
        if (index >= chunk_count(resource_size)) {
            fail("a resource of {} bytes has no chunk {}", resource_size, index);
        }
        std::byte* start = static_cast<std::byte*>(buffer) + chunks.size() * chunk_bytes;
        chunks.push_back({index, {start, chunk_size(resource_size, index)}});
    }
    return chunks;
}

// Calls copy(offset in the resource, bytes in the buffer).
template <typename Chunk, typename Copy>
void for_each_run(const std::vector<Chunk>& chunks, const Copy& copy) {
    for (std::size_t first = 0, last = 0; first < chunks.size(); first = ++last) {
        while (last + 1 < chunks.size() && chunks[last + 1].index == chunks[last].index + 1) {
            ++last;
        }
        copy(chunks[first].index * chunk_bytes,
             std::span(chunks[first].bytes.data(), (last - first) * chunk_bytes + chunks[last].bytes.size()));
    }
}

}  // namespace

Staging::Buffer& Staging::next_buffer(std::uint64_t chunks) {
    Buffer& buffer = buffers_[turn_++ % buffers_.size()];
    if (!buffer.copied) {
        buffer.copied = create_event(driver_, CU_EVENT_DISABLE_TIMING);
    } else {
        D4R_CHECK(driver_, cuEventSynchronize, buffer.copied.get());
    }
    if (buffer.capacity < chunks) {
        // Two sizes only, since pinning is slow: small replays never pay for the large one.
        const std::uint64_t capacity = chunks <= chunks_per_batch / 16 ? chunks_per_batch / 16 : chunks_per_batch;
        void* memory = nullptr;
        D4R_CHECK(driver_, cuMemHostAlloc, &memory, capacity * chunk_bytes, 0);
        buffer.memory = {driver_, memory};
        buffer.capacity = capacity;
    }
    return buffer;
}

void Staging::upload(DeviceRange range, CUdeviceptr shadow, std::span<const std::uint64_t> chunks,
                     const ChunkFiller& fill) {
    while (!chunks.empty()) {
        const auto batch = take_batch(chunks);
        const Buffer& buffer = next_buffer(batch.size());
        const auto slots = lay_out<ChunkSlot>(batch, range.size, buffer.memory.get());
        fill(slots);
        for_each_run(slots, [&](std::uint64_t offset, ByteView bytes) {
            D4R_CHECK(driver_, cuMemcpyHtoDAsync_v2, range.start + offset, bytes.data(), bytes.size(), nullptr);
            if (shadow != 0) {
                D4R_CHECK(driver_, cuMemcpyDtoDAsync_v2, shadow + offset, range.start + offset, bytes.size(), nullptr);
            }
        });
        D4R_CHECK(driver_, cuEventRecord, buffer.copied.get(), nullptr);
    }
}

void Staging::download(DeviceRange range, std::span<const std::uint64_t> chunks, const ChunkTaker& take) {
    std::vector<ChunkView> arriving;
    CUevent arrived = nullptr;
    while (!chunks.empty() || !arriving.empty()) {
        const std::vector<ChunkView> views = std::exchange(arriving, {});
        CUevent views_arrived = arrived;
        if (!chunks.empty()) {
            const auto batch = take_batch(chunks);
            const Buffer& buffer = next_buffer(batch.size());
            arriving = lay_out<ChunkView>(batch, range.size, buffer.memory.get());
            for_each_run(arriving, [&](std::uint64_t offset, ByteView bytes) {
                D4R_CHECK(driver_, cuMemcpyDtoHAsync_v2, const_cast<std::byte*>(bytes.data()), range.start + offset,
                          bytes.size(), nullptr);
            });
            arrived = buffer.copied.get();
            D4R_CHECK(driver_, cuEventRecord, arrived, nullptr);
        }
        if (!views.empty()) {
            D4R_CHECK(driver_, cuEventSynchronize, views_arrived);
            take(views);
        }
    }
}

}  // namespace d4r::replay::cuda
