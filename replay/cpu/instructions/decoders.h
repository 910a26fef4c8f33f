// The instruction families that move data and synchronise threads. They need more of the decoder than Builder gives.
#pragma once

#include "replay/cpu/decoder.h"

namespace d4r::cpu {

void decode_move(Decoder& decoder, const ptx::Instruction& instruction);
void decode_memory(Decoder& decoder, const ptx::Instruction& instruction);
void decode_atomic(Decoder& decoder, const ptx::Instruction& instruction);
void decode_async_copy(Decoder& decoder, const ptx::Instruction& instruction);
void decode_barrier(Decoder& decoder, const ptx::Instruction& instruction);
void decode_mbarrier(Decoder& decoder, const ptx::Instruction& instruction);
void decode_collective(Decoder& decoder, const ptx::Instruction& instruction);

// The elements of a vector operand, or else the operand itself.
inline std::span<const ptx::Operand> elements_of(const ptx::Operand& operand) {
    return operand.kind == ptx::OperandKind::vector ? operand.elements : std::span(&operand, 1);
}

// The rows that hold the elements side by side, lowest bits first, as memory does.
std::vector<Value> pack_rows(Decoder& decoder, std::span<const ptx::Operand> elements);
// The reverse. The rows must not be those of the elements.
void unpack_rows(Decoder& decoder, const std::vector<Value>& rows, std::span<const ptx::Operand> elements);

// Keeps the host from moving memory accesses across this point.
void emit_fence(Decoder& decoder);

}  // namespace d4r::cpu
