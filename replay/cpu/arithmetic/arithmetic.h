// The instructions that compute an exactly defined result from one lane's registers.
#pragma once

#include "replay/cpu/builder.h"

namespace d4r::cpu {

// Takes the integer, bits, floating, half, comparison, conversion and video families.
void decode_arithmetic(Builder& builder, const ptx::Instruction& instruction);

}  // namespace d4r::cpu
