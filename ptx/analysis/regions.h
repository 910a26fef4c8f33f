// The code that ptxas keeps, and the straight runs into which it falls once needless branches are gone.
#pragma once

#include "ptx/analysis/propagation.h"

namespace d4r::ptx {

// Copies are not kept: whatever read one reads its origin.
struct KeptCode {
    std::vector<bool> instructions;
    std::vector<std::uint32_t> use_counts;  // by value; counted at origins only
    // By instruction: the same number for those that share one of ptxas's basic blocks when it fuses.
    std::vector<std::uint32_t> regions;
};

KeptCode find_kept_code(const Function& function, const ControlFlow& flow, const Values& values,
                        const Propagation& facts);

}  // namespace d4r::ptx
