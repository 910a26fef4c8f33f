// Moves chunks between host and device through pinned memory, in batches that overlap with the host's work on them.
#pragma once

#include <array>

#include "replay/backend.h"

namespace d4r::replay::gpu {

struct DeviceRange {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
};

// A back end derives from this, and supplies the copies. They are queued, and run in order.
class Staging {
public:
    virtual ~Staging() = default;

    // Queues the copies. The chunks also go to the shadow, unless that is 0.
    void upload(DeviceRange range, std::uint64_t shadow, std::span<const std::uint64_t> chunks,
                const ChunkFiller& fill);
    void download(DeviceRange range, std::span<const std::uint64_t> chunks, const ChunkTaker& take);

protected:
    static constexpr std::size_t buffer_count = 2;

private:
    // Replaces the pinned memory of a buffer.
    virtual void* pin(std::size_t buffer, std::uint64_t size) = 0;
    virtual void copy_to_device(std::uint64_t address, ByteView bytes) = 0;
    virtual void copy_to_host(MutableByteView bytes, std::uint64_t address) = 0;
    virtual void copy_within_device(std::uint64_t destination, DeviceRange source) = 0;
    // Marks the end of a buffer's copies in the queue, and waits for its last mark, if it has one.
    virtual void mark(std::size_t buffer) = 0;
    virtual void wait_for_mark(std::size_t buffer) = 0;

    // The buffer that was used longer ago, once its copies are done.
    std::size_t next_buffer(std::uint64_t chunks);

    std::array<void*, buffer_count> memory_{};
    std::array<std::uint64_t, buffer_count> capacities_{};  // in chunks
    std::size_t turn_ = 0;
};

}  // namespace d4r::replay::gpu
