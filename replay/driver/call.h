// One call into the software driver: the C boundary, the lock, and the calling thread's context and streams.
#pragma once

#include "formats/driver/entry_points.h"
#include "replay/driver/device.h"

namespace d4r::software {

// What CUDA keeps for each of the program's threads.
struct ThreadState {
    std::vector<std::shared_ptr<Context>> context_stack;
    std::map<std::uint64_t, std::shared_ptr<Stream>> own_streams;  // by context id
    CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
};

// Holds the device's lock, except while it waits. Failures throw Status.
class Call {
public:
    Call();

    Device& device;
    ThreadState& thread;
    CUresult result = CUDA_SUCCESS;  // for answers that are not failures, such as CUDA_ERROR_NOT_READY

    // These fail with the context's fault, if it has one.
    const std::shared_ptr<Context>& context() const;
    std::shared_ptr<Stream> stream(CUstream handle);
    void wait(const std::shared_ptr<Context>& context, const std::vector<Fence>& fences);
    // Waits for all the current context's work, as NVIDIA's driver does before it frees anything.
    void synchronize();

    // Both ruin the capture that the call offends, and fail. The second is for calls that could synchronise.
    static void require_not_captured(const Stream& checked);
    void require_no_capture();

    Fence submit(CUstream stream_handle, Operation operation);
    // Lets a context's work finish, apart from what waits for a value that has not come, and drops all that it owns.
    void close(const std::shared_ptr<Context>& context);

private:
    std::unique_lock<std::mutex> lock_;
};

// Turns the exception that is being handled into a result.
CUresult result_of_exception() noexcept;

// The body of an entry point that needs cuInit.
template <typename Body>
CUresult serve(const Body& body) noexcept {
    try {
        Call call;
        body(call);
        return call.result;
    } catch (...) {
        return result_of_exception();
    }
}

// A condition beside CUstreamWaitValue_flags, whose own comparison wraps round. A timeline semaphore's does not.
constexpr unsigned wait_until_at_least = CU_STREAM_WAIT_VALUE_NOR + 1;

// A stream's wait for a word, and its store to one. Word has 32 or 64 bits.
template <typename Word>
void queue_wait(Call& call, CUstream stream, SharedBytes word, Word value, unsigned condition);
template <typename Word>
void queue_write(Call& call, CUstream stream, SharedBytes word, Word value);

inline void require_device(CUdevice device) {
    require(device == 0, CUDA_ERROR_INVALID_DEVICE);
}

// The per-thread symbol that this thread is in, if any. There, the null stream is the thread's own.
std::optional<EntryPoint>& per_thread_entry_point();

// The function that this library exports under that symbol, whatever other libraries define.
void* address_of(EntryPoint entry_point);

}  // namespace d4r::software
