// Compares the states that a stage has left with a reference's, under the rules of its jobs.
#pragma once

#include "compare/gates.h"
#include "compare/states.h"
#include "replay/lane.h"

namespace d4r::replay {

struct Criteria {
    // Takes in a job's rules, and ignores whatever its launches wrote apart from its outputs.
    void add(const Job& job);
    // Takes in the command line's rules. The first --gate for one of the launches replaces the jobs' tolerance.
    void add(const compare::Gates& gates, const Excerpt& whole);

    std::map<ResourceId, compare::ResourceRule> rules;
    std::optional<compare::Tolerance> tolerance;  // the first job's that has one
};

struct Transition {
    Snapshot before;
    Snapshot after;
};

// A snapshot as compare/ reads it.
class SnapshotState : public compare::State {
public:
    explicit SnapshotState(Snapshot snapshot) : snapshot_(std::move(snapshot)) {}

    std::uint64_t size() const override { return snapshot_.size(); }
    ChunkId id(std::uint64_t chunk) const override { return snapshot_[chunk].id; }
    ByteView view(std::uint64_t chunk, Buffer& buffer) const override { return snapshot_.view(chunk, buffer); }

private:
    Snapshot snapshot_;
};

// Nothing if all that counts is equal. With `inherits`, what neither side changed does not count.
std::optional<compare::Difference> difference_between(const Transition& reference, const Transition& replay,
                                                      const Resource& resource, const Criteria& criteria, bool inherits,
                                                      WorkerPool& workers, bool wants_ssim = false);

}  // namespace d4r::replay
