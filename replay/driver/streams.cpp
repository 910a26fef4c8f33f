// The threads that run streams, and the legacy stream's ordering rules.
#include "replay/driver/streams.h"

#include <algorithm>
#include <cfenv>
#include <csignal>
#include <thread>

#include "replay/driver/status.h"

namespace d4r::software {
namespace {

constexpr std::chrono::milliseconds idle_thread_life{500};

thread_local bool is_stream_thread = false;

bool is_blocking(const Stream& stream) {
    return (stream.flags & CU_STREAM_NON_BLOCKING) == 0;
}

// The legacy stream waits for every blocking stream, and every blocking stream for the legacy one.
std::vector<Fence> implied_waits(const std::shared_ptr<Stream>& stream) {
    const std::shared_ptr<Stream>& legacy = stream->context->legacy_stream;
    std::vector<Fence> fences = stream->context->pending_work();
    std::erase_if(fences, [&](const Fence& fence) {
        return stream == legacy ? !is_blocking(*fence.stream) : !is_blocking(*stream) || fence.stream != legacy;
    });
    return fences;
}

CUresult outcome_of(const std::function<void()>& work) {
    try {
        work();
        return CUDA_SUCCESS;
    } catch (const Status& status) {
        return status.result;
    } catch (const std::exception& error) {
        report(error.what());
        return CUDA_ERROR_LAUNCH_FAILED;
    }
}

// Threads started meanwhile inherit a mask that leaves the program's signals to the program's threads.
class SignalsBlocked {
public:
    SignalsBlocked() {
        sigset_t blocked;
        sigfillset(&blocked);
        for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
            sigdelset(&blocked, fault);
        }
        pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
    }
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }
    SignalsBlocked(const SignalsBlocked&) = delete;
    SignalsBlocked& operator=(const SignalsBlocked&) = delete;

private:
    sigset_t previous_{};
};

}  // namespace

bool Fence::is_passed() const {
    return stream->finished >= operations;
}

bool all_passed(const std::vector<Fence>& fences) {
    return std::all_of(fences.begin(), fences.end(), [](const Fence& fence) { return fence.is_passed(); });
}

bool on_stream_thread() {
    return is_stream_thread;
}

std::vector<Fence> Context::pending_work() const {
    std::vector<Fence> fences;
    for (const std::weak_ptr<Stream>& candidate : streams) {
        if (const auto stream = candidate.lock(); stream && stream->finished < stream->submitted) {
            fences.push_back({stream, stream->submitted});
        }
    }
    return fences;
}

std::vector<Fence> pending_work_of(const std::shared_ptr<Stream>& stream) {
    if (stream == stream->context->legacy_stream) {
        return implied_waits(stream);
    }
    return {{stream, stream->submitted}};
}

std::shared_ptr<Stream> Scheduler::create_stream(const std::shared_ptr<Context>& context, unsigned flags,
                                                 int priority) {
    auto stream = std::make_shared<Stream>();
    stream->context = context;
    stream->id = ++last_stream_id_;
    stream->flags = flags;
    stream->priority = priority;
    std::erase_if(context->streams, [](const std::weak_ptr<Stream>& other) { return other.expired(); });
    context->streams.push_back(stream);
    return stream;
}

Fence Scheduler::submit(const std::shared_ptr<Stream>& stream, Operation operation) {
    for (Fence& fence : implied_waits(stream)) {
        operation.after.push_back(std::move(fence));
    }
    if (!stream->has_thread) {
        const SignalsBlocked blocked;
        std::thread([this, stream] { drain(*stream); }).detach();
        stream->has_thread = true;
    }
    stream->queue.push_back(std::move(operation));
    stream->work_arrived.notify_one();
    return {stream, ++stream->submitted};
}

void Scheduler::wait(std::unique_lock<std::mutex>& lock, const std::vector<Fence>& fences) {
    progress_.wait(lock, [&] { return all_passed(fences); });
}

void Scheduler::drain(Stream& stream) {
    is_stream_thread = true;
    std::fesetenv(FE_DFL_ENV);  // The thread that queued the work may flush subnormals, as games do.
    Context& context = *stream.context;
    std::unique_lock lock(mutex_);
    while (stream.work_arrived.wait_for(lock, idle_thread_life, [&] { return !stream.queue.empty(); })) {
        Operation operation = std::move(stream.queue.front());
        stream.queue.pop_front();
        wait(lock, operation.after);
        if (operation.work && (context.fault == CUDA_SUCCESS || operation.runs_after_fault)) {
            lock.unlock();
            CUresult healthy = CUDA_SUCCESS;
            context.fault.compare_exchange_strong(healthy, outcome_of(operation.work));
            lock.lock();
        }
        ++stream.finished;
        progress_.notify_all();
    }
    stream.has_thread = false;
}

}  // namespace d4r::software
