// Keeps a GPU busy before it is timed. One that has rested, as while a shader compiles, runs at a fifth of its speed.
#pragma once

#include <chrono>
#include <functional>

namespace d4r::replay {

// One for each device. One thread makes all calls.
class WarmUp {
public:
    using Clock = std::chrono::steady_clock;
    using Runner = std::function<void(unsigned runs)>;
    static constexpr std::chrono::seconds longest{1};

    explicit WarmUp(std::function<Clock::time_point()> now = Clock::now) : now_(std::move(now)) {}

    // Calls `run` for as long as the device has rested, up to `longest`, and then once more with `runs`.
    void then_run(unsigned runs, const Runner& run);

private:
    // Another device's runs are no rest, or two back ends on one GPU would lengthen each other's warm-ups for ever.
    static inline Clock::duration all_devices_busy_{};

    std::function<Clock::time_point()> now_;
    // By a clock that stops while any device is timed. A new device may have rested for long.
    Clock::time_point rest_began_ = now_() - all_devices_busy_ - longest;
};

}  // namespace d4r::replay
