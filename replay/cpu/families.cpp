// Hands each instruction to the decoder of its family.
#include "replay/cpu/families.h"

#include "replay/cpu/arithmetic/arithmetic.h"
#include "replay/cpu/instructions/decoders.h"
#include "replay/cpu/matrix/matrix.h"
#include "replay/cpu/special/special.h"
#include "replay/cpu/texture/texture.h"

namespace d4r::cpu {

void decode_by_family(Decoder& decoder, const ptx::Instruction& instruction) {
    switch (instruction.family) {
        case ptx::Family::integer:
        case ptx::Family::bits:
        case ptx::Family::floating:
        case ptx::Family::half:
        case ptx::Family::comparison:
        case ptx::Family::conversion:
        case ptx::Family::video: return decode_arithmetic(decoder, instruction);
        case ptx::Family::approximation: return decode_approximation(decoder, instruction);
        case ptx::Family::matrix: return decode_matrix(decoder, instruction);
        case ptx::Family::texture:
        case ptx::Family::surface: return decode_image_instruction(decoder, instruction);
        case ptx::Family::move: return decode_move(decoder, instruction);
        case ptx::Family::memory: return decode_memory(decoder, instruction);
        case ptx::Family::atomic: return decode_atomic(decoder, instruction);
        case ptx::Family::async_copy: return decode_async_copy(decoder, instruction);
        case ptx::Family::barrier: return decode_barrier(decoder, instruction);
        case ptx::Family::warp: return decode_collective(decoder, instruction);
        default: decoder.refuse();
    }
}

}  // namespace d4r::cpu
