// Rewrites a function so that it rounds as ptxas's code does: with the multiply-adds that ptxas fuses.
#pragma once

#include "ptx/syntax.h"

namespace d4r::ptx {

// Returns ordinary PTX that needs nothing special of its reader. Each fused add or sub becomes an `fma.rn` with the
// same line, text and destination. Registers keep their indices and names; new ones and `synthetic` instructions are
// added where a factor has to be kept or negated, and labels move with their instructions. The multiplications stay, so
// that their registers can be probed; one whose result is no longer read may be skipped. A debug module is not fused.
Function fuse_multiply_adds(const Module& module, const Function& function);

}  // namespace d4r::ptx
