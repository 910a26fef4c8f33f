// Runs cases on a real GPU.
#pragma once

#include "tests/hardware/frame/case.h"

namespace d4r::hardware {

struct GpuOptions {
    std::string driver = "system";
    unsigned workers = 8;
    unsigned timeout_seconds = 20;  // for one module's compilation, or one case
};

struct GpuResults {
    std::string device;             // its name, architecture and driver version
    std::vector<Outcome> outcomes;  // one a case
};

// The work is done in child processes, which compile side by side; one whose kernel faults or hangs fails that case
// alone and is replaced. The caller must have no other thread, and must not have started CUDA. Throws Error if there is
// no GPU.
GpuResults run_on_gpu(const std::vector<const Case*>& cases, const GpuOptions& options);

}  // namespace d4r::hardware
