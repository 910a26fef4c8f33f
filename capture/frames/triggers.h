// The signal and the file by which a user starts recording in a running program.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>

#include "capture/settings.h"

namespace d4r::capture {

// For d4r-capture, which takes the signal itself and counts it in the run's folder: the program may have a use of its
// own for it, as Wine has for SIGUSR1, and may be a distant descendant. Throws Error.
void count_signals_for_run(int signal, const std::filesystem::path& run_folder);

// Not thread-safe: the session's lock guards it.
class Triggers {
public:
    explicit Triggers(const TriggerSettings& settings);

    // How often they have fired. This is cheap enough for every launch.
    std::uint64_t count();

private:
    void look_at_file();

    const TriggerSettings& settings_;
    std::uint64_t touches_ = 0;
    std::uint64_t signals_ = 0;
    std::uint64_t earlier_signals_ = 0;
    std::chrono::nanoseconds next_look_{0};
    std::chrono::nanoseconds counted_change_{-1};  // of a file that was left in place
};

}  // namespace d4r::capture
