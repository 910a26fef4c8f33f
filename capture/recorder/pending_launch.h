// A launch on its way from the hook that queued its snapshots to the archive.
#pragma once

#include "capture/recorder/modules.h"
#include "capture/recorder/reach.h"
#include "capture/recorder/snapshot.h"

namespace d4r::capture {

struct SnapshotPair {
    ResourcePointer resource;
    std::unique_ptr<Snapshot> before;
    std::unique_ptr<Snapshot> after;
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
};

}  // namespace d4r::capture
