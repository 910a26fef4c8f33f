// Works out which launches of a lean archive have to run for a selection, and how long their results must be kept.
#pragma once

#include <unordered_map>

#include "formats/archive/reader.h"

namespace d4r::replay {

// Whether a chunk id is a digest of produced bytes. It remembers, since the index is slow to ask for every launch.
class DigestTest {
public:
    explicit DigestTest(const ArchiveReader& archive) : archive_(archive) {}

    bool operator()(ChunkId id);

private:
    const ArchiveReader& archive_;
    std::unordered_map<ChunkId, bool, ChunkIdHash> known_;
};

struct LeanStep {
    LaunchEntry entry;
    bool is_selected = false;
    bool produces = false;  // it has results that only running it gives
};

struct LeanPlan {
    // From the full states that the selected launches follow. Reads records and trees, and no chunk of a state.
    LeanPlan(const ArchiveReader& archive, std::span<const LaunchEntry> selected);

    // The selected launches, and those whose results they need, by index.
    std::vector<LeanStep> steps;
    // For each digest that a step starts from, the index of the last such launch.
    std::unordered_map<ChunkId, std::uint64_t, ChunkIdHash> last_uses;
};

// Whether the chunk at this place of a launch's `after` has to come from running it.
inline bool is_produced(const Launch& launch, ChunkId before, ChunkId after, DigestTest& is_digest) {
    return launch.lean && launch.lean->kept_because.empty() && before != after && is_digest(after);
}

}  // namespace d4r::replay
