// One resource on a back end: puts it into a state, and tells which state a run has left it in.
#pragma once

#include "formats/parallel.h"
#include "replay/loader_words.h"
#include "replay/snapshot.h"

namespace d4r::replay {

// Knows the id of every chunk that the device holds, so a chunk is expanded only if the device lacks it.
class Resident {
public:
    // Creates the resource; its owner destroys it. `address_offsets` are the words that the loader filled.
    Resident(Backend& backend, WorkerPool& workers, const Resource& resource,
             std::span<const std::uint64_t> address_offsets);

    const Resource& resource() const { return resource_; }
    Placement placement() const { return {resource_.address, resource_.size, address_}; }

    void put(const Snapshot& state, std::span<const Placement> placements);
    // After a run. Chunks that are as in `likely` are not kept in memory.
    Snapshot fetch(const Snapshot& likely);
    // After a run that did not finish.
    void forget_contents() { held_.reset(); }

private:
    Backend& backend_;
    WorkerPool& workers_;
    Resource resource_;
    DeviceAddress address_;
    LoaderWords loader_words_;
    std::optional<Snapshot> held_;
};

}  // namespace d4r::replay
