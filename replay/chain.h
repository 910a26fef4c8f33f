// Carries what a replay has computed from launch to launch, around all that the program did in between.
//
// For each resource that has drifted it keeps two states, the recorded and the replayed one, and applies the recorded
// copies and clears to both. Where the next launch's recorded state then differs from the first, something outside the
// driver wrote, and those bytes come from the recording. A resource that has not drifted needs no state at all.
#pragma once

#include "compare/report.h"
#include "replay/excerpt.h"
#include "replay/snapshot.h"

namespace d4r::replay {

// What an archive holds between its launches. It is read when it is first needed.
class Events {
public:
    struct Event {
        std::optional<Transfer> transfer;
        std::optional<LaunchEntry> launch;
        ResourceId released{};
    };
    using ByOffset = std::multimap<std::uint64_t, Event>;

    explicit Events(const ArchiveReader& archive) : archive_(archive) {}

    // Those strictly between two offsets in the file, in order.
    std::vector<const ByOffset::value_type*> between(std::uint64_t first, std::uint64_t last);

private:
    const ArchiveReader& archive_;
    std::optional<ByOffset> events_;
};

// A value: a copy goes on from where the original was.
class Chain {
public:
    Chain(RecordedStates& states, Events& events) : states_(&states), events_(&events) {}

    // The states that these launches start from. Launches since the last leave() count as not replayed.
    Snapshots enter(const Excerpt& excerpt);
    void leave(const Excerpt& excerpt, const Snapshots& after);
    void forget_drift() { drifts_.clear(); }
    bool has_drifted(ResourceId resource) const { return drifts_.contains(resource); }
    std::vector<compare::Reset> take_resets();

private:
    struct Drift {
        Snapshot recorded;
        Snapshot replayed;
        // Launches are missing since it was last seen. They may have read what they overwrote, and a byte that they
        // wrote may look untouched, so if it has changed at all, all of it comes from the recording.
        bool is_in_doubt = false;
    };
    enum class Moment { before, after };

    void catch_up(const LaunchEntry& next);
    void apply_transfers_within(const Excerpt& excerpt, Moment moment);
    void apply(const Transfer& transfer);
    void copy(const Transfer& transfer, const Drift& source);
    void overwrite(const Transfer& transfer, const Drift& drift);
    void drop(ResourceId resource);
    Snapshot merge(const Resource& resource, const Drift& drift, const Snapshot& recorded);
    void keep(ResourceId resource, Drift drift);

    RecordedStates* states_;
    Events* events_;
    std::map<ResourceId, Drift> drifts_;
    std::uint64_t offset_ = 0;  // all that lies up to here in the file has been applied
    std::uint64_t last_index_ = 0;
    std::vector<compare::Reset> resets_;
};

}  // namespace d4r::replay
