// The texture and surface instructions: tex, tld4, txq, istypep, suld, sust, sured and suq.
#pragma once

#include "replay/cpu/builder.h"

namespace d4r::cpu {

void decode_image_instruction(Builder& builder, const ptx::Instruction& instruction);

}  // namespace d4r::cpu
