// A kernel's matrix products, grouped into the layers of the network that it computes.
#pragma once

#include "ptx/syntax.h"

namespace d4r::ptx {

// The indices of a phase's mma instructions. A phase ends at a barrier, a branch or a label, and before a product that
// has a factor derived from one of the phase's results.
using MatrixPhase = std::vector<std::uint32_t>;

std::vector<MatrixPhase> find_matrix_phases(const Function& function);

inline bool is_thread_barrier(const Instruction& instruction) {
    return instruction.opcode == Opcode::bar || instruction.opcode == Opcode::barrier ||
           instruction.opcode == Opcode::bar_warp_sync;
}

}  // namespace d4r::ptx
