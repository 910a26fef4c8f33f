// Which registers hold a value that a thread may still read.
#pragma once

#include "ptx/analysis/control_flow.h"

namespace d4r::ptx {

// The instructions, both included, outside which a register is neither live nor named. Two registers whose ranges are
// disjoint can share storage in one thread.
struct LiveRange {
    std::uint32_t first = no_index;  // no_index if the function never names the register
    std::uint32_t last = 0;
};

// A guarded write does not end the life of the value before it. Register results are live at the function's end, and
// register parameters start their range at instruction 0.
struct Liveness {
    std::vector<std::vector<RegisterIndex>> live_in;  // by block, ascending
    std::vector<LiveRange> ranges;                    // by register
};

// Takes time in proportion to the instructions plus the sizes of the live sets. Throws Error if those are absurd.
Liveness compute_liveness(const Function& function, const ControlFlow& flow);

// The registers that are live just before an instruction, ascending.
std::vector<RegisterIndex> live_before(const Function& function, const ControlFlow& flow, const Liveness& liveness,
                                       std::uint32_t instruction);

}  // namespace d4r::ptx
