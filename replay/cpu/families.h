// Which decoder takes each family of instructions.
#pragma once

#include "replay/cpu/decoder.h"

namespace d4r::cpu {

// Emits the operations of an instruction that does not steer the warp, or refuses it.
void decode_by_family(Decoder& decoder, const ptx::Instruction& instruction);

}  // namespace d4r::cpu
