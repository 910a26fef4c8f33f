// Counts launches when they are submitted, and foresees, when they are recorded, whether they will be selected.
#include "capture/vulkan/session.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "capture/exit_handler.h"
#include "capture/frames/frame_marks.h"
#include "capture/vulkan/present_keeper.h"
#include "capture/writing/timings.h"

namespace d4r::capture::vulkan {

Session* Session::of_process() noexcept {
    static Session* const session = []() -> Session* {
        try {
            return new Session;
        } catch (const std::exception& error) {
            report(text("nothing will be recorded: {}", error.what()));
            return nullptr;
        }
    }();
    return session;
}

ResourcePointer Session::admit(DeviceResource resource) {
    resource.record.id = ResourceId{++last_resource_};
    resource.first_place = next_digest_place_.fetch_add(static_cast<std::uint32_t>(chunk_count(resource.record.size)));
    return std::make_shared<const DeviceResource>(std::move(resource));
}

void Session::release(const ResourcePointer& resource) {
    if (resource) {
        journal.add_release(resource->record.id);
    }
}

CountedKernel& Session::kernel_named(const std::string& name) {
    const std::lock_guard lock(mutex_);
    return counter_.kernel_named(name);
}

// Gates cost the GPU time even when they do nothing. A game changes its kernels' arguments in every frame, so it
// records them anew, shortly before it submits them. Once a kernel has shown that habit, it gets gates only near the
// selection.
void Session::foresee(RecordedLaunch& launch, bool is_submitted_once) {
    constexpr std::uint64_t submissions_for_habit = 16;
    constexpr std::uint64_t frames_in_flight = 8;
    const std::lock_guard lock(mutex_);
    launch.unsubmitted = Tick(unsubmitted_launches_);
    const Kernel& kernel = *launch.kernel;
    const bool is_short_lived =
        kernel.first_submissions >= submissions_for_habit && (is_submitted_once || !kernel.was_resubmitted);
    // Each launch that is ahead of this one may begin a frame, and so may each present since the last was counted.
    std::uint64_t frames_ahead = frames_in_flight + unsubmitted_launches_;
    if (settings.frame_source == FrameSource::present) {
        frames_ahead += frames_presented + 1 - counter_.position().frame;
    }
    launch.was_expected = settings.always_instruments || !is_short_lived || counter_.is_selection_within(frames_ahead);
    if (!launch.was_expected) {
        launch.unexpected = Tick(unexpected_launches_);
    }
}

void Session::note_submission(RecordedLaunch& launch) {
    Kernel& kernel = *launch.kernel;
    if (!launch.unsubmitted.is_counted()) {
        kernel.was_resubmitted = true;
    } else if (std::exchange(kernel.last_submission, submissions_) != submissions_) {
        ++kernel.first_submissions;
    }
    launch.unsubmitted.take_out();
    launch.unexpected.take_out();
}

std::vector<std::shared_ptr<WatchedLaunch>> Session::count(const RecordedLaunches& launches, VkQueue queue,
                                                           const std::shared_ptr<const Provenance>& device) {
    std::vector<std::shared_ptr<WatchedLaunch>> watched;
    const std::lock_guard lock(mutex_);
    if (submissions_++ == 0) {
        finish_at_exit();
    }
    for (std::size_t index = 0; index < launches.size() && !is_over(); ++index) {
        RecordedLaunch& launch = *launches[index];
        // A trigger waits for the command buffers that were recorded without gates to go by.
        counter_.hold_triggers(!launch.was_expected || unexpected_launches_ != 0);
        note_submission(launch);
        if (counter_.advance(*launch.kernel->counted)) {
            watched.resize(launches.size());
            journal.add(watched[index] = watch(launch, queue, device));
        } else if (counter_.is_past_selection() || counter_.begins_pause()) {
            is_past_selection_ = counter_.is_past_selection();
            journal.add_finish(is_past_selection_);
        }
    }
    return watched;
}

std::shared_ptr<WatchedLaunch> Session::watch(const RecordedLaunch& recorded, VkQueue queue,
                                              const std::shared_ptr<const Provenance>& device) {
    auto watched = std::make_shared<WatchedLaunch>();
    const Kernel& kernel = *recorded.kernel;
    Launch& launch = watched->launch;
    launch = {.index = counter_.position().launch,
              .frame = counter_.position().frame,
              .kernel = kernel.counted->name,
              .shape = recorded.shape,
              .stream = streams_.try_emplace(queue, streams_.size() + 1).first->second,
              .arguments = recorded.arguments};
    watched->device = device;
    std::vector<ByteView> images;
    if (kernel.module) {
        watched->module = kernel.module->loaded();
        launch.module = watched->module->id;
        images.emplace_back(watched->module->image);
    }
    if (settings.is_lean) {
        launch.lean = lean_.decide(launch, images, *device);
    }
    return watched;
}

bool Session::take_presented(const std::shared_ptr<PresentedCopy>& copy) {
    const std::lock_guard lock(mutex_);
    const std::optional<std::uint64_t> frame = is_over() ? std::nullopt : presents_.claim(counter_);
    return frame && journal.add(PendingPresent{copy, *frame});
}

bool offer_presented(const std::shared_ptr<PresentedCopy>& copy) noexcept {
    Session* session = Session::of_process();
    return session != nullptr && session->take_presented(copy);
}

void Session::wait_for_room() {
    const Stopwatch stopwatch(Cost::waiting_for_writers);
    while (journal.chunks.bytes_in_use() > settings.host_memory && journal.is_busy()) {
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
}

// Registered after the driver's own handlers, this runs before them. A forked child has no threads to wait for.
void Session::finish_at_exit() {
    static const pid_t process = getpid();
    const ExitHandler handler = [] {
        if (getpid() == process) {
            of_process()->end_process();
        }
    };
    std::atexit(handler);
    std::at_quick_exit(handler);
    if (void* setter = dlsym(RTLD_DEFAULT, exit_handler_setter_name)) {
        reinterpret_cast<void (*)(ExitHandler)>(setter)(handler);
    }
}

void Session::end_process() {
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && !has_ended_) {
        if (const std::string doubt = counter_.doubt(); !doubt.empty()) {
            report(doubt);
        }
    }
    has_ended_ = true;
    finish_if_ended();
}

void Session::finish_if_ended() {
    if (has_ended_) {
        journal.finish_now(true);
    }
}

}  // namespace d4r::capture::vulkan
