// A stage as it stands in one kernel's PTX, and its dumps from a probed run.
#pragma once

#include "replay/probe/probed_run.h"
#include "replay/probe/stage_spec.h"

namespace d4r::replay::probe {

struct PlacedStage {
    ptx::ProbePoint point;  // in the function as it was written
    StageDump form;         // with no samples, and nothing yet about who ran it
    std::optional<MatrixForm> native_matrix;
};

// Throws Error, naming the stage. The kernel must have no problems.
std::vector<PlacedStage> place_stages(const ptx::Module& module, const ptx::Function& kernel,
                                      std::span<const StageSpec> stages);

// What one side of a comparison gave.
struct Dumps {
    std::vector<std::optional<StageDump>> stages;  // absent where the kernel does not have the stage
    Snapshots after;
    std::vector<std::string> notes;
};

// Throws as Prober::run does.
Dumps dump_stages(Prober& prober, std::span<const PlacedStage> stages, std::span<const Dimensions> blocks,
                  Dimensions block_shape, const Snapshots& states, std::uint64_t limit_bytes);

}  // namespace d4r::replay::probe
