// Turns what the gates have sent into states, and writes each launch with them.
#include "capture/vulkan/journal.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "capture/quiet_thread.h"
#include "capture/vulkan/shared_memory.h"

namespace d4r::capture::vulkan {
namespace {

using namespace std::chrono_literals;

constexpr auto patience_with_device = 3s;
constexpr auto patience_with_disk = 120s;

// Tells for how long a counter has stood still.
class Stall {
public:
    std::chrono::steady_clock::duration length(std::uint64_t counter) {
        const auto now = std::chrono::steady_clock::now();
        since_ = std::exchange(last_, counter) != counter ? now : since_;
        return now - since_;
    }

private:
    std::uint64_t last_ = 0;
    std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
};

}  // namespace

void Journal::add(std::shared_ptr<WatchedLaunch> launch) {
    const std::lock_guard lock(mutex_);
    entries_.push_back({.launch = std::move(launch)});
    try {
        if (!is_started_) {
            start_quiet_thread([this] { run(); }).detach();
            is_started_ = true;
        }
    } catch (const std::system_error& error) {
        is_closed_ = true;
        report(text("nothing will be recorded: cannot start a thread: {}", error.what()));
    }
}

bool Journal::add_step(std::function<void(RunArchive&)> step) {
    const std::lock_guard lock(mutex_);
    if (!is_started_ || is_closed_) {
        return false;
    }
    entries_.push_back({.step = std::move(step)});
    changed_.notify_all();
    return true;
}

bool Journal::add(const PendingPresent& present) {
    return add_step([this, present](RunArchive& archive) {
        is_finished_ = false;
        write_presented(archive.writer(), present, settings_.workers);
    });
}

// After the index, a release would make the archive incomplete again, so it waits for the next launch.
void Journal::add_release(ResourceId resource) {
    add_step([this, resource](RunArchive& /*archive*/) {
        if (seen_.erase(resource) != 0) {
            released_.push_back(resource);
        }
    });
}

Journal::Entry Journal::finishing(bool is_final) {
    return {.step = [this, is_final](RunArchive& archive) {
        if (!std::exchange(is_finished_, true)) {
            archive.finish();
            chunks.trim();
        }
        is_closed_ = is_final || has_abandoned_;
    }};
}

void Journal::add_finish(bool is_final) {
    add_step(finishing(is_final).step);
}

void Journal::notify() {
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
}

bool Journal::is_busy() {
    const std::lock_guard lock(mutex_);
    const RunArchive* archive = opened_;
    return (!entries_.empty() && entries_.front().is_ready()) || (archive != nullptr && !archive->states().is_idle());
}

void Journal::finish_now(bool is_process_ending) {
    if (is_process_ending) {
        is_process_ending_ = true;
    }
    const std::uint64_t asked = ++finishes_asked_;
    for (Stall stall; is_started_ && finishes_done_ < asked; std::this_thread::sleep_for(1ms)) {
        if (stall.length(progress_) > patience_with_disk) {
            report("the archive could not be finished, because writing has stalled");
            return;
        }
    }
}

void Journal::abandon_launches(const std::deque<Entry>& waiting) {
    has_abandoned_ = true;
    // The last goes first, so that none builds on what an earlier one would have sent.
    for (std::size_t count = waiting.size(); count != 0; --count) {
        if (WatchedLaunch* watched = waiting[count - 1].launch.get()) {
            const std::lock_guard lock(watched->mutex);
            if (!watched->is_done) {
                watched->mark("the program ended before the launch did");
                watched->is_done = true;
            }
        }
    }
}

void Journal::run() {
    std::uint64_t finishes_queued = 0;
    Stall stall;
    std::unique_lock lock(mutex_);
    while (true) {
        if (const std::uint64_t asked = finishes_asked_; std::exchange(finishes_queued, asked) != asked) {
            entries_.emplace_back(finishing(false)).finish_number = asked;
            stall = {};
        }
        if (!entries_.empty() && entries_.front().is_ready()) {
            const Entry& entry = entries_.front();
            lock.unlock();
            write(entry);
            lock.lock();
            finishes_done_ = std::max<std::uint64_t>(finishes_done_, entry.finish_number);
            entries_.pop_front();
            ++progress_;
        } else if (finishes_done_ == finishes_queued || stall.length(progress_) < patience_with_device) {
            changed_.wait_for(lock, 20ms);  // finish_now() cannot signal.
        } else if (is_process_ending_) {
            const std::deque<Entry> waiting = entries_;
            lock.unlock();
            abandon_launches(waiting);
            lock.lock();
        } else {
            finishes_done_ = finishes_queued;
        }
    }
}

void Journal::write(const Entry& entry) {
    try {
        if (!is_closed_) {
            entry.launch ? write(*entry.launch) : entry.step(*archive_);
        }
    } catch (const std::exception& error) {
        is_closed_ = true;
        report(text("recording has stopped, and the archive keeps the launches that are whole: {}", error.what()));
    }
    if (entry.launch) {
        entry.launch->before = entry.launch->after = {};
    }
}

void Journal::pass_on(Look& look, std::uint64_t channel, Origin origin) {
    for (auto& [id, sighting] : look.sightings) {
        Seen& seen = seen_[id][channel];
        const Resource& record = sighting.resource->record;
        if (!seen.track) {
            if (sighting.chunks.size() != chunk_count(record.size)) {
                fail("the first look at {} did not cover it", describe(*sighting.resource));
            }
            seen = {std::make_shared<Track>(record), sighting.resource};
            if (record.kind == ResourceKind::module_global) {
                auto located = std::make_shared<LiveResource>(*sighting.resource);
                located->record.address = sighting.address;
                seen.resource = std::move(located);
            }
        }
        // Neighbours are alike, and are packed together.
        std::sort(sighting.chunks.begin(), sighting.chunks.end(),
                  [](const SeenChunk& left, const SeenChunk& right) { return left.index < right.index; });
        archive_->states().update(seen.track, {origin, std::move(sighting.chunks), std::move(sighting.lease)});
    }
}

// Fills in the launch's resources, but for their contents, and its objects.
std::vector<Journal::Seen> Journal::list_resources(WatchedLaunch& watched) {
    Launch& launch = watched.launch;
    std::vector<Seen> listed;
    for (const ReachedResource& reached : watched.reach->resources()) {
        const Seen& seen = seen_[reached.use.resource][watched.channel];
        if (!seen.track || watched.refused.contains(reached.use.resource)) {
            watched.mark(text("{} is missing: it did not fit in --max-reach", describe(*reached.resource)));
            continue;
        }
        launch.resources.push_back(reached.use);
        listed.push_back(seen);
        const std::vector<ImageObject>& objects = watched.reach->objects();
        std::copy_if(objects.begin(), objects.end(), std::back_inserter(launch.objects),
                     [&](const ImageObject& object) { return object.resource == reached.use.resource; });
    }
    for (const std::string& reason : watched.reach->omissions()) {
        watched.mark(reason);
    }
    return listed;
}

void Journal::write(WatchedLaunch& watched) {
    if (!archive_) {
        archive_ = std::make_unique<RunArchive>(settings_);
        opened_ = archive_.get();
    }
    is_finished_ = false;
    for (const ResourceId resource : std::exchange(released_, {})) {
        archive_->write_release(resource);
    }
    StateWriter& states = archive_->states();
    const std::optional<Lean>& lean = watched.launch.lean;
    if (lean) {
        states.set_lean(*lean);
    }
    std::vector<Seen> listed;
    const auto before = std::make_shared<std::vector<Content>>();
    // Without the second look, the first is still the state that reproduces a fault.
    if (watched.before.is_whole) {
        pass_on(watched.before, watched.channel, Origin::outside);
        listed = list_resources(watched);
        states.in_order([&states, listed, before] {
            for (const Seen& seen : listed) {
                before->push_back(states.content_of(*seen.track));
            }
        });
    }
    Look under_images;
    if (watched.after.is_whole) {
        under_images = separate_shared_memory(watched);
        pass_on(watched.after, watched.channel, lean && lean->kept_because.empty() ? Origin::produced : Origin::kept);
    }
    states.in_order([&archive = *archive_, launch = std::move(watched.launch), module = watched.module,
                     device = watched.device, listed = std::move(listed), before]() mutable {
        archive.describe_device(*device);
        if (module) {
            archive.declare(*module);
        }
        for (std::size_t index = 0; index < listed.size(); ++index) {
            archive.declare(*listed[index].resource);
            launch.resources[index].before = before->at(index);
            launch.resources[index].after = archive.states().content_of(*listed[index].track);
        }
        archive.write(launch);
    });
    // The gates will not send these again, and to a replay they are a write from outside.
    pass_on(under_images, watched.channel, Origin::outside);
}

}  // namespace d4r::capture::vulkan
