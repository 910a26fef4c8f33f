// Hands each instruction to the decoder of its family.
#include "replay/cpu/families.h"

#include "replay/cpu/arithmetic/arithmetic.h"

#include "replay/cpu/matrix/matrix.h"
#include "replay/cpu/special/special.h"

namespace d4r::cpu {

void decode_by_family(Builder& builder, const ptx::Instruction& instruction) {
    switch (instruction.family) {
        case ptx::Family::integer:
        case ptx::Family::bits:
        case ptx::Family::floating:
        case ptx::Family::half:
        case ptx::Family::comparison:
        case ptx::Family::conversion:
        case ptx::Family::video: return decode_arithmetic(builder, instruction);

        case ptx::Family::approximation: return decode_approximation(builder, instruction);

        case ptx::Family::matrix: return decode_matrix(builder, instruction);

        case ptx::Family::texture:
        case ptx::Family::surface: return builder.refuse("images");

        default: builder.refuse();
    }
}

}  // namespace d4r::cpu
