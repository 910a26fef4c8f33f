// Runs a case on the CPU executor.
#pragma once

#include "tests/hardware/frame/case.h"

namespace d4r::cpu {
struct RunOptions;
}

namespace d4r::hardware {

// Uses one thread, and Hopper's numerics. A refusal or a fault is the outcome's failure.
Outcome run_on_cpu(const Case& test_case);
// A finding of --check is a failure too.
Outcome run_on_cpu(const Case& test_case, const cpu::RunOptions& options);

}  // namespace d4r::hardware
