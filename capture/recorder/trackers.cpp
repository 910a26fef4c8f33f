// Hands trackers and workspaces from launch to launch.
#include "capture/recorder/trackers.h"

namespace d4r::capture {

std::shared_ptr<Tracker> Trackers::tracker_for(const ResourcePointer& resource, const std::shared_ptr<Activity>& user,
                                               Timeline& timeline) {
    const std::lock_guard lock(mutex_);
    if (trackers_.size() > 2 * count_after_purge_) {
        std::erase_if(trackers_, [](const auto& entry) { return entry.second->resource.expired(); });
        count_after_purge_ = trackers_.size();
    }
    std::shared_ptr<Tracker>& tracker = trackers_[resource->record.id];
    if (!tracker || !timeline.runs_before(*tracker->user, *user)) {
        tracker = std::make_shared<Tracker>(
            Tracker{.resource = resource, .track = std::make_shared<Track>(resource->record)});
    }
    tracker->user = user;
    return tracker;
}

std::shared_ptr<Workspace> Trackers::workspace_for(const std::shared_ptr<Activity>& user, Timeline& timeline) {
    const std::lock_guard lock(mutex_);
    for (const std::shared_ptr<Workspace>& workspace : workspaces_) {
        if (timeline.runs_before(*workspace->user, *user)) {
            workspace->user = user;
            return workspace;
        }
    }
    return workspaces_.emplace_back(std::make_shared<Workspace>(Workspace{.user = user}));
}

std::shared_ptr<const Targets> Trackers::targets_of(const std::shared_ptr<const ResourceIndex>& index) {
    const std::lock_guard lock(mutex_);
    if (!targets_ || targets_->index != index) {
        targets_ = std::make_shared<const Targets>(index);
    }
    return targets_;
}

void Trackers::forget(ResourceId resource) {
    const std::lock_guard lock(mutex_);
    trackers_.erase(resource);
}

void Trackers::clear() {
    const std::lock_guard lock(mutex_);
    trackers_.clear();
    workspaces_.clear();
    targets_.reset();
}

}  // namespace d4r::capture
