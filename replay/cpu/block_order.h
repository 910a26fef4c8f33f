// The order in which a warp's divergent lanes should run through a function's basic blocks.
#pragma once

#include "ptx/analysis/control_flow.h"

namespace d4r::cpu {

// Every block once. Each comes after all that lead to it, back edges aside, and a loop's exits come after its whole
// body. Lanes that always run the earliest block that any of them is at therefore wait for each other where paths meet.
std::vector<ptx::BlockIndex> reconvergence_order(const ptx::ControlFlow& flow);

}  // namespace d4r::cpu
