// Hands each instruction to the decoder of its family.
#include "replay/cpu/families.h"

namespace d4r::cpu {

void decode_by_family(Builder& builder, const ptx::Instruction& instruction) {
    switch (instruction.family) {
        case ptx::Family::integer:
        case ptx::Family::bits:
        case ptx::Family::floating:
        case ptx::Family::half:
        case ptx::Family::comparison:
        case ptx::Family::conversion:
        case ptx::Family::video: builder.refuse("arithmetic");

        case ptx::Family::approximation: builder.refuse("approximations");

        case ptx::Family::matrix: builder.refuse("matrices");

        case ptx::Family::texture:
        case ptx::Family::surface: builder.refuse("images");

        default: builder.refuse();
    }
}

}  // namespace d4r::cpu
