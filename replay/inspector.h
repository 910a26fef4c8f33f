// The way in for a feature that looks inside a stage's kernels once they have run, in the process that ran them.
#pragma once

#include <functional>
#include <memory>

#include "compare/report.h"

namespace d4r::replay {

struct Criteria;
class Device;
struct Job;
struct Setup;
struct StageVerdict;

struct Inspection {
    const Setup& setup;
    std::span<const Job> jobs;
    std::span<const Job> reference_jobs;  // none, unless the reference is computed
    Device* fallback = nullptr;           // for the recorded kernels, where an engine is held against the recording
    std::string fallback_name;
};

class Inspector {
public:
    virtual ~Inspector() = default;

    // Before anything runs.
    virtual void prepare(const Inspection& inspection, Criteria& criteria) = 0;
    // After the comparison. It may use the devices as it likes.
    virtual void inspect(const Inspection& inspection, StageVerdict& verdict) = 0;
};

using InspectorFactory = std::function<std::unique_ptr<Inspector>()>;

}  // namespace d4r::replay
