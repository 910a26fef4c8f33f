// Lets launches outside the recorded frames through at almost no cost: counted, and with nothing added to their
// streams.
#pragma once

#include <atomic>
#include <vector>

#include "capture/recorder/timeline.h"

namespace d4r::capture {

class Session;
struct KnownKernel;
struct StreamArgument;

// Until a stream has been captured into a graph, a launch need not ask the driver whether its own is.
inline std::atomic<bool> has_captured_a_stream = false;

class QuietLaunches {
public:
    explicit QuietLaunches(Session& session) : session_(session) {}

    // Counts a launch and says true, unless it needs the recorder, or one in flight must be kept apart from it. The
    // caller then makes the launch, and calls end(). Neither is a cancellation point.
    bool begin(const void* kernel, StreamArgument stream, std::uint64_t& number) noexcept;
    void end(std::uint64_t number, CUresult result) noexcept {
        if (result != CUDA_SUCCESS) {
            take_back(number);
        }
        ++calls_ended_;
    }
    // Before a recorded launch starts. Waits, with a bound, for the quiet launches in other streams.
    void wait_for_others(const Stream& own);
    // These need the session's lock.
    void forget_stream(CUstream stream);
    void forget_context(CUcontext context);

private:
    struct UsedStream {
        CUcontext context = nullptr;  // noted only for the legacy stream
        CUstream handle = nullptr;

        friend bool operator==(const UsedStream&, const UsedStream&) = default;
    };

    KnownKernel* make_familiar(const void* kernel, UsedStream stream) noexcept;
    void take_back(std::uint64_t number) noexcept;
    bool is_busy(UsedStream stream, const Stream& own, bool is_out_of_patience);

    Session& session_;
    std::vector<UsedStream> used_;   // since the last recorded launch; the session's lock guards it
    std::uint64_t calls_begun_ = 0;  // likewise
    std::atomic<std::uint64_t> calls_ended_ = 0;
};

}  // namespace d4r::capture
