// Copies chunks out of the mailboxes at once, so that a gate hardly ever waits for the disk.
#include "capture/vulkan/collector.h"

#include <algorithm>
#include <utility>

#include "capture/quiet_thread.h"
#include "formats/lean.h"

namespace d4r::capture::vulkan {
namespace {

using namespace std::chrono_literals;

// With no message for this long, a queue is taken to be held by a wait that the program has yet to release.
constexpr auto time_until_held = 250ms;

bool is_after_launch(const gate::Message& message) {
    return message.job % 2 == 0;
}

// The gates' clock starts anywhere.
bool is_earlier(std::uint64_t time, std::uint64_t other) {
    return static_cast<std::int64_t>(time - other) < 0;
}

}  // namespace

Collector::~Collector() {
    {
        std::unique_lock lock(mutex_);
        changed_.wait_for(lock, 10s, [this] { return in_flight_.empty(); });
        is_stopping_ = true;
    }
    changed_.notify_all();
    for (std::thread& thread : threads_) {
        thread.join();
    }
    for (const std::shared_ptr<Submission>& submission : in_flight_) {
        give_up(*submission, "the device was destroyed before the launch ended");
    }
    for (VkFence fence : fences_) {
        device_.next.vkDestroyFence(device_.handle, fence, nullptr);
    }
}

std::shared_ptr<Submission> Collector::new_submission(VkQueue queue) {
    auto submission = std::make_shared<Submission>();
    submission->queue = queue;
    std::unique_lock lock(mutex_);
    // Gates come in quick succession, or not for a long time.
    if (threads_.empty()) {
        threads_.push_back(start_quiet_thread([this] { keep_looking(&Collector::look_at_mailboxes, 300us); }));
    }
    if (threads_.size() == 1) {
        threads_.push_back(start_quiet_thread([this] { keep_looking(&Collector::look_at_fences, 0us); }));
    }
    submission->number = ++last_number_;
    if (idle_fences_.empty()) {
        lock.unlock();
        const VkFenceCreateInfo info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
        D4R_REQUIRE(device_, vkCreateFence, device_.handle, &info, nullptr, &submission->fence);
        lock.lock();
        fences_.push_back(submission->fence);
    } else {
        submission->fence = idle_fences_.back();
        idle_fences_.pop_back();
        lock.unlock();
        D4R_REQUIRE(device_, vkResetFences, device_.handle, 1, &submission->fence);
    }
    return submission;
}

void Collector::follow(std::shared_ptr<Submission> submission) {
    const std::lock_guard lock(mutex_);
    in_flight_.push_back(std::move(submission));
    last_activity_ = Clock::now();
    changed_.notify_all();
}

std::vector<std::shared_ptr<Submission>> Collector::in_flight() {
    const std::lock_guard lock(mutex_);
    return in_flight_;
}

bool Collector::wait_for(const std::function<bool(const Submission&)>& matters) {
    std::unique_lock lock(mutex_);
    while (true) {
        bool is_any_left = false;
        bool is_any_moving = false;
        for (const std::shared_ptr<Submission>& submission : in_flight_) {
            if (matters(*submission)) {
                is_any_left = true;
                is_any_moving |= !submission->seems_held;
                submission->seems_held |= Clock::now() - last_activity_.load() > time_until_held;
            }
        }
        if (!is_any_moving) {
            return !is_any_left;
        }
        changed_.wait_for(lock, 5ms);
    }
}

void Collector::keep_looking(bool (Collector::*round)(const Submissions&), Clock::duration eager_time) {
    std::unique_lock lock(mutex_);
    while (true) {
        changed_.wait(lock, [this] { return is_stopping_ || !in_flight_.empty(); });
        if (is_stopping_ || session_.journal.has_abandoned()) {
            return;
        }
        const Submissions submissions = in_flight_;
        lock.unlock();
        if (!(this->*round)(submissions)) {
            const Clock::duration quiet = Clock::now() - last_activity_.load();
            quiet < eager_time ? std::this_thread::yield()
                               : std::this_thread::sleep_for(std::clamp<Clock::duration>(quiet / 8, 100us, 2ms));
        }
        lock.lock();
    }
}

bool Collector::look_at_fences(const Submissions& submissions) {
    for (const std::shared_ptr<Submission>& submission : submissions) {
        if (submission->has_fence_gone && submission->status == VK_NOT_READY) {
            submission->status = device_.next.vkGetFenceStatus(device_.handle, submission->fence);
        }
    }
    return false;
}

bool Collector::look_at_mailboxes(const Submissions& submissions) {
    // A gate sends all its messages before the fence, so the fence is looked at first.
    const auto over = std::find_if(submissions.begin(), submissions.end(),
                                   [](const auto& submission) { return submission->status != VK_NOT_READY; });
    if (over == submissions.end()) {
        return empty_mailboxes(submissions);
    }
    // All that is left of it fits in the mailbox. The second round judges the launches that end in the first.
    empty_mailboxes(submissions);
    empty_mailboxes(submissions);
    retire(*over, (*over)->status);
    return true;
}

// Says whether there was anything in them.
bool Collector::empty_mailboxes(const Submissions& submissions) {
    // Launches that ended in the last round can be judged after this one, which brings the beginnings of their rivals.
    const std::vector<std::shared_ptr<WatchedLaunch>> ended = std::exchange(ended_, {});
    bool had_message = false;
    for (const std::shared_ptr<Submission>& submission : submissions) {
        Channel* channel = submission->channel;
        for (std::uint32_t count = 0; channel != nullptr && count < gate::mailbox_places; ++count) {
            const gate::Message* message = channel->next_message();
            if (message == nullptr || message->submission != submission->number) {
                break;
            }
            try {
                take(*message, *submission);
            } catch (const std::exception& error) {
                channel->close(error.what());
            }
            channel->drop_message();
            had_message = true;
        }
    }
    for (const std::shared_ptr<WatchedLaunch>& watched : ended) {
        const std::lock_guard lock(watched->mutex);
        if (!watched->is_done) {
            mark_races(*watched);
            watched->is_done = true;
        }
    }
    if (!ended.empty()) {
        session_.journal.notify();
    }
    if (had_message) {
        last_activity_ = Clock::now();
        session_.journal.note_progress();
    }
    return had_message || !ended_.empty();
}

void Collector::take(const gate::Message& message, const Submission& submission) {
    const std::shared_ptr<WatchedLaunch>& watched = submission.watched.at((message.job - 1) / 2);
    keep_pace();
    const std::lock_guard lock(watched->mutex);
    // A gate that found the channel closed has left chunks out.
    if (watched->is_done || (message.kind == gate::MessageKind::end && submission.channel->is_closed())) {
        return;
    }
    if (message.kind == gate::MessageKind::begin) {
        constexpr std::size_t most_spans = 1024;
        if (spans_.size() == most_spans) {
            spans_.pop_front();
        }
        spans_.push_back({.index = watched->launch.index, .channel = watched->channel, .began = message.value});
    } else if (message.kind == gate::MessageKind::chunk) {
        take_chunk(message, submission, *watched);
    } else if (message.kind == gate::MessageKind::end) {
        take_end(message, watched);
    } else {
        const ResourceUse route{.route = Route::memory,
                                .route_offset = message.position,
                                .route_holder = submission.sources.at(message.source)->record.id};
        if (message.kind == gate::MessageKind::address) {
            watched->reach->add_address(message.value, route);
            watched->addresses.push_back(message.value);
        } else {
            watched->reach->add_handle(message.value, route);
        }
        if (message.refused != gate::no_source) {
            watched->refused.insert(submission.sources.at(message.refused)->record.id);
        }
    }
}

void Collector::take_chunk(const gate::Message& message, const Submission& submission, WatchedLaunch& watched) {
    const ResourcePointer& resource = submission.sources.at(message.source);
    Sighting& sighting = (is_after_launch(message) ? watched.after : watched.before).sightings[resource->record.id];
    if (!sighting.resource) {
        sighting = {.resource = resource,
                    .address = DeviceAddress{message.value},
                    .lease = std::make_shared<ChunkStore::Lease>(session_.journal.chunks)};
    }
    const std::optional<Lean>& lean = watched.launch.lean;
    const bool has_bytes = !is_after_launch(message) || !lean || !lean->kept_because.empty();
    const std::uint64_t size = chunk_size(resource->record.size, message.position);
    sighting.chunks.push_back(
        {message.position, lean_hash::finish(message.sums.low, message.sums.high, size),
         has_bytes ? sighting.lease->keep(submission.channel->chunk_of_message(size)) : ByteView()});
}

void Collector::take_end(const gate::Message& message, const std::shared_ptr<WatchedLaunch>& watched) {
    (is_after_launch(message) ? watched->after : watched->before).is_whole = true;
    if (Span* span = span_of(*watched); span != nullptr && is_after_launch(message)) {
        span->ended = message.value;
    } else if (span != nullptr) {
        for (const ReachedResource& reached : watched->reach->resources()) {
            span->resources.insert(reached.use.resource);
        }
    }
    if (is_after_launch(message)) {
        ended_.push_back(watched);
    }
}

// The program is held back when it submits. Within one submission, only the gates can be.
void Collector::keep_pace() {
    const Settings& settings = session_.settings;
    const std::uint64_t waiting = session_.journal.chunks.bytes_in_use();
    if (waiting > settings.host_memory && (waiting - settings.host_memory) / 2 > settings.max_reach) {
        fail("more than twice --max-reach is waiting to be written");
    }
    if (waiting / 4 > settings.host_memory && session_.journal.is_busy()) {
        std::this_thread::sleep_for(1ms);
    }
}

Collector::Span* Collector::span_of(const WatchedLaunch& watched) {
    const auto found = std::find_if(spans_.rbegin(), spans_.rend(),
                                    [&](const Span& span) { return span.index == watched.launch.index; });
    return found == spans_.rend() ? nullptr : &*found;
}

void Collector::mark_races(WatchedLaunch& watched) {
    const Span* own = span_of(watched);
    if (own == nullptr || !own->ended) {
        return;
    }
    const auto& changed = watched.after.sightings;
    for (const Span& other : spans_) {
        if (other.channel != own->channel && is_earlier(other.began, *own->ended) &&
            (!other.ended || is_earlier(own->began, *other.ended)) &&
            std::any_of(changed.begin(), changed.end(),
                        [&](const auto& entry) { return other.resources.contains(entry.first); })) {
            watched.launch.flaws.push_back(
                {FlawKind::raced, text("launch {} ran on its memory at the same time", other.index)});
            return;
        }
    }
}

// Later launches would build on what these never sent, so the channel ends with them.
void Collector::give_up(const Submission& submission, const std::string& reason) {
    for (const std::shared_ptr<WatchedLaunch>& watched : submission.watched) {
        if (watched && !watched->is_done) {
            submission.channel->close(reason);
            const std::lock_guard lock(watched->mutex);
            std::erase_if(spans_, [&](const Span& span) { return span.channel == watched->channel; });
            if (!watched->is_done) {
                watched->mark(text("its {} missing: {}", watched->before.is_whole ? "results are" : "memory is",
                                   submission.channel->why_closed()));
                watched->is_done = true;
            }
        }
    }
    session_.journal.notify();
}

void Collector::retire(const std::shared_ptr<Submission>& submission, VkResult status) {
    give_up(*submission, status == VK_SUCCESS             ? "the device passed over the layer's kernel"
                         : status == VK_ERROR_DEVICE_LOST ? "the device was lost"
                                                          : "the driver refused the submission");
    const std::lock_guard lock(mutex_);
    if (status == VK_SUCCESS) {
        idle_fences_.push_back(submission->fence);
        if (submission->channel != nullptr) {
            submission->channel->give_back(submission->prologue);
        }
    }
    std::erase(in_flight_, submission);
    last_activity_ = Clock::now();
    changed_.notify_all();
}

}  // namespace d4r::capture::vulkan
