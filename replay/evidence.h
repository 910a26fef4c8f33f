// What the replay hands to --bisect about a stage that went wrong, in the process that ran it.
#pragma once

#include "replay/session.h"

namespace d4r::replay {

struct Evidence {
    const Setup& setup;
    WorkerPool& workers;
    const Excerpt& whole;
    std::span<const Job> jobs;
    std::span<const Job> reference_jobs;  // none, unless the reference is computed
    const std::map<ResourceId, Transition>& expected;
    const Criteria& criteria;
    const compare::LaunchResult& result;
    std::span<const JobResult> replayed;  // by job; none if the replay faulted
};

}  // namespace d4r::replay
