// The places at which a function's PTX does not settle the bits that a GPU gives.
#pragma once

#include "ptx/syntax.h"

namespace d4r::ptx {

// The line of the first instruction of each kind, or 0. These err toward yes: most such kernels replay exactly.
struct Uncertainty {
    // A product that ptxas may fuse and that leaves its basic block, so that moving or copying code changes its fate.
    std::uint32_t travelling_product = 0;
    std::uint32_t ordered_atomic = 0;     // a floating-point sum, an exchange, or one whose result is read
    std::uint32_t volatile_register = 0;  // a clock, or the place where the thread runs
    std::uint32_t tensor_product = 0;
};

Uncertainty find_uncertainty(const Function& function);

}  // namespace d4r::ptx
