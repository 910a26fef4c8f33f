// The options --bisect and --explain of d4r-replay.
#pragma once

#include "commands/replay_arguments.h"

namespace d4r {

std::unique_ptr<ReplayFeature> make_bisect_options();

}  // namespace d4r
