// Reuses its memory, since touching new pages costs more than the copy.
#include "capture/vulkan/chunk_store.h"

namespace d4r::capture::vulkan {

ChunkStore::Lease::~Lease() {
    const std::lock_guard lock(store_.mutex_);
    store_.free_places_.insert(store_.free_places_.end(), places_.begin(), places_.end());
    store_.places_in_use_ -= places_.size();
}

ByteView ChunkStore::Lease::keep(ByteView chunk) {
    std::byte* place = places_.emplace_back(store_.take_place());
    std::memcpy(place, chunk.data(), chunk.size());
    return {place, chunk.size()};
}

std::byte* ChunkStore::take_place() {
    constexpr std::size_t places_in_slab = 64;
    const std::lock_guard lock(mutex_);
    if (free_places_.empty()) {
        std::byte* slab =
            slabs_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(places_in_slab * chunk_bytes)).get();
        for (std::size_t place = places_in_slab; place-- != 0;) {
            free_places_.push_back(slab + place * chunk_bytes);
        }
    }
    std::byte* place = free_places_.back();
    free_places_.pop_back();
    ++places_in_use_;
    return place;
}

void ChunkStore::trim() {
    const std::lock_guard lock(mutex_);
    if (places_in_use_ == 0) {
        free_places_.clear();
        slabs_.clear();
    }
}

}  // namespace d4r::capture::vulkan
