// The short way through the launch hook, and catching up with it when recording starts.
#include "capture/recorder/quiet_launches.h"

#include <algorithm>

#include "capture/recorder/launch_recording.h"

namespace d4r::capture {

// Every launch of a waiting game comes through here, so even clearing a Position or returning an optional shows.
bool QuietLaunches::try_launch(const LaunchCall& call, const std::function<CUresult()>& launch,
                               CUresult& result) noexcept {
    // No other thread could ask whether a thread's own stream has run dry.
    CUstream handle = call.stream.handle == CU_STREAM_LEGACY ? nullptr : call.stream.handle;
    if (handle == CU_STREAM_PER_THREAD || (call.stream.handle == nullptr && call.stream.null_is_per_thread)) {
        return false;
    }
    CUstreamCaptureStatus graph = CU_STREAM_CAPTURE_STATUS_NONE;
    if (handle != nullptr) {
        D4R_CALL(session_.driver, cuStreamIsCapturing, handle, &graph);
    }
    const UsedStream stream{handle == nullptr ? session_.current_context() : nullptr, handle};
    LaunchCounter& counter = session_.counter;
    std::unique_lock lock(session_.mutex);
    const LaunchCounter::Position before = counter.position();
    try {
        KnownKernel* kernel = session_.modules.find_kernel(call.kernel);
        if (graph != CU_STREAM_CAPTURE_STATUS_NONE || kernel == nullptr || session_.timeline.has_recorded_in_flight()) {
            return false;
        }
        if (std::find(used_.begin(), used_.end(), stream) == used_.end()) {
            used_.push_back(stream);
        }
        if (kernel->counted == nullptr) {
            kernel->counted = &counter.kernel_named(kernel->name);
        }
        counter.advance(*kernel->counted);
        if (counter.needs_recorder()) {
            counter.take_back(before);
            return false;
        }
    } catch (const std::exception&) {
        return false;
    }
    ++calls_begun_;
    lock.unlock();
    result = launch();
    ++calls_ended_;
    if (result != CUDA_SUCCESS) {
        lock.lock();
        counter.take_back(before);
    }
    return true;
}

void QuietLaunches::wait_for_others(const Stream& own) {
    const auto deadline = std::chrono::steady_clock::now() + idle_patience;
    while (true) {
        const bool is_out_of_patience = std::chrono::steady_clock::now() > deadline;
        if (const std::lock_guard lock(session_.mutex); calls_ended_ == calls_begun_ || is_out_of_patience) {
            std::erase_if(used_, [&](UsedStream stream) { return !is_busy(stream, own, is_out_of_patience); });
            if (used_.empty()) {
                return;
            }
        }
        std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
}

// A stream that stays busy becomes an activity, which marks the launches that cannot be shown to have run after it.
bool QuietLaunches::is_busy(UsedStream stream, const Stream& own, bool is_out_of_patience) {
    const Driver& driver = session_.driver;
    if (stream.handle != nullptr && D4R_CALL(driver, cuStreamGetCtx, stream.handle, &stream.context) != CUDA_SUCCESS) {
        stream.context = own.context->handle();  // ZLUDA cannot say.
    }
    if (stream == UsedStream{own.context->handle(), own.handle} || stream.context == nullptr ||
        D4R_CALL(driver, cuCtxPushCurrent_v2, stream.context) != CUDA_SUCCESS) {
        return false;
    }
    const std::shared_ptr<void> pop(nullptr, [&](void*) { D4R_CALL(driver, cuCtxPopCurrent_v2, &stream.context); });
    // Asking a stream that is being captured would ruin its graph.
    const std::optional<Stream> resolved = session_.resolve({stream.handle});
    if (!resolved || D4R_CALL(driver, cuStreamQuery, stream.handle) != CUDA_ERROR_NOT_READY) {
        return false;
    }
    // An event in the legacy stream would make the blocking streams wait for each other.
    if (is_out_of_patience && stream.handle != nullptr) {
        session_.timeline.add_unfinished(*resolved, "a launch of an earlier frame");
    }
    return !is_out_of_patience;
}

void QuietLaunches::forget_stream(CUstream stream) {
    std::erase_if(used_, [stream](UsedStream used) { return used.handle == stream; });
}

void QuietLaunches::forget_context(CUcontext context) {
    // Its streams have ended with it, and their handles can no longer be asked whose they were.
    std::erase_if(used_, [context](UsedStream used) { return used.context == context || used.handle != nullptr; });
}

}  // namespace d4r::capture
