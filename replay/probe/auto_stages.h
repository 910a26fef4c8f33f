// Proposes stages from a kernel's structure.
#pragma once

#include "replay/probe/stage_spec.h"

namespace d4r::replay::probe {

// In the order of the text: the accumulators at the end of each phase of mma instructions, what was stored to shared
// memory before each barrier, and the values of the last stores. A phase ends at a barrier, a branch or a label, or
// where an mma multiplies what came of the phase's own results.
std::vector<StageSpec> propose_stages(const ptx::Function& kernel);

}  // namespace d4r::replay::probe
