// Decodes the instructions that treat a warp's registers as matrices.
#pragma once

#include "replay/cpu/builder.h"

namespace d4r::cpu {

// mma, wmma, ldmatrix, stmatrix and movmatrix.
void decode_matrix(Builder& builder, const ptx::Instruction& instruction);

}  // namespace d4r::cpu
