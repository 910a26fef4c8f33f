// How a function's registers are best read, which their declarations rarely say: nvcc declares f16x2 as b32.
#pragma once

#include "formats/stage_dump.h"
#include "ptx/syntax.h"

namespace d4r::replay::probe {

// By register, from the instructions that write and read it.
std::vector<ValueType> register_types(const ptx::Function& function);

// The tile of one operand of an mma, from a shape such as "m16n8k16". Throws Error for another word.
MatrixForm tile_of(Fragment fragment, std::string_view shape);

// If the registers are, in order, whole operands of one role and shape of some mma: those tiles side by side.
std::optional<MatrixForm> matrix_form_of(const ptx::Function& function, std::span<const ptx::RegisterIndex> registers);

}  // namespace d4r::replay::probe
