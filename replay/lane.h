// One way of computing the launches: an engine with its fallback, or the recorded kernels alone.
#pragma once

#include "replay/chain.h"
#include "replay/poison.h"
#include "replay/stages.h"

namespace d4r::replay {

// A step that is ready to run.
struct Job {
    const Step* step = nullptr;
    Excerpt excerpt;
    Device* device = nullptr;
    Work work;
    Substitution substitution;  // without its plan and its modules, which are in the work
};

struct JobResult {
    Snapshots before;  // of the excerpt's resources, without poison
    Snapshots after;
    PlanOutcome outcome;
    std::optional<compare::StageCost> cost;
    std::vector<compare::Reset> resets;
    // All of the work's resources as the device got and left them: with poison, overlays and the engine's buffers.
    Snapshots start;
    Snapshots end;
};

struct StageResult {
    Snapshots before;  // each resource as its first job found it, with poison
    Snapshots after;
    std::vector<JobResult> jobs;
};

struct Measures {
    bool time = false;
    unsigned runs = 0;  // 0: as many as suit the plan's length
};

// A value: a copy goes on from where the original was.
class Lane {
public:
    // Two engines can share a device, because `id_shift` keeps their modules and resources apart.
    Lane(Engine* engine, std::uint64_t id_shift, bool chained, RecordedStates& states, Events& events);

    Job job_for(const Step& step, Excerpt excerpt, Device& device) const;
    // The jobs of one stage. Unless the lane is chained, they start from the recorded state.
    StageResult run(std::span<const Job> jobs, const Poison& poison, const Measures& measures);

private:
    struct OwnBuffer {
        SharedBytes contents;
        Snapshot state;
    };

    void run_job(const Job& job, Snapshots states, const Measures& measures, JobResult& result);
    const Snapshot& state_of(const EngineResource& own);

    Engine* engine_;
    std::uint64_t id_shift_;
    bool chained_;
    RecordedStates* states_;
    Chain chain_;
    std::map<ResourceId, OwnBuffer> own_;
};

}  // namespace d4r::replay
