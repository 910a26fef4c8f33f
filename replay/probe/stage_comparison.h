// Dumps one launch's stages on two sides, for as many blocks as fit, and compares them.
#pragma once

#include "compare/stage_difference.h"
#include "replay/probe/sides.h"
#include "replay/probe/slots.h"

namespace d4r::replay::probe {

struct StageFindings {
    compare::ProbeReport report;
    std::vector<StageDump> dumps;
};

// With no `blocks`, it takes as many as fit, spread over the grid; `sweeps` makes it go on to the others until a stage
// differs. With no `reference`, the stages are only dumped.
StageFindings compare_stages(const StagedLaunch& staged, Side& replay, Side* reference,
                             std::span<const Dimensions> blocks, bool sweeps);

// The launch has one stage. `stored` are the bytes of the slots, from `source`; with none, it is only dumped.
StageFindings compare_slots(const StagedLaunch& staged, const Slots& slots, Side& reference,
                            const std::optional<Bytes>& stored, const std::string& source);

}  // namespace d4r::replay::probe
