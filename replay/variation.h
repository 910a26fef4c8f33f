// Tells a launch that the hardware does not repeat from one that the replay gets wrong.
#pragma once

#include "replay/lane.h"

namespace d4r::replay {

// For a recorded kernel that differs from its recording on the same kind of hardware. If each resource that differs
// also changes from run to run, as sums of floating-point atomics do, the bytes can prove nothing: the launch becomes
// skipped.
void skip_if_varying(compare::LaunchResult& result, const Snapshots& first,
                     const std::function<Snapshots()>& run_again);

}  // namespace d4r::replay
