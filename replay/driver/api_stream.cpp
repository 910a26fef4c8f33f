// Entry points for streams and events, and the work that only orders a stream: waits, value writes and host functions.
#include <algorithm>
#include <thread>

#include "replay/driver/call.h"

namespace d4r::software {
namespace {

constexpr std::chrono::microseconds longest_poll{500};

template <typename Word>
SharedBytes word_at(const Call& call, CUdeviceptr address) {
    require(address % sizeof(Word) == 0);
    return call.device.memory.bytes_at(address, sizeof(Word));
}

template <typename Word>
bool wait_is_over(Word found, Word value, unsigned condition) {
    switch (condition) {
        case CU_STREAM_WAIT_VALUE_EQ: return found == value;
        case CU_STREAM_WAIT_VALUE_AND: return (found & value) != 0;
        case CU_STREAM_WAIT_VALUE_NOR: return static_cast<Word>(~(found | value)) != 0;
        default: return static_cast<std::make_signed_t<Word>>(found - value) >= 0;  // Counters may wrap.
    }
}

// The host releases such a wait with a plain store, so there is nothing to do but poll.
template <typename Word>
CUresult wait_for_value(CUstream stream, CUdeviceptr address, Word value, unsigned flags) {
    return serve([&](Call& call) {
        const unsigned condition = flags & ~CU_STREAM_WAIT_VALUE_FLUSH;
        require(condition <= CU_STREAM_WAIT_VALUE_NOR);
        auto poll = [context = call.stream(stream)->context, bytes = word_at<Word>(call, address), value, condition] {
            const std::atomic_ref<Word> word(*reinterpret_cast<Word*>(bytes.get()));
            for (std::chrono::microseconds pause{10};; pause = std::min(pause * 2, longest_poll)) {
                const bool abandoned = context->closing || context->fault != CUDA_SUCCESS;
                if (wait_is_over(word.load(), value, condition)) {
                    return;
                }
                require(!abandoned, CUDA_ERROR_CONTEXT_IS_DESTROYED);
                std::this_thread::sleep_for(pause);
            }
        };
        call.submit(stream, {poll});
    });
}

template <typename Word>
CUresult write_value(CUstream stream, CUdeviceptr address, Word value) {
    return serve([&](Call& call) {
        call.submit(stream, {[bytes = word_at<Word>(call, address), value] {
                        std::atomic_ref<Word>(*reinterpret_cast<Word*>(bytes.get())).store(value);
                    }});
    });
}

void answer_whether_passed(Call& call, const std::vector<Fence>& fences) {
    call.result = all_passed(fences) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

}  // namespace

extern "C" {

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority) {
    return serve([&](Call& call) {
        require(stream != nullptr && flags <= CU_STREAM_NON_BLOCKING);
        *stream = call.device.streams.add(call.device.scheduler.create_stream(
            call.context(), flags, std::clamp(priority, highest_stream_priority, 0)));
    });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    return cuStreamCreateWithPriority(stream, flags, 0);
}

// Returns at once; what is queued still runs.
CUresult cuStreamDestroy_v2(CUstream stream) {
    return serve([&](Call& call) { call.device.streams.remove(stream); });
}

CUresult cuStreamDestroy(CUstream stream) {
    return cuStreamDestroy_v2(stream);
}

CUresult cuStreamSynchronize(CUstream handle) {
    return serve([&](Call& call) {
        const std::shared_ptr<Stream> stream = call.stream(handle);
        call.wait(stream->context, pending_work_of(stream));
    });
}

CUresult cuStreamQuery(CUstream stream) {
    return serve([&](Call& call) { answer_whether_passed(call, pending_work_of(call.stream(stream))); });
}

CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
    return serve([&](Call& call) { required(flags) = call.stream(stream)->flags; });
}

CUresult cuStreamGetPriority(CUstream stream, int* priority) {
    return serve([&](Call& call) { required(priority) = call.stream(stream)->priority; });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
    return serve(
        [&](Call& call) { required(context) = reinterpret_cast<CUcontext>(call.stream(stream)->context.get()); });
}

#if CUDA_VERSION < 12040
using CUgreenCtx = struct CUgreenCtx_st*;
#endif

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx* green) {
    store_if_wanted(green, nullptr);
    return cuStreamGetCtx(stream, context);
}

CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
    return serve([&](Call& call) { required(id) = call.stream(stream)->id; });
}

CUresult cuStreamGetDevice(CUstream stream, CUdevice* device) {
    return serve([&](Call& call) {
        call.stream(stream);
        required(device) = 0;
    });
}

// cuStreamBeginCapture is refused, so no stream ever captures.
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
    return serve([&](Call& call) {
        call.stream(stream);
        required(status) = CU_STREAM_CAPTURE_STATUS_NONE;
    });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    return serve([&](Call& call) { std::swap(required(mode), call.thread.capture_mode); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
    return serve([&](Call& call) { call.submit(stream, {.after = call.device.events.at(event)->record}); });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
    return serve([&](Call& call) {
        require(function != nullptr);
        call.submit(stream, {[function, data] { function(data); }});
    });
}

// Unlike a host function, a callback also runs after a fault, and is told of it.
CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* data, unsigned flags) {
    return serve([&](Call& call) {
        require(callback != nullptr && flags == 0);
        auto work = [=, context = call.stream(stream)->context] { callback(stream, context->fault, data); };
        call.submit(stream, {.work = work, .runs_after_fault = true});
    });
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
    return wait_for_value(stream, address, value, flags);
}

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
    return wait_for_value(stream, address, value, flags);
}

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
    return wait_for_value(stream, address, value, flags);
}

CUresult cuStreamWaitValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
    return wait_for_value(stream, address, value, flags);
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned /*flags*/) {
    return write_value(stream, address, value);
}

CUresult cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned /*flags*/) {
    return write_value(stream, address, value);
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned /*flags*/) {
    return write_value(stream, address, value);
}

CUresult cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned /*flags*/) {
    return write_value(stream, address, value);
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
    return serve([&](Call& call) {
        require(event != nullptr);
        *event = call.device.events.add(std::make_shared<Event>(Event{.context = call.context(), .flags = flags}));
    });
}

CUresult cuEventDestroy_v2(CUevent event) {
    return serve([&](Call& call) { call.device.events.remove(event); });
}

CUresult cuEventDestroy(CUevent event) {
    return cuEventDestroy_v2(event);
}

CUresult cuEventRecord(CUevent handle, CUstream stream) {
    return serve([&](Call& call) {
        const std::shared_ptr<Event> event = call.device.events.at(handle);
        require(event->context == call.stream(stream)->context, CUDA_ERROR_INVALID_HANDLE);
        const auto time = std::make_shared<Event::Time>();
        event->record = {call.submit(stream, {[time] { *time = Event::Time::clock::now(); }})};
        event->time = time;
    });
}

// The flags matter to stream capture only.
CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned /*flags*/) {
    return cuEventRecord(event, stream);
}

CUresult cuEventQuery(CUevent handle) {
    return serve([&](Call& call) {
        const std::shared_ptr<Event> event = call.device.events.at(handle);
        require(event->context->fault == CUDA_SUCCESS, event->context->fault);
        answer_whether_passed(call, event->record);
    });
}

CUresult cuEventSynchronize(CUevent handle) {
    return serve([&](Call& call) {
        const Event event = *call.device.events.at(handle);  // A copy, since it can be recorded again meanwhile.
        call.wait(event.context, event.record);
    });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start_handle, CUevent end_handle) {
    return serve([&](Call& call) {
        const std::shared_ptr<Event> start = call.device.events.at(start_handle);
        const std::shared_ptr<Event> end = call.device.events.at(end_handle);
        require(start->time && end->time && ((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING) == 0,
                CUDA_ERROR_INVALID_HANDLE);
        require(end->context->fault == CUDA_SUCCESS, end->context->fault);
        require(all_passed(start->record) && all_passed(end->record), CUDA_ERROR_NOT_READY);
        required(milliseconds) = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
    });
}

CUresult cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
    return cuEventElapsedTime(milliseconds, start, end);
}

}  // extern "C"

}  // namespace d4r::software
