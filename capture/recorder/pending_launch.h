// A launch on its way from the hook that queued its snapshots to the archive.
#pragma once

#include "capture/recorder/modules.h"
#include "capture/recorder/reach.h"
#include "capture/recorder/snapshot.h"

namespace d4r::capture {

struct SnapshotPair {
    ResourcePointer resource;
    // Null for a resource that was taken along in case it is in reach: the archive may never get its chunks.
    std::shared_ptr<Tracker> tracker;
    Snapshot before;
    Snapshot after;
};

// The hook owns it while it is being queued, and the journal afterwards.
struct PendingLaunch {
    enum class State { being_queued, queued, refused_by_driver };
    std::atomic<State> state = State::being_queued;

    Launch launch;  // without its resources and objects
    Stream stream;
    std::shared_ptr<Activity> activity;
    std::shared_ptr<const LoadedModule> module;

    std::unique_ptr<Reach> reach;
    // How many of the reached resources have been searched for pointers. If the stream was held up, the hook could not
    // search: it took snapshots of more than the reach, and the journal goes on from here.
    std::size_t followed = 0;
    std::map<ResourceId, SnapshotPair> snapshots;
    std::vector<std::shared_ptr<PoolBlock>> borrowed;  // memory that its queued work uses, beside its pieces'

    // Harvested pieces that the journal may take at once, because the hook needs their memory. Its lock guards them.
    std::vector<std::shared_ptr<Piece>> early_pieces;
};

}  // namespace d4r::capture
