// Chooses the handler of an approximation.
#include "replay/cpu/special/special.h"

#include "ptx/exact_functions.h"
#include "replay/cpu/arithmetic/decoding.h"
#include "replay/cpu/special/instructions.h"

namespace d4r::cpu {
namespace special {
namespace {

using ptx::ExactFunction;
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
    return ptx::exact_quotient(dividend, divisor, flush != Immediate{0});
}

void decode_exact(Builder& builder, const ptx::Instruction& instruction, bool flush) {
    const auto& operands = instruction.operands;
    if (instruction.opcode == Opcode::div) {
        builder.emit(scalar<divide_exactly>(), {builder.destination(operands[0])},
                     {builder.source(operands[1]), builder.source(operands[2])}, {.immediate = flush});
        return;
    }
    const Type type = instruction.type();
    const ExactFunction function{instruction.opcode, arithmetic::float_format(type), flush};
    builder.emit(as_lanewise(plain<run_exact>()), {builder.destination(operands[0])}, {builder.source(operands[1])},
                 {.immediate = type == Type::f16x2 || type == Type::bf16x2, .data = builder.keep(function)});
}

Handler f32_handler(Opcode opcode, bool flush) {
    switch (opcode) {
        case Opcode::rcp: return flush ? lanewise<unit::rcp>() : lanewise<rcp_f32>();
        case Opcode::rsqrt: return flush ? lanewise<unit::rsqrt>() : lanewise<rsqrt_f32>();
        case Opcode::sqrt: return flush ? lanewise<unit::sqrt>() : lanewise<sqrt_f32>();
        case Opcode::ex2: return flush ? lanewise<unit::ex2>() : lanewise<ex2_f32>();
        case Opcode::lg2: return flush ? lanewise<unit::lg2>() : lanewise<lg2_f32>();
        case Opcode::sin: return lanewise<of_radians<unit::sin>>();
        case Opcode::cos: return lanewise<of_radians<unit::cos>>();
        default: return lanewise<unit::tanh>();
    }
}

Handler f64_handler(Opcode opcode, bool flush) {
    if (opcode == Opcode::rcp) {
        return scalar<rcp_ftz_f64>();
    }
    return flush ? scalar<rsqrt_ftz_f64>() : scalar<rsqrt_f64>();
}

Handler division_handler(bool full, bool flush) {
    if (full) {
        return flush ? lanewise<divide<true, true>>() : lanewise<divide<true, false>>();
    }
    return flush ? lanewise<divide<false, true>>() : lanewise<divide<false, false>>();
}

// Widens one half of the word: the immediate is its shift.
std::uint32_t widen_f16(std::uint32_t word, Immediate shift) {
    return f16_argument(word >> static_cast<std::uint32_t>(shift));
}

std::uint32_t widen_bf16(std::uint32_t word, Immediate shift) {
    return word >> static_cast<std::uint32_t>(shift) << 16;
}

std::uint32_t pack_f16(std::uint32_t low, std::uint32_t high) {
    return f16_result(low) | f16_result(high) << 16;
}

std::uint32_t pack_bf16(std::uint32_t low, std::uint32_t high) {
    return low >> 16 | (high & 0xffff0000);
}

// The 16-bit forms use the f32 unit, and truncate.
void decode_halves(Builder& builder, const ptx::Instruction& instruction) {
    const bool is_f16 = arithmetic::float_format(instruction.type()) == f16_format;
    const Value operand = builder.source(instruction.operands[1]);
    const auto evaluate = [&](unsigned shift) {
        const Value argument =
            builder.compute(is_f16 ? lanewise<widen_f16>() : lanewise<widen_bf16>(), {operand}, {.immediate = shift});
        return builder.compute(f32_handler(instruction.opcode, true), {argument});
    };
    const Value low = evaluate(0);
    const Value high = ptx::bits_of(instruction.type()) == 32 ? evaluate(16) : low;
    builder.emit(is_f16 ? lanewise<pack_f16>() : lanewise<pack_bf16>(), {builder.destination(instruction.operands[0])},
                 {low, high});
}

}  // namespace
}  // namespace special

void decode_approximation(Builder& builder, const ptx::Instruction& instruction) {
    using namespace special;
    const auto& operands = instruction.operands;
    const bool flush = instruction.has(Modifier::ftz);
    if (builder.numerics() == Numerics::ieee) {
        decode_exact(builder, instruction, flush);
    } else if (instruction.opcode == Opcode::div) {
        builder.emit(division_handler(instruction.has(Modifier::full), flush), {builder.destination(operands[0])},
                     {builder.source(operands[1]), builder.source(operands[2])});
    } else if (instruction.type() == Type::f32 || instruction.type() == Type::f64) {
        builder.emit((instruction.type() == Type::f32 ? f32_handler : f64_handler)(instruction.opcode, flush),
                     {builder.destination(operands[0])}, {builder.source(operands[1])});
    } else {
        decode_halves(builder, instruction);
    }
}

}  // namespace d4r::cpu
