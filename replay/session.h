// Replays and judges stages in this process, on the back ends that it has started.
#pragma once

#include <set>

#include "replay/judging.h"
#include "replay/replay.h"

namespace d4r::replay {

// All that the supervising process has opened and worked out, and hands on by forking.
struct Setup {
    explicit Setup(const ReplayOptions& given);

    const ReplayOptions& options;
    const ArchiveReader archive;
    const Schedule schedule;
    std::optional<ArchiveReader> reference_archive;
    std::unique_ptr<Engine> engine;
    std::unique_ptr<Engine> baseline;
    std::vector<Stage> stages;

    std::span<const LaunchEntry> launches_of(std::size_t first, std::size_t count) const {
        return std::span(schedule.launches).subspan(first, count);
    }
};

struct StageVerdict {
    std::vector<compare::LaunchResult> launches;  // they do not name the launches, nor who ran them
    std::vector<JobResult> jobs;                  // one for each step, if the stage ran to its end
    std::vector<JobResult> reference_jobs;        // likewise
    std::vector<StageDump> dumps;                 // for the replayed archive
};

// One result for each launch, when the stage could not be compared.
std::vector<compare::LaunchResult> unfinished(const Stage& stage, compare::LaunchVerdict verdict,
                                              const std::string& message, bool faulted);

class Session {
public:
    using Backends = std::map<std::string, std::unique_ptr<Backend>>;

    Session(const Setup& setup, Backends&& backends, const RunListener& listener);

    // Stages must come in order. Every failure becomes the launches' verdict.
    StageVerdict replay(const Stage& stage);
    // If so, the state of a back end is in doubt, and no more launches may be replayed in this process.
    bool is_poisoned() const { return poisoned_; }

private:
    using Transitions = std::map<ResourceId, Transition>;

    std::vector<Job> jobs_for(const Lane& lane, std::span<const Step> steps);
    StageVerdict run_and_judge(const Stage& stage, const Excerpt& whole, std::span<const Job> jobs,
                               std::span<const Job> reference_jobs);
    Poison poison_for(const Excerpt& whole, const Criteria& criteria, compare::LaunchResult& result);
    StageResult run(Lane& lane, std::span<const Job> jobs, const Poison& poison, const Measures& measures) const;
    Transitions expected_of(const Excerpt& whole, std::span<const Job> reference_jobs, StageVerdict& verdict);
    Transitions expected_by_archive(const Excerpt& whole);
    bool hides_every_write(const Excerpt& whole, const Transitions& expected, const Criteria& criteria);
    void compare_all(const Excerpt& whole, const Transitions& expected, const StageResult& replayed,
                     const Criteria& criteria, compare::LaunchResult& result);
    std::optional<compare::FirstDivergence> bisect(const Evidence& evidence);
    std::string variation_of(const Lane& start, const Excerpt& whole, std::span<const Job> jobs, const Poison& poison,
                             const StageResult& first, const Criteria& criteria);

    const Setup& setup_;
    const ReplayOptions& options_;
    WorkerPool workers_;
    RecordedStates states_;
    std::optional<RecordedStates> reference_states_;
    Events events_;
    std::map<std::string, Device> devices_;
    Lane lane_;
    Lane reference_lane_;
    std::set<ResourceId> compared_;
    std::unique_ptr<Inspector> inspector_;
    bool poisoned_ = false;
    bool has_bisected_ = false;
    bool has_bisected_failure_ = false;
    std::optional<compare::FirstDivergence> cause_of_fault_;
};

}  // namespace d4r::replay
