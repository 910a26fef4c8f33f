// What one context remembers from snapshot to snapshot, and which launch may use it.
#pragma once

#include <unordered_map>

#include "capture/recorder/targets.h"
#include "capture/recorder/timeline.h"
#include "capture/writing/state_writer.h"

namespace d4r::capture {

// A chain of snapshots of one resource, each of which sends only what differs from the one before.
struct Tracker {
    std::shared_ptr<Activity> user;
    std::weak_ptr<const LiveResource> resource;
    std::shared_ptr<Track> track;
    std::shared_ptr<PoolBlock> table;  // on the device: the sums of each chunk
    bool table_matches_track = false;
    std::uint64_t full_state = 0;
    std::optional<bool> is_readable_in_place;
};

// The device memory that snapshots need, for one stream at a time.
struct Workspace {
    std::shared_ptr<Activity> user;
    std::shared_ptr<PoolBlock> table;  // a ScanWorkspace, and ScanTallies
    std::shared_ptr<const Targets> targets;
    std::shared_ptr<PoolBlock> copy;    // of what the kernel cannot read where it lies
    std::shared_ptr<PoolBlock> bounce;  // for copy_buffer_to_host()
    std::shared_ptr<PoolBlock>
        produced;  // lean archives: the sums of recent outputs, so that copies of them stay unsent
};

// Each of these serves launches that run in the order of their calls. One that cannot be sure to run after the last
// user, as when that is held in another stream, gets a new one, and then sends whole resources. Thread-safe; what it
// returns is the caller's until its activity is closed.
class Trackers {
public:
    std::shared_ptr<Tracker> tracker_for(const ResourcePointer& resource, const std::shared_ptr<Activity>& user,
                                         Timeline& timeline);
    std::shared_ptr<Workspace> workspace_for(const std::shared_ptr<Activity>& user, Timeline& timeline);
    std::shared_ptr<const Targets> targets_of(const std::shared_ptr<const ResourceIndex>& index);
    // For a chain with a snapshot that the archive will not get.
    void forget(ResourceId resource);
    void clear();

private:
    std::mutex mutex_;
    std::unordered_map<ResourceId, std::shared_ptr<Tracker>> trackers_;
    std::size_t count_after_purge_ = 0;
    std::vector<std::shared_ptr<Workspace>> workspaces_;
    std::shared_ptr<const Targets> targets_;
};

}  // namespace d4r::capture
