// Dumps the stages of each launch that a replay runs, on both sides of its comparison, and compares them.
#pragma once

#include "replay/inspector.h"
#include "replay/probe/stage_spec.h"

namespace d4r::replay::probe {

struct ProbeOptions {
    StageSet set;
    bool auto_stages = false;
    // For a launch that differs and has no other stages: those of the file that its engine entry names.
    bool engine_stages = false;
    std::filesystem::path export_folder;  // for .npy files and slots; empty: none
};

// Those of the stages that are for the kernel, followed by the proposed ones if `proposed_for` is given.
std::vector<StageSpec> stages_for_kernel(std::span<const StageSpec> stages, const std::string& kernel,
                                         const ptx::Function* proposed_for);

InspectorFactory stage_inspector(ProbeOptions options);

}  // namespace d4r::replay::probe
