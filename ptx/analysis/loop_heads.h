// The loops that ptxas turns round, by copying the test at their head to their end.
#pragma once

#include "ptx/analysis/regions.h"

namespace d4r::ptx {

// By instruction: whether it lies in such a head. Whatever a head computes reaches other blocks from two copies, so a
// product there can be fused only within the head. A head is one of ptxas's basic blocks, ends in a branch out of its
// loop, and is come back to by an unconditional branch from the rest of the loop.
std::vector<bool> find_copied_heads(const Function& function, const ControlFlow& flow, const Propagation& facts,
                                    const KeptCode& kept);

}  // namespace d4r::ptx
