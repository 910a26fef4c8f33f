// The short way through the launch hook, and catching up with it when recording starts.
#include "capture/recorder/quiet_launches.h"

#include <pthread.h>

#include <algorithm>

#include "capture/recorder/session.h"

namespace d4r::capture {

// Every launch of a waiting game comes through here, after the driver has pushed this code out of the processor's
// first cache. So it is one short run of instructions, and even clearing a Position or returning an optional shows.
[[gnu::flatten, gnu::hot]] bool QuietLaunches::begin(const void* kernel, StreamArgument stream,
                                                     std::uint64_t& number) noexcept {
    // No other thread could ask whether a thread's own stream has run dry.
    CUstream handle = stream.handle == CU_STREAM_LEGACY ? nullptr : stream.handle;
    if (handle == CU_STREAM_PER_THREAD || (stream.handle == nullptr && stream.null_is_per_thread)) {
        return false;
    }
    CUstreamCaptureStatus graph = CU_STREAM_CAPTURE_STATUS_NONE;
    if (handle != nullptr && has_captured_a_stream) {
        D4R_CALL(session_.driver, cuStreamIsCapturing, handle, &graph);
    }
    const UsedStream used{handle == nullptr ? session_.current_context() : nullptr, handle};
    LaunchCounter& counter = session_.counter;
    const std::lock_guard lock(session_.mutex);
    KnownKernel* known = session_.modules.known_kernel(kernel);
    const bool is_familiar =
        known != nullptr && known->counted != nullptr && std::find(used_.begin(), used_.end(), used) != used_.end();
    if (graph != CU_STREAM_CAPTURE_STATUS_NONE || session_.timeline.has_recorded_in_flight() ||
        (!is_familiar && (known = make_familiar(kernel, used)) == nullptr)) {
        return false;
    }
    counter.advance(*known->counted);
    number = counter.position().launch;
    if (counter.needs_recorder()) {
        counter.take_back_last(number);
        return false;
    }
    ++calls_begun_;
    return true;
}

// Null if the kernel stays unknown.
[[gnu::noinline]] KnownKernel* QuietLaunches::make_familiar(const void* kernel, UsedStream stream) noexcept {
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    KnownKernel* known = nullptr;
    try {
        std::erase(used_, stream);
        used_.push_back(stream);
        known = session_.modules.find_kernel(kernel);
        if (known != nullptr && known->counted == nullptr) {
            known->counted = &session_.counter.kernel_named(known->name);
        }
    } catch (const std::exception&) {
        known = nullptr;
    }
    pthread_setcancelstate(cancel_state, nullptr);
    return known;
}

void QuietLaunches::take_back(std::uint64_t number) noexcept {
    const std::lock_guard lock(session_.mutex);
    session_.counter.take_back_last(number);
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
