// Starts threads inside someone else's program.
#pragma once

#include <cfenv>
#include <csignal>
#include <functional>
#include <memory>
#include <thread>

namespace d4r::capture {

// The thread takes none of the program's signals or floating-point traps. A file size limit is then a write error.
inline std::thread start_quiet_thread(std::function<void()> body) {
    sigset_t all{};
    sigset_t previous{};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const std::unique_ptr<sigset_t, void (*)(sigset_t*)> restore(
        &previous, [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); });
    return std::thread([body = std::move(body)] {
        std::fesetenv(FE_DFL_ENV);
        body();
    });
}

}  // namespace d4r::capture
