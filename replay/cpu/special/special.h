// Decodes the instructions that a GPU gives to its special-function unit.
#pragma once

#include "replay/cpu/builder.h"

namespace d4r::cpu {

// Every .approx form, and div.full.
void decode_approximation(Builder& builder, const ptx::Instruction& instruction);

}  // namespace d4r::cpu
