// Whether a kernel's threads can wait for one another with the device's own barriers and subgroup operations.
#pragma once

#include "replay/translate/translate.h"

namespace d4r::translate {

bool is_block_barrier(const ptx::Instruction& instruction);
bool is_warp_instruction(const ptx::Instruction& instruction);
// A read that may be waiting for another thread's write.
bool may_poll(const ptx::Instruction& instruction);
// A fence, or an access that stands between two.
bool has_fence(const ptx::Instruction& instruction);
// Whether a shader that takes its threads in turns lets the others run first.
bool yields(const ptx::Instruction& instruction, const Target& target);

// Whether a thread may write global memory or a surface, synchronise, and then reach either again.
bool passes_values_through_global_memory(const ptx::Function& kernel);

// If not, the shader takes its threads in turns (library/scheduler.glsl).
bool fits_device_synchronisation(const ptx::Function& kernel, const Request& request);

}  // namespace d4r::translate
