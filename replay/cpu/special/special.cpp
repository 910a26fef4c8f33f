// Chooses the handler of an approximation.
#include "replay/cpu/special/special.h"

#include "replay/cpu/special/exact.h"

namespace d4r::cpu {
namespace special {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Type;

void run_exact(Warp& warp, const Operation& operation) {
    const auto& function = operation.data<ExactFunction>();
    const bool packed = operation.immediate != 0;
    for (const unsigned lane : Lanes(warp.active())) {
        if (function.format == f64_format) {
            warp.set_pair(operation.slots[0], lane, exact_value(function, warp.pair(operation.slots[1], lane)));
            continue;
        }
        const std::uint32_t x = warp.row(operation.slots[1])[lane];
        warp.row(operation.slots[0])[lane] =
            static_cast<std::uint32_t>(exact_value(function, x) | (packed ? exact_value(function, x >> 16) << 16 : 0));
    }
}

std::uint32_t divide_exactly(std::uint32_t dividend, std::uint32_t divisor, Immediate flush) {
    return exact_quotient(dividend, divisor, flush != Immediate{0});
}

FloatFormat element_format(Type type) {
    switch (type) {
        case Type::f16:
        case Type::f16x2: return f16_format;
        case Type::bf16:
        case Type::bf16x2: return bf16_format;
        case Type::f64: return f64_format;
        default: return f32_format;
    }
}

void decode_exact(Builder& builder, const ptx::Instruction& instruction, bool flush) {
    const auto& operands = instruction.operands;
    if (instruction.opcode == Opcode::div) {
        builder.emit(scalar<divide_exactly>(), {builder.destination(operands[0])},
                     {builder.source(operands[1]), builder.source(operands[2])}, {.immediate = flush});
        return;
    }
    const Type type = instruction.type();
    const ExactFunction function{instruction.opcode, element_format(type), flush};
    builder.emit(as_lanewise(plain<run_exact>()), {builder.destination(operands[0])}, {builder.source(operands[1])},
                 {.immediate = type == Type::f16x2 || type == Type::bf16x2, .data = builder.keep(function)});
}

}  // namespace
}  // namespace special

void decode_approximation(Builder& builder, const ptx::Instruction& instruction) {
    special::decode_exact(builder, instruction, instruction.has(ptx::Modifier::ftz));
}

}  // namespace d4r::cpu
