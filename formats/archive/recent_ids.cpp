// Two generations of a flat hash table: when the newer is full, the older is dropped.
#include "formats/archive/recent_ids.h"

#include <utility>

namespace d4r::archive {

ChunkId& RecentIds::Table::slot_for(ChunkId id) {
    for (std::size_t position = ChunkIdHash()(id);; ++position) {
        ChunkId& slot = slots[position & (slots.size() - 1)];
        if (slot == id || is_constant(slot)) {
            return slot;
        }
    }
}

bool RecentIds::contains(ChunkId id) {
    if (newer_.slot_for(id) == id) {
        return true;
    }
    if (older_.slot_for(id) != id) {
        return false;
    }
    insert(id);
    return true;
}

void RecentIds::insert(ChunkId id) {
    if (newer_.slot_for(id) == id) {
        return;
    }
    if (newer_.count == remembered_) {
        std::swap(newer_, older_);
        newer_.slots.assign(older_.slots.size(), ChunkId{});
        newer_.count = 0;
    } else if (2 * newer_.count == newer_.slots.size()) {
        for (const ChunkId known : std::exchange(newer_.slots, std::vector<ChunkId>(2 * newer_.slots.size()))) {
            if (!is_constant(known)) {
                newer_.slot_for(known) = known;
            }
        }
    }
    newer_.slot_for(id) = id;
    ++newer_.count;
}

void RecentIds::clear() {
    newer_ = {};
    older_ = {};
}

}  // namespace d4r::archive
