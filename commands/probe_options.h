// The options of d4r-replay that dump and compare stages.
#pragma once

#include "commands/replay_arguments.h"

namespace d4r {

std::unique_ptr<ReplayFeature> make_probe_feature();

// Makes a replay probe each differing launch whose engine entry names a stage file, unless it has stages already.
void request_stage_probes(replay::ReplayOptions& options);

}  // namespace d4r
