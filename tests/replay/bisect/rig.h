// Records a kernel on the CPU, and bisects edited copies of it.
#pragma once

#include "replay/replay.h"
#include "tests/support/paths.h"

namespace d4r::test {

// One launch of a kernel that takes source floats, a result buffer and a count, as those of the PTX corpus do. The
// result is resource 2.
void record_kernel(const std::string& archive, const std::string& ptx, const std::string& kernel,
                   const LaunchShape& shape);

// Writes the PTX and a manifest that runs it for every kernel, and returns the manifest's path.
std::string write_engine(const ScratchFolder& folder, const std::string& ptx);

// On the CPU, in this program.
compare::LaunchResult bisect_copy(const std::string& archive, std::uint64_t launch, const std::string& edited_ptx,
                                  std::chrono::seconds timeout);

}  // namespace d4r::test
