// Moves chunks between host and device through pinned memory, in batches that overlap with the host's work on them.
#pragma once

#include "replay/backend.h"
#include "replay/cuda/scanner.h"

namespace d4r::replay::cuda {

class Staging {
public:
    explicit Staging(const Driver& driver) : driver_(driver) {}

    // Queues the copies. The chunks also go to the shadow, unless that is 0.
    void upload(DeviceRange range, CUdeviceptr shadow, std::span<const std::uint64_t> chunks, const ChunkFiller& fill);
    void download(DeviceRange range, std::span<const std::uint64_t> chunks, const ChunkTaker& take);

private:
    struct Buffer {
        OwnedPinned memory;
        std::uint64_t capacity = 0;  // in chunks
        OwnedEvent copied;
    };

    // The buffer that was used longer ago, once its copies are done.
    Buffer& next_buffer(std::uint64_t chunks);

    const Driver& driver_;
    std::array<Buffer, 2> buffers_;
    std::size_t turn_ = 0;
};

}  // namespace d4r::replay::cuda
