// Double-buffered chunk transfers, with one copy for each run of neighbouring chunks.
#include "replay/gpu/staging.h"

#include <utility>

namespace d4r::replay::gpu {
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

std::size_t Staging::next_buffer(std::uint64_t chunks) {
    const std::size_t buffer = turn_++ % buffer_count;
    wait_for_mark(buffer);
    if (capacities_[buffer] < chunks) {
        // Two sizes only, since pinning is slow: small replays never pay for the large one.
        const std::uint64_t capacity = chunks <= chunks_per_batch / 16 ? chunks_per_batch / 16 : chunks_per_batch;
        memory_[buffer] = pin(buffer, capacity * chunk_bytes);
        capacities_[buffer] = capacity;
    }
    return buffer;
}

void Staging::upload(DeviceRange range, std::uint64_t shadow, std::span<const std::uint64_t> chunks,
                     const ChunkFiller& fill) {
    while (!chunks.empty()) {
        const auto batch = take_batch(chunks);
        const std::size_t buffer = next_buffer(batch.size());
        const auto slots = lay_out<ChunkSlot>(batch, range.size, memory_[buffer]);
        fill(slots);
        for_each_run(slots, [&](std::uint64_t offset, ByteView bytes) {
            copy_to_device(range.start + offset, bytes);
            if (shadow != 0) {
                copy_within_device(shadow + offset, {range.start + offset, bytes.size()});
            }
        });
        mark(buffer);
    }
}

void Staging::download(DeviceRange range, std::span<const std::uint64_t> chunks, const ChunkTaker& take) {
    std::vector<ChunkView> arriving;
    std::size_t buffer = 0;
    while (!chunks.empty() || !arriving.empty()) {
        const std::vector<ChunkView> views = std::exchange(arriving, {});
        const std::size_t buffer_of_views = buffer;
        if (!chunks.empty()) {
            const auto batch = take_batch(chunks);
            buffer = next_buffer(batch.size());
            arriving = lay_out<ChunkView>(batch, range.size, memory_[buffer]);
            for_each_run(arriving, [&](std::uint64_t offset, ByteView bytes) {
                copy_to_host({const_cast<std::byte*>(bytes.data()), bytes.size()}, range.start + offset);
            });
            mark(buffer);
        }
        if (!views.empty()) {
            wait_for_mark(buffer_of_views);
            take(views);
        }
    }
}

}  // namespace d4r::replay::gpu
