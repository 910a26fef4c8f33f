// The software driver's life in a process: initialisation, threads, fork and exit.
#include "replay/driver/call.h"

#include <pthread.h>

#include <cstdio>

namespace d4r::software {
namespace {

std::atomic<Device*> the_device = nullptr;
// As on NVIDIA, the child of an initialised process cannot use the driver: the threads that held its state are gone.
std::atomic<bool> is_forked_child = false;

Device& initialized_device() {
    require(the_device != nullptr && !is_forked_child, CUDA_ERROR_NOT_INITIALIZED);
    require(!on_stream_thread(), CUDA_ERROR_NOT_PERMITTED);
    return *the_device;
}

// Not a thread_local object, which would be gone when the program's exit handlers call the driver.
ThreadState& state_of_this_thread() {
    static const pthread_key_t key = [] {
        pthread_key_t created{};
        require(pthread_key_create(&created, [](void* state) { delete static_cast<ThreadState*>(state); }) == 0,
                CUDA_ERROR_OPERATING_SYSTEM);
        return created;
    }();
    auto* state = static_cast<ThreadState*>(pthread_getspecific(key));
    if (state == nullptr) {
        state = new ThreadState;
        pthread_setspecific(key, state);
    }
    return *state;
}

void require_healthy(const Context& context) {
    require(context.active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    require(context.fault == CUDA_SUCCESS, context.fault);
}

}  // namespace

void report(const std::string& message) {
    std::fprintf(stderr, "d4r software driver: %s\n", message.c_str());
}

CUresult result_of_exception() noexcept {
    try {
        throw;
    } catch (const Status& status) {
        return status.result;
    } catch (const std::bad_alloc&) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    } catch (const Error& error) {
        report(error.what());
        return CUDA_ERROR_INVALID_VALUE;
    } catch (const std::exception& error) {
        report(error.what());
        return CUDA_ERROR_UNKNOWN;
    } catch (...) {
        return CUDA_ERROR_UNKNOWN;
    }
}

std::optional<EntryPoint>& per_thread_entry_point() {
    thread_local std::optional<EntryPoint> entry_point;
    return entry_point;
}

Call::Call() : device(initialized_device()), thread(state_of_this_thread()), lock_(device.scheduler.mutex()) {}

const std::shared_ptr<Context>& Call::context() const {
    require(!thread.context_stack.empty(), CUDA_ERROR_INVALID_CONTEXT);
    require_healthy(*thread.context_stack.back());
    return thread.context_stack.back();
}

std::shared_ptr<Stream> Call::stream(CUstream handle) {
    if (handle == CU_STREAM_PER_THREAD || (handle == nullptr && per_thread_entry_point())) {
        std::shared_ptr<Stream>& own = thread.own_streams[context()->id];
        if (!own) {
            own = device.scheduler.create_stream(context(), CU_STREAM_DEFAULT);
        }
        return own;
    }
    if (handle == nullptr || handle == CU_STREAM_LEGACY) {
        return context()->legacy_stream;
    }
    std::shared_ptr<Stream> named = device.streams.at(handle);
    require_healthy(*named->context);
    return named;
}

void Call::wait(const std::shared_ptr<Context>& context, const std::vector<Fence>& fences) {
    require_no_capture();
    device.scheduler.wait(lock_, fences);
    require_healthy(*context);
}

void Call::synchronize() {
    wait(context(), context()->pending_work());
}

Fence Call::submit(CUstream stream_handle, Operation operation) {
    const std::shared_ptr<Stream> target = stream(stream_handle);
    require_not_captured(*target);
    return device.scheduler.submit(target, std::move(operation));
}

void Call::close(const std::shared_ptr<Context>& context) {
    context->closing = true;
    // Other threads may queue more while this one waits.
    for (auto pending = context->pending_work(); !pending.empty(); pending = context->pending_work()) {
        device.scheduler.wait(lock_, pending);
    }
    thread.own_streams.erase(context->id);
    device.deactivate(*context);
}

extern "C" {

CUresult cuInit(unsigned flags) {
    try {
        require(flags == 0);
        require(!is_forked_child, CUDA_ERROR_NOT_INITIALIZED);
        static Device* const device = [] {
            auto* created = new Device;
            pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
            return created;
        }();
        the_device = device;
        return CUDA_SUCCESS;
    } catch (...) {
        return result_of_exception();
    }
}

// The linker sends this library's own registrations of static destructors here. Kernels can still be running while
// the process exits, and must not lose their tables.
int __wrap___cxa_atexit(void (* /*destructor*/)(void*), void* /*object*/, void* /*library*/) {
    return 0;
}

}  // extern "C"

}  // namespace d4r::software
