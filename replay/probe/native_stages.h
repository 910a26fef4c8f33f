// Runs an engine's kernels with the probes of d4r/probe.h and d4r/probe.glsl, and gives what they emit the form of the
// recorded kernel's stages.
#pragma once

#include "replay/lane.h"
#include "replay/probe/placed_stage.h"

namespace d4r::replay::probe {

// Nothing if none of the job's kernels has probes. `shape` is the recorded launch's, and `states` has all of the work's
// resources. Throws LogOverflow, and Error for what cannot be a stage of that form.
std::optional<Dumps> dump_native_stages(Engine& engine, const Job& job, std::span<const PlacedStage> stages,
                                        std::span<const Dimensions> blocks, const LaunchShape& shape,
                                        const Snapshots& states, std::uint64_t limit_bytes);

}  // namespace d4r::replay::probe
