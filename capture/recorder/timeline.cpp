// Bounded waits between activities, and the detection of those that overlapped all the same.
#include "capture/recorder/timeline.h"

#include <algorithm>
#include <thread>

#include "capture/writing/timings.h"

namespace d4r::capture {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// A kernel that runs for this long may be spinning until later work releases it.
constexpr auto running_patience = 20s;
// Most waits are for a scan, which is over sooner than the shortest sleep.
constexpr auto spinning_time = 2ms;
// Yielding to a busy worker costs the program a whole time slice.
constexpr auto selfish_time = 500us;

bool has_started(const Activity& activity) {
    return activity.began_unseen || (activity.start && activity.start->is_settled());
}

bool has_finished(const Activity& activity) {
    return activity.is_closed && (!activity.end || activity.end->is_settled());
}

bool is_given_up(const Activity& activity) {
    return has_started(activity) ? activity.given_up_running : activity.given_up_queued;
}

// Within one stream the driver keeps the order, once the earlier call has queued all of its work.
bool must_precede(const Activity& earlier, const Activity& later) {
    return earlier.sequence < later.sequence && (earlier.is_recorded || later.is_recorded) &&
           (earlier.stream_number != later.stream_number || !earlier.is_closed);
}

bool ended_before(const Activity& first, const Activity& second) {
    return first.end && second.start && first.end->passed_before(*second.start);
}

bool may_touch(const Activity& activity, const std::vector<ResourceId>& resources) {
    return activity.resources ? std::find_first_of(resources.begin(), resources.end(), activity.resources->begin(),
                                                   activity.resources->end()) != resources.end()
                              : !resources.empty();
}

}  // namespace

Marker::Marker(const Stream& stream) : context_(stream.context), event_(context_->take_event()) {
    const Stopwatch stopwatch(Cost::marking_streams);
    const CUresult result = D4R_CALL(context_->driver(), cuEventRecord, event_, stream.handle);
    if (result != CUDA_SUCCESS) {
        context_->give_back(event_);
        context_->driver().check(EntryPoint::cuEventRecord, result);
    }
}

Marker::~Marker() {
    context_->give_back(event_);
}

CUresult Marker::status() const {
    if (status_ == CUDA_ERROR_NOT_READY) {
        const std::shared_lock alive(context_->lifetime(), std::try_to_lock);
        if (alive) {
            status_ = context_->is_destroyed() ? CUDA_ERROR_CONTEXT_IS_DESTROYED
                                               : D4R_CALL(context_->driver(), cuEventQuery, event_);
        }
    }
    return status_;
}

bool Marker::passed_before(const Marker& other) const {
    if (context_ != other.context_ || status() != CUDA_SUCCESS || other.status() != CUDA_SUCCESS) {
        return false;
    }
    const std::shared_lock alive(context_->lifetime(), std::try_to_lock);
    float milliseconds = -1;
    return alive && !context_->is_destroyed() &&
           D4R_CALL(context_->driver(), cuEventElapsedTime, &milliseconds, event_, other.event_) == CUDA_SUCCESS &&
           milliseconds >= 0;
}

std::shared_ptr<Activity> Timeline::enter(const Stream& stream, bool is_recorded, std::string description) {
    const Lock lock(mutex_);
    recorded_in_flight_ += is_recorded ? 1 : 0;
    return unfinished_[stream.number].emplace_back(
        std::make_shared<Activity>(Activity{.sequence = ++last_sequence_,
                                            .stream_number = stream.number,
                                            .is_recorded = is_recorded,
                                            .description = std::move(description)}));
}

void Timeline::add_unfinished(const Stream& stream, std::string description) {
    auto activity = std::make_shared<Activity>(Activity{.stream_number = stream.number,
                                                        .description = std::move(description),
                                                        .end = std::make_shared<Marker>(stream),
                                                        .is_closed = true,
                                                        .given_up_running = true,
                                                        .began_unseen = true});
    const Lock lock(mutex_);
    unfinished_[stream.number].push_front(std::move(activity));
}

void Timeline::start(const std::shared_ptr<Activity>& activity, const Stream& stream) {
    const auto is_in_the_way = [&](const std::shared_ptr<Activity>& other) {
        return must_precede(*other, *activity) && !has_finished(*other);
    };
    Lock lock(mutex_);
    if (!wait_while(lock, [&](const Queue& queue) { return std::any_of(queue.begin(), queue.end(), is_in_the_way); })) {
        for (const auto& [number, queue] : unfinished_) {
            for (const auto& other : queue) {
                if (!is_in_the_way(other)) {
                    continue;
                }
                if (activity->is_recorded) {
                    activity->rivals.push_back(other);
                }
                if (other->is_recorded) {
                    other->rivals.push_back(activity);
                }
            }
        }
    }
    lock.unlock();
    auto marker = std::make_shared<Marker>(stream);
    lock.lock();
    activity->start = std::move(marker);
}

