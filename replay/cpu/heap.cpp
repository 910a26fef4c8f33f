// A first-fit allocator.
#include "replay/cpu/heap.h"

namespace d4r::cpu {

std::optional<std::uint32_t> Heap::allocate(std::uint64_t size) {
    if (size > capacity) {
        return std::nullopt;
    }
    const std::uint32_t needed = round_up(std::max<std::uint64_t>(size, 1), 16);
    const std::lock_guard lock(mutex_);
    if (bytes_.empty()) {
        bytes_.resize(capacity);
        free_[0] = capacity;
    }
    for (const auto& gap : free_) {
        const auto [offset, room] = gap;
        if (room >= needed) {
            free_.erase(offset);
            if (room > needed) {
                free_[offset + needed] = room - needed;
            }
            used_[offset] = needed;
            return offset;
        }
    }
    return std::nullopt;
}

bool Heap::release(std::uint64_t offset) {
    const std::lock_guard lock(mutex_);
    const auto found = offset < capacity ? used_.find(offset) : used_.end();
    if (found == used_.end()) {
        return false;
    }
    const auto gap = free_.insert(used_.extract(found)).position;
    const auto join_with_next = [&](auto first) {
        const auto next = std::next(first);
        if (next != free_.end() && first->first + first->second == next->first) {
            first->second += next->second;
            free_.erase(next);
        }
    };
    join_with_next(gap);
    if (gap != free_.begin()) {
        join_with_next(std::prev(gap));
    }
    return true;
}

MutableByteView Heap::bytes() {
    const std::lock_guard lock(mutex_);
    return bytes_;
}

}  // namespace d4r::cpu
