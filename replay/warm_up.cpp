// The batches of a warm-up, which grow until the gaps between them no longer matter.
#include "replay/warm_up.h"

#include <algorithm>
#include <utility>

namespace d4r::replay {

void WarmUp::then_run(unsigned runs, const Runner& run) {
    constexpr std::chrono::milliseconds long_batch{10};
    constexpr unsigned largest_batch = 256;
    const Clock::time_point began = now_();
    const Clock::time_point end = began + std::min<Clock::duration>(began - all_devices_busy_ - rest_began_, longest);
    unsigned batch = 1;
    for (Clock::time_point time = began; time < end;) {
        run(batch);
        const Clock::time_point batch_began = std::exchange(time, now_());
        batch *= time - batch_began < long_batch && batch < largest_batch ? 2 : 1;
    }
    run(runs);
    rest_began_ = began - all_devices_busy_;
    all_devices_busy_ += now_() - began;
}

}  // namespace d4r::replay
