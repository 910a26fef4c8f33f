// The places that one launch's stage dumps can come from.
#pragma once

#include "replay/lane.h"
#include "replay/probe/placed_stage.h"

namespace d4r::replay::probe {

// A launch with its stages, as they stand in the recorded kernel.
struct StagedLaunch {
    const Launch* launch = nullptr;
    const Excerpt* excerpt = nullptr;  // that holds it
    std::vector<StageSpec> specs;
    std::vector<PlacedStage> stages;
    ptx::Module module;  // the recorded PTX, if there are stages
};

// What it is given must outlive it.
class Side {
public:
    virtual ~Side() = default;

    // For people: "cpu", "reconstruct.comp on vulkan".
    virtual std::string name() const = 0;
    // Throws LogOverflow where the blocks need much more than the limit.
    virtual Dumps dump(std::span<const Dimensions> blocks, std::uint64_t limit_bytes) = 0;
    // What its resources held after a run without probes; nothing if it runs nothing.
    virtual const Snapshots& unprobed() const = 0;
    // If so, that run was the recorded one, on another device perhaps.
    bool is_recording = false;
};

// A job that has run: the recorded kernel, or an engine's kernels.
std::unique_ptr<Side> side_of_job(const ArchiveReader& archive, Engine* engine, const Job& job, const JobResult& result,
                                  const StagedLaunch& staged);
// The recorded kernel on this device, from the recorded state.
std::unique_ptr<Side> side_of_recording(const ArchiveReader& archive, Device& device, const std::string& backend,
                                        const StagedLaunch& staged);
// The dumps that a replay has saved. `name` is the archive's path. Sets `blocks` to theirs, if it is empty. Throws
// Error if there are none.
std::unique_ptr<Side> side_of_archive(const ArchiveReader& archive, std::string name, const StagedLaunch& staged,
                                      std::vector<Dimensions>& blocks);

}  // namespace d4r::replay::probe
