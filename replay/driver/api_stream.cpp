// Entry points for streams and events, and the work that only orders a stream: waits, value writes and host functions.
#include <algorithm>
#include <thread>

#include "replay/driver/graphs.h"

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
        case wait_until_at_least: return found >= value;
        default: return static_cast<std::make_signed_t<Word>>(found - value) >= 0;  // Counters may wrap.
    }
}

// A wait and a store have the same fields.
CUresult value_operation(CUstream stream, CUstreamBatchMemOpType type, CUdeviceptr address, cuuint64_t value,
                         unsigned flags = 0) {
    CUstreamBatchMemOpParams operation{.waitValue = {.operation = type, .address = address, .flags = flags}};
    operation.waitValue.value64 = value;
    return cuStreamBatchMemOp_v2(stream, 1, &operation, 0);
}

unsigned condition_in(unsigned flags) {
    const unsigned condition = flags & ~CU_STREAM_WAIT_VALUE_FLUSH;
    require(condition <= CU_STREAM_WAIT_VALUE_NOR);
    return condition;
}

void answer_whether_passed(Call& call, const std::vector<Fence>& fences) {
    call.require_no_capture();
    call.result = all_passed(fences) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

}  // namespace

// The host releases such a wait with a plain store, so there is nothing to do but poll.
template <typename Word>
void queue_wait(Call& call, CUstream stream, SharedBytes word, Word value, unsigned condition) {
    auto poll = [context = call.stream(stream)->context, bytes = std::move(word), value, condition] {
        const std::atomic_ref<Word> awaited(*reinterpret_cast<Word*>(bytes.get()));
        for (std::chrono::microseconds pause{10};; pause = std::min(pause * 2, longest_poll)) {
            const bool abandoned = context->closing || context->fault != CUDA_SUCCESS;
            if (wait_is_over(awaited.load(), value, condition)) {
                return;
            }
            require(!abandoned, CUDA_ERROR_CONTEXT_IS_DESTROYED);
            std::this_thread::sleep_for(pause);
        }
    };
    call.submit(stream, {poll});
}

template <typename Word>
void queue_write(Call& call, CUstream stream, SharedBytes word, Word value) {
    call.submit(stream, {[bytes = std::move(word), value] {
                    std::atomic_ref<Word>(*reinterpret_cast<Word*>(bytes.get())).store(value);
                }});
}

template void queue_wait(Call&, CUstream, SharedBytes, std::uint64_t, unsigned);
template void queue_write(Call&, CUstream, SharedBytes, std::uint64_t);

void queue(Call& call, CUstream stream, const ValueWork& work) {
    for (const CUstreamBatchMemOpParams& one : work) {
        const auto& wait = one.waitValue;
        const auto& write = one.writeValue;
        if (one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32) {
            queue_wait(call, stream, word_at<std::uint32_t>(call, wait.address), wait.value, condition_in(wait.flags));
        } else if (one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64) {
            queue_wait(call, stream, word_at<std::uint64_t>(call, wait.address), wait.value64,
                       condition_in(wait.flags));
        } else if (one.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32) {
            queue_write(call, stream, word_at<std::uint32_t>(call, write.address), write.value);
        } else if (one.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64) {
            queue_write(call, stream, word_at<std::uint64_t>(call, write.address), write.value64);
        }
    }
}

void queue(Call& call, CUstream stream, const CUDA_HOST_NODE_PARAMS& work) {
    require(work.fn != nullptr);
    call.submit(stream, {[work] { work.fn(work.userData); }});
}

void queue(Call& call, CUstream stream, const EventWaitWork& work) {
    call.submit(stream, {.after = call.device.events.at(work.event)->record});
}

void queue(Call& call, CUstream stream, const EventRecordWork& work) {
    const std::shared_ptr<Event> event = call.device.events.at(work.event);
    require(event->context == call.stream(stream)->context, CUDA_ERROR_INVALID_HANDLE);
    const auto time = std::make_shared<Event::Time>();
    event->record = {call.submit(stream, {[time] { *time = Event::Time::clock::now(); }})};
    event->time = time;
}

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
        Call::require_not_captured(*stream);
        call.wait(stream->context, pending_work_of(stream));
    });
}

CUresult cuStreamQuery(CUstream stream) {
    return serve([&](Call& call) {
        Call::require_not_captured(*call.stream(stream));
        answer_whether_passed(call, pending_work_of(call.stream(stream)));
    });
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

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    return serve([&](Call& call) {
        if (flags == CU_EVENT_WAIT_EXTERNAL || !captures_event_wait(call, stream, *call.device.events.at(event))) {
            capture_or_queue(call, stream, EventWaitWork{event});
        }
    });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
    return serve([&](Call& call) { capture_or_queue(call, stream, CUDA_HOST_NODE_PARAMS{function, data}); });
}

// Unlike a host function, a callback also runs after a fault, and is told of it.
CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* data, unsigned flags) {
    return serve([&](Call& call) {
        require(callback != nullptr && flags == 0);
        auto work = [=, context = call.stream(stream)->context] { callback(stream, context->fault, data); };
        call.submit(stream, {.work = work, .runs_after_fault = true});
    });
}

CUresult cuStreamBatchMemOp_v2(CUstream stream, unsigned count, CUstreamBatchMemOpParams* operations,
                               unsigned /*flags*/) {
    return serve([&](Call& call) {
        require(operations != nullptr && count < 256);
        capture_or_queue(call, stream, ValueWork(operations, operations + count));
    });
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
    return value_operation(stream, CU_STREAM_MEM_OP_WAIT_VALUE_32, address, value, flags);
}

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
    return value_operation(stream, CU_STREAM_MEM_OP_WAIT_VALUE_32, address, value, flags);
}

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
    return value_operation(stream, CU_STREAM_MEM_OP_WAIT_VALUE_64, address, value, flags);
}

CUresult cuStreamWaitValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
    return value_operation(stream, CU_STREAM_MEM_OP_WAIT_VALUE_64, address, value, flags);
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned /*flags*/) {
    return value_operation(stream, CU_STREAM_MEM_OP_WRITE_VALUE_32, address, value);
}

CUresult cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned /*flags*/) {
    return value_operation(stream, CU_STREAM_MEM_OP_WRITE_VALUE_32, address, value);
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned /*flags*/) {
    return value_operation(stream, CU_STREAM_MEM_OP_WRITE_VALUE_64, address, value);
}

CUresult cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned /*flags*/) {
    return value_operation(stream, CU_STREAM_MEM_OP_WRITE_VALUE_64, address, value);
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
    return serve([&](Call& call) {
        require(event != nullptr &&
                flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS));
        require((flags & CU_EVENT_INTERPROCESS) == 0 || (flags & CU_EVENT_DISABLE_TIMING) != 0);
        *event = call.device.events.add(std::make_shared<Event>(Event{.context = call.context(), .flags = flags}));
    });
}

CUresult cuEventDestroy_v2(CUevent event) {
    return serve([&](Call& call) { call.device.events.remove(event); });
}

CUresult cuEventDestroy(CUevent event) {
    return cuEventDestroy_v2(event);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
    return serve([&](Call& call) {
        if (flags == CU_EVENT_RECORD_EXTERNAL || !captures_event_record(call, stream, *call.device.events.at(event))) {
            capture_or_queue(call, stream, EventRecordWork{event});
        }
    });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    return cuEventRecordWithFlags(event, stream, 0);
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
