// Consecutive launches, taken as one: what they reach, as they found it and as they left it.
#pragma once

#include <map>

#include "formats/archive/reader.h"

namespace d4r::replay {

struct Reached {
    Resource resource;
    ResourceUse use;  // the first launch's that reaches it, with the last one's `after`
};

struct Excerpt {
    Excerpt() = default;
    // Throws Refusal for a flawed launch that may not or cannot be replayed, and Error for damage.
    Excerpt(const ArchiveReader& archive, std::span<const LaunchEntry> selected, bool allow_flawed);

    // Null if no launch reaches it.
    const Reached* find(ResourceId resource) const;
    // Throws Refusal if a launch's results are not known, as in some imported dumps.
    void require_results() const;

    std::vector<LaunchEntry> entries;
    std::vector<Launch> launches;
    std::vector<Reached> resources;  // in the order in which they are first met

private:
    std::map<ResourceId, std::size_t> places_;
};

}  // namespace d4r::replay