void Timeline::set_resources(Activity& activity, std::vector<ResourceId> resources) {
    const Lock lock(mutex_);
    activity.resources = std::move(resources);
}

void Timeline::close(Activity& activity, const Stream& stream) noexcept {
    std::shared_ptr<Marker> marker;
    CUresult failure = CUDA_SUCCESS;
    try {
        marker = std::make_shared<Marker>(stream);
    } catch (const DriverError& error) {
        failure = error.result();  // The kernel has faulted already.
    } catch (const std::exception&) {
        failure = CUDA_ERROR_OUT_OF_MEMORY;
    }
    const Lock lock(mutex_);
    activity.failure = failure;
    activity.end = std::move(marker);
    activity.is_closed = true;
}

bool Timeline::catch_up(const Activity& activity, const Stream& stream) {
    const Marker now(stream);
    Lock lock(mutex_);
    wait_while(lock, [&](const Queue& queue) {
        return queue.front()->stream_number == activity.stream_number && !now.is_settled();
    });
    return now.status() == CUDA_SUCCESS;
}

bool Timeline::wait_for_recorded() {
    Lock lock(mutex_);
    const std::uint64_t last = last_sequence_;
    return wait_while(lock, [last](const Queue& queue) {
        return std::any_of(queue.begin(), queue.end(), [last](const std::shared_ptr<Activity>& activity) {
            return activity->is_recorded && activity->sequence <= last && !has_finished(*activity);
        });
    });
}

bool Timeline::runs_before(const Activity& earlier, const Activity& later) {
    const Lock lock(mutex_);
    return earlier.sequence < later.sequence && earlier.is_closed &&
           (earlier.stream_number == later.stream_number || has_finished(earlier));
}

bool Timeline::has_rivals(const Activity& activity) {
    const Lock lock(mutex_);
    return !activity.rivals.empty();
}

CUresult Timeline::status_of(const Activity& activity) {
    const Lock lock(mutex_);
    return activity.end ? activity.end->status() : activity.failure;
}

std::vector<std::string> Timeline::take_races(Activity& activity, const std::vector<ResourceId>& resources) {
    const Lock lock(mutex_);
    std::vector<std::string> races;
    for (const auto& rival : std::exchange(activity.rivals, {})) {
        if (has_started(*rival) && may_touch(*rival, resources) && !ended_before(*rival, activity) &&
            !ended_before(activity, *rival)) {
            races.push_back(rival->description);
        }
    }
    return races;
}

bool Timeline::wait_while(Lock& lock, const std::function<bool(const Queue&)>& is_awaited) {
    const auto began = Clock::now();
    auto last_retirement = began;
    auto last_sign_of_life = began;
    bool ran_out_before = false;
    for (std::uint64_t retired = retired_count_;;) {
        retire_finished();
        bool any_awaited = false;
        bool worth_waiting = false;
        bool any_running = false;
        for (const auto& [number, queue] : unfinished_) {
            const bool awaited = is_awaited(queue);
            const bool moving = !is_given_up(*queue.front());
            any_awaited |= awaited;
            worth_waiting |= awaited && moving;
            any_running |= moving && has_started(*queue.front());
        }
        if (!worth_waiting) {
            return !any_awaited;
        }

        const auto now = Clock::now();
        if (std::exchange(retired, retired_count_) != retired_count_) {
            last_retirement = last_sign_of_life = now;
        } else if (any_running) {
            last_sign_of_life = now;
        }
        if (now - last_sign_of_life > idle_patience || now - last_retirement > running_patience) {
            for (const auto& [number, queue] : unfinished_) {
                Activity& front = *queue.front();
                // One that has no start marker is a call waiting for its turn, which may come now.
                if (front.start || ran_out_before) {
                    (has_started(front) ? front.given_up_running : front.given_up_queued) = true;
                }
            }
            ran_out_before = true;
            last_retirement = last_sign_of_life = now;
            continue;
        }
        lock.unlock();
        if (now - began > spinning_time) {
            std::this_thread::sleep_for(std::min<Clock::duration>((now - began) / 8, 2ms));
        }
        if (now - began > selfish_time) {
            std::this_thread::yield();
        }
        lock.lock();
    }
}

void Timeline::retire_finished() {
    for (auto entry = unfinished_.begin(); entry != unfinished_.end();) {
        Queue& queue = entry->second;
        while (!queue.empty() && has_finished(*queue.front())) {
            recorded_in_flight_ -= queue.front()->is_recorded ? 1 : 0;
            queue.pop_front();
            ++retired_count_;
        }
        entry = queue.empty() ? unfinished_.erase(entry) : std::next(entry);
    }
}

}  // namespace d4r::capture
