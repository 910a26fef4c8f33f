// Lets launches outside the recorded frames through at almost no cost: counted, and with nothing added to their
// streams.
#pragma once

#include <atomic>
#include <vector>

#include "capture/recorder/timeline.h"

namespace d4r::capture {

class Session;
struct LaunchCall;

class QuietLaunches {
public:
    explicit QuietLaunches(Session& session) : session_(session) {}

    // Calls `launch`, sets its result and says true, unless the launch needs the recorder, or one in flight must be
    // kept apart from it.
    bool try_launch(const LaunchCall& call, const std::function<CUresult()>& launch, CUresult& result) noexcept;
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

    bool is_busy(UsedStream stream, const Stream& own, bool is_out_of_patience);

    Session& session_;
    std::vector<UsedStream> used_;   // since the last recorded launch; the session's lock guards it
    std::uint64_t calls_begun_ = 0;  // likewise
    std::atomic<std::uint64_t> calls_ended_ = 0;
};

}  // namespace d4r::capture
