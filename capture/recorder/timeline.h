// Keeps other work away from a launch while it is being recorded, and notices when that fails.
//
// The order is kept by waiting on the host, with a bound, and never by making one stream wait for another: a stream
// may be held by a wait that only later work releases, and a new dependency would then deadlock the program.
#pragma once

#include <chrono>
#include <deque>
#include <functional>

#include "capture/recorder/context.h"

namespace d4r::capture {

// With nothing running for this long, a stream is taken to be waiting for something that the program has yet to do.
inline constexpr std::chrono::milliseconds idle_patience{500};

struct Stream {
    std::shared_ptr<RecordingContext> context;
    CUstream handle = nullptr;  // as the symbols without _ptsz take it
    std::uint64_t number = 0;
};

// A point in a stream.
class Marker {
public:
    // Throws DriverError.
    explicit Marker(const Stream& stream);
    ~Marker();
    Marker(const Marker&) = delete;
    Marker& operator=(const Marker&) = delete;

    // CUDA_ERROR_NOT_READY until the stream has passed the point or has failed.
    CUresult status() const;
    bool is_settled() const { return status() != CUDA_ERROR_NOT_READY; }
    // Whether both have passed, and this one no later than the other.
    bool passed_before(const Marker& other) const;

private:
    std::shared_ptr<RecordingContext> context_;
    CUevent event_;
    mutable std::atomic<CUresult> status_ = CUDA_ERROR_NOT_READY;
};

// One call's work in a stream: a launch with its snapshots, a launch that is not selected, or a transfer.
struct Activity {
    std::uint64_t sequence = 0;
    std::uint64_t stream_number = 0;
    bool is_recorded = false;
    std::string description;

    // The timeline's lock guards the rest.
    std::optional<std::vector<ResourceId>> resources;  // unknown if absent
    std::shared_ptr<Marker> start;
    std::shared_ptr<Marker> end;
    CUresult failure = CUDA_SUCCESS;                // why a closed one has no end
    bool is_closed = false;                         // its call has returned
    std::vector<std::shared_ptr<Activity>> rivals;  // recorded ones only: work that could not be kept apart from it
    // A wait for it has run out, before or after it started; nobody waits for it in that state again.
    bool given_up_queued = false;
    bool given_up_running = false;
    bool began_unseen = false;  // it has no start marker, and may have been running all along
};

// Thread-safe.
class Timeline {
public:
    // Takes a place in the order of calls. It does not wait.
    std::shared_ptr<Activity> enter(const Stream& stream, bool is_recorded, std::string description);
    // Stands for all that is in the stream now, as work that nobody waits for any more. Throws DriverError.
    void add_unfinished(const Stream& stream, std::string description);
    // True until a wait has noticed the end of every recorded launch. It takes no lock.
    bool has_recorded_in_flight() const { return recorded_in_flight_ != 0; }
    // Until this is called, the activity may touch anything.
    void set_resources(Activity& activity, std::vector<ResourceId> resources);
    // Waits for the earlier work that must not overlap this, and marks its start. Throws DriverError.
    void start(const std::shared_ptr<Activity>& activity, const Stream& stream);
    // Marks its end. Every entered activity must be closed.
    void close(Activity& activity, const Stream& stream) noexcept;

    // Waits until the stream of an open activity has caught up with the calls so far. False if it is held up.
    bool catch_up(const Activity& activity, const Stream& stream);
    // Waits until no recorded launch is in flight. False if one is held up.
    bool wait_for_recorded();

    // Whether all of one activity's work is sure to run before any that another queues from now on.
    bool runs_before(const Activity& earlier, const Activity& later);
    // Whether there is work that could not be kept apart from it.
    bool has_rivals(const Activity& activity);

    // For a closed activity: CUDA_ERROR_NOT_READY, or how its work ended.
    CUresult status_of(const Activity& activity);
    // For a finished, recorded activity: the other work that ran on any of these resources at the same time.
    std::vector<std::string> take_races(Activity& activity, const std::vector<ResourceId>& resources);

private:
    using Queue = std::deque<std::shared_ptr<Activity>>;
    using Lock = std::unique_lock<std::mutex>;

    // Polls while `is_awaited` holds for a stream that is not held up. False if it still holds for any stream.
    bool wait_while(Lock& lock, const std::function<bool(const Queue&)>& is_awaited);
    void retire_finished();

    std::atomic<std::uint64_t> recorded_in_flight_ = 0;
    std::mutex mutex_;
    std::uint64_t last_sequence_ = 0;
    std::uint64_t retired_count_ = 0;
    std::map<std::uint64_t, Queue> unfinished_;  // by stream; no queue is empty
};

// Holds an activity open for a scope.
class ActivityScope {
public:
    ActivityScope(Timeline& timeline, Stream stream, bool is_recorded, std::string description)
        : timeline_(timeline),
          stream_(std::move(stream)),
          activity_(timeline.enter(stream_, is_recorded, std::move(description))) {}
    ~ActivityScope() { timeline_.close(*activity_, stream_); }
    ActivityScope(const ActivityScope&) = delete;
    ActivityScope& operator=(const ActivityScope&) = delete;

    void start() { timeline_.start(activity_, stream_); }
    const std::shared_ptr<Activity>& activity() const { return activity_; }

private:
    Timeline& timeline_;
    Stream stream_;
    std::shared_ptr<Activity> activity_;
};

}  // namespace d4r::capture
