// Keeps a byte of state for each byte of the chunks that are touched.
#include "replay/cpu_backend/tracer.h"

namespace d4r::replay {

void Tracer::add(ResourceId resource, ByteView bytes) {
    if (!bytes.empty()) {
        watched_.emplace(
            bytes.data() + bytes.size(),
            Watched{resource, bytes.size(), std::vector<std::atomic<Touches*>>(chunk_count(bytes.size()))});
    }
}

Tracer::Touches& Tracer::touches_of(Watched& watched, std::uint64_t chunk) {
    std::atomic<Touches*>& touches = watched.chunks[chunk];
    if (touches == nullptr) {
        const std::lock_guard lock(mutex_);
        if (touches == nullptr) {
            touches = made_.emplace_back(std::make_unique<Touches>()).get();
        }
    }
    return *touches;
}

void Tracer::accessed(ByteView bytes, bool reads) {
    const auto found = watched_.upper_bound(bytes.data());
    if (found == watched_.end() || std::less()(bytes.data(), found->first - found->second.size)) {
        return;
    }
    const std::uint64_t start = bytes.data() - (found->first - found->second.size);
    for (std::uint64_t offset = start; offset < start + bytes.size(); ++offset) {
        std::atomic<std::uint8_t>& touch = touches_of(found->second, offset / chunk_bytes)[offset % chunk_bytes];
        if (reads) {
            touch.store(raw(Touch::read), std::memory_order_relaxed);
        } else {
            std::uint8_t untouched = raw(Touch::none);
            touch.compare_exchange_strong(untouched, raw(Touch::written), std::memory_order_relaxed);
        }
    }
}

void Tracer::sampled(ByteView image) {
    std::unique_lock lock(mutex_);
    if (sampled_.emplace(image.data(), image.size()).second) {
        lock.unlock();
        accessed(image, true);
    }
}

Footprint Tracer::footprint() const {
    Footprint footprint;
    for (const auto& [end, watched] : watched_) {
        for (std::uint64_t chunk = 0; chunk < watched.chunks.size(); ++chunk) {
            if (const Touches* touches = watched.chunks[chunk]) {
                std::vector<Touch>& bytes = footprint[{watched.resource, chunk}];
                for (std::uint64_t at = 0; at < chunk_size(watched.size, chunk); ++at) {
                    bytes.push_back(Touch{(*touches)[at].load(std::memory_order_relaxed)});
                }
            }
        }
    }
    return footprint;
}

}  // namespace d4r::replay
