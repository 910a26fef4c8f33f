// --bisect: from a launch that differs to the block, and then to the instruction or the stage, that is the cause.
#pragma once

#include "compare/first_divergence.h"

namespace d4r::replay {

struct Evidence;

// For ReplayOptions::bisect. What cannot be found out is said in the notes. Throws LaunchFault only if a probed run has
// left its device unfit.
compare::FirstDivergence bisect_stage(const Evidence& evidence);

}  // namespace d4r::replay
