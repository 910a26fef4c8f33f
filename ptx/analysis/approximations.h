// Rewrites a function's approximations as ptxas's optimiser does, where that changes their results.
#pragma once

#include "ptx/syntax.h"

namespace d4r::ptx {

// Returns ordinary PTX, to be given to fuse_multiply_adds:
//   - An f32 approximation of a constant, other than tanh, becomes a mov of the correctly rounded value.
//   - div.approx and div.full end in a multiplication by the reciprocal, which ptxas fuses like any other. So one whose
//     quotient may be added to, or whose divisor is constant, is written out with rcp.approx.ftz and a plain mul.
//     So is rcp.approx without .ftz, which ends by scaling its result.
// A constant is an immediate, or a register that movs fill with one. A debug module is left as it is.
Function expand_approximations(const Module& module, const Function& function);

}  // namespace d4r::ptx
