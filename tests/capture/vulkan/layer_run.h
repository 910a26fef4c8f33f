// Captures a Vulkan program: on lavapipe under the test layer and Khronos's validation layer, or on a real GPU.
#pragma once

#include "tests/capture/captured_run.h"

namespace d4r::test {

// `driver` is the parameter of a Capture test.
Words on_vulkan(const std::string& driver, const Words& program);
CapturedRun record_on_vulkan(const std::string& driver, const std::string& scenario, const Words& options = {});

// Each state that the scenario announced is one that a launch has before or after it, and validation said nothing.
void expect_announced_states(const CapturedRun& run);
// For each launch, the reason of its first flaw, or nothing.
Words flaws_of(const CapturedRun& run);

}  // namespace d4r::test
