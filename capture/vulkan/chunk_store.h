// Ordinary memory for chunks on their way from a mailbox to the archive.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "formats/chunks.h"

namespace d4r::capture::vulkan {

// Any thread may call. It must outlive its leases.
class ChunkStore {
public:
    // Gives its chunks back when it ends.
    class Lease {
    public:
        explicit Lease(ChunkStore& store) : store_(store) {}
        ~Lease();
        Lease(const Lease&) = delete;
        Lease& operator=(const Lease&) = delete;

        ByteView keep(ByteView chunk);

    private:
        ChunkStore& store_;
        std::vector<std::byte*> places_;
    };

    std::uint64_t bytes_in_use() const { return places_in_use_ * chunk_bytes; }
    // Frees its memory, if none is in use.
    void trim();

private:
    std::byte* take_place();

    std::mutex mutex_;
    std::vector<std::unique_ptr<std::byte[]>> slabs_;
    std::vector<std::byte*> free_places_;
    std::atomic<std::uint64_t> places_in_use_ = 0;
};

}  // namespace d4r::capture::vulkan
