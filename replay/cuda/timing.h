// What a kernel costs on the device: its time by events, and its figures from the driver.
#pragma once

#include "replay/backend.h"
#include "replay/cuda/objects.h"

namespace d4r::replay::cuda {

// Events around each of a plan's dispatches.
class Stopwatch {
public:
    Stopwatch(const Driver& driver, std::size_t dispatches);

    // Queues the event before this dispatch, or after the last. A failure shows as a missing time.
    void mark(std::size_t place) const;
    // Once the device has finished.
    PlanOutcome read() const;

private:
    std::optional<double> seconds_between(std::size_t first, std::size_t last) const;

    const Driver& driver_;
    std::vector<OwnedEvent> events_;
};

KernelFigures figures_of(const Driver& driver, CUdevice device, CUfunction function, const LaunchShape& shape);

}  // namespace d4r::replay::cuda
