// A set of chunk ids that forgets the oldest, so that a long recording needs no more memory than a short one.
#pragma once

#include <vector>

#include "formats/chunks.h"

namespace d4r::archive {

// Holds at least the last `remembered` ids that were inserted or found. No id may be constant. Not thread-safe.
class RecentIds {
public:
    // The default is 8 GiB of chunks, in 8 MiB.
    explicit RecentIds(std::size_t remembered = std::size_t{1} << 17) : remembered_(remembered) {}

    bool contains(ChunkId id);
    void insert(ChunkId id);
    void clear();

private:
    // Open addressing, at most half full. A constant id marks a free slot.
    struct Table {
        std::vector<ChunkId> slots = std::vector<ChunkId>(64);
        std::size_t count = 0;

        ChunkId& slot_for(ChunkId id);
    };

    std::size_t remembered_;
    Table newer_;
    Table older_;
};

}  // namespace d4r::archive
