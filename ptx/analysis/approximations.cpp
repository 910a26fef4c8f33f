// Folds approximations of constants, and writes divisions out.
#include "ptx/analysis/approximations.h"

#include <algorithm>
#include <cmath>

#include "ptx/analysis/rewriter.h"
#include "ptx/analysis/values.h"
#include "ptx/exact_functions.h"

namespace d4r::ptx {
namespace {

bool is_f32_approximation(const Instruction& instruction) {
    return instruction.family == Family::approximation && instruction.type() == Type::f32 &&
           instruction.opcode != Opcode::tanh;
}

// Whether ptxas's code for it ends in a multiplication that no guard protects.
bool ends_in_product(const Instruction& instruction) {
    return instruction.opcode == Opcode::div || (instruction.opcode == Opcode::rcp && !instruction.has(Modifier::ftz));
}

// A quick look that spares most functions the numbering of their values.
bool may_change(const Function& function) {
    std::vector<bool> is_moved_to(function.registers.size());
    for (const Instruction& instruction : function.instructions) {
        if (instruction.opcode == Opcode::mov && instruction.operands[0].is_register() &&
            instruction.operands[1].kind != OperandKind::vector) {
            is_moved_to[instruction.operands[0].index] = true;
        }
    }
    return std::any_of(function.instructions.begin(), function.instructions.end(), [&](const Instruction& instruction) {
        return is_f32_approximation(instruction) &&
               (ends_in_product(instruction) || !instruction.operands[1].is_register() ||
                is_moved_to[instruction.operands[1].index]);
    });
}

class ApproximationExpander {
public:
    explicit ApproximationExpander(const Function& function)
        : function_(function),
          flow_(build_control_flow(function)),
          values_(function, flow_),
          rewriter_(function),
          constants_(values_.size()),
          may_be_added_(values_.size()) {}

    Function expand() {
        mark_added_values();
        for (index_ = 0; index_ < function_.instructions.size(); ++index_) {
            const Instruction& instruction = function_.instructions[index_];
            if (instruction.opcode == Opcode::mov && bits_of(instruction.type()) == 32) {
                remember(constant_in(instruction.operands[1]));
            } else if (is_f32_approximation(instruction)) {
                expand_approximation(instruction);
            }
        }
        return rewriter_.finish();
    }

private:
    using Constant = std::optional<std::uint32_t>;

    static Operand number(float value) { return immediate_operand(std::bit_cast<std::uint32_t>(value), Type::f32); }

    // Errs toward yes: writing a division out never changes its result, only its speed.
    void mark_added_values() {
        for (std::uint32_t index = 0; index < function_.instructions.size(); ++index) {
            const Opcode opcode = function_.instructions[index].opcode;
            if (opcode == Opcode::add || opcode == Opcode::sub || opcode == Opcode::neg || opcode == Opcode::mov) {
                for (const ValueIndex value : values_.reads_of(index)) {
                    may_be_added_[value] = true;
                }
            }
        }
    }

    Constant constant_in(const Operand& operand) const {
        if (operand.is_immediate()) {
            return static_cast<std::uint32_t>(operand.value);
        }
        return operand.is_register() ? constants_[values_.read_by(index_, operand.index)] : std::nullopt;
    }

    // Notes what the current instruction leaves in its destination.
    void remember(Constant constant) {
        const Instruction& instruction = function_.instructions[index_];
        if (!instruction.is_guarded() && instruction.operands[0].is_register()) {
            constants_[values_.written_by(index_, instruction.operands[0].index)] = constant;
        }
    }

    bool may_be_added(const Operand& result) const {
        return result.is_register() && may_be_added_[values_.written_by(index_, result.index)];
    }

    void expand_approximation(const Instruction& instruction) {
        if (instruction.opcode == Opcode::div) {
            expand_division(instruction);
        } else if (const Constant argument = constant_in(instruction.operands[1])) {
            fold(instruction, *argument);
        } else if (ends_in_product(instruction) && may_be_added(instruction.operands[0])) {
            const Operand scale = scale_for(instruction.operands[1], true, false);
            const Operand scaled = compute("mul.rn.f32", Type::f32, instruction.operands[1], scale);
            rewriter_.replace(index_, "mul.f32",
                              {instruction.operands[0], scale, compute("rcp.approx.ftz.f32", Type::f32, scaled)});
        }
    }

    void fold(const Instruction& instruction, std::uint32_t argument) {
        // ptxas's sin and cos flush with or without .ftz.
        const bool flush =
            instruction.has(Modifier::ftz) || instruction.opcode == Opcode::sin || instruction.opcode == Opcode::cos;
        const auto value = static_cast<std::uint32_t>(exact_value({instruction.opcode, f32_format, flush}, argument));
        rewriter_.replace(index_, "mov.f32", {instruction.operands[0], immediate_operand(value, Type::f32)});
        remember(value);
    }

    Operand compute(std::string_view mnemonic, Type type, const Operand& first, const Operand& second = {},
                    const Operand& third = {}) {
        const RegisterIndex result = rewriter_.add_register("%division", type);
        const Operand written = written_operand(result, type);
        if (second.kind == OperandKind::sink) {
            rewriter_.insert_before(index_, mnemonic, {written, first});
        } else if (third.kind == OperandKind::sink) {
            rewriter_.insert_before(index_, mnemonic, {written, first, second});
        } else {
            rewriter_.insert_before(index_, mnemonic, {written, first, second, third});
        }
        return read_operand(result, type);
    }

    // Both operands are scaled by 1/4 where div.full's divisor is above 2^126, and by 2^24 where a divisor is subnormal
    // and .ftz is absent.
    void expand_division(const Instruction& instruction) {
        const bool full = instruction.has(Modifier::full);
        const bool flush = instruction.has(Modifier::ftz);
        const std::string_view scale_by = flush ? "mul.rn.ftz.f32" : "mul.rn.f32";
        const Operand& quotient = instruction.operands[0];
        Operand dividend = instruction.operands[1];
        Operand divisor = instruction.operands[2];
        Operand reciprocal;
        if (const Constant known = constant_in(divisor)) {
            const auto value = std::bit_cast<float>(*known);
            const float scale = full && std::abs(value) > 0x1p126F      ? 0.25F
                                : !flush && std::abs(value) < 0x1p-126F ? 0x1p24F
                                                                        : 1.0F;
            if (scale != 1) {
                dividend = compute(scale_by, Type::f32, dividend, number(scale));
            }
            reciprocal = immediate_operand(
                exact_value({Opcode::rcp, f32_format, true}, std::bit_cast<std::uint32_t>(value * scale)), Type::f32);
        } else if (may_be_added(quotient)) {
            if (full || !flush) {
                const Operand scale = scale_for(divisor, full, flush);
                dividend = compute(scale_by, Type::f32, dividend, scale);
                divisor = compute(scale_by, Type::f32, divisor, scale);
            }
            reciprocal = compute("rcp.approx.ftz.f32", Type::f32, divisor);
        } else {
            return;
        }
        rewriter_.replace(index_, flush ? "mul.ftz.f32" : "mul.f32", {quotient, dividend, reciprocal});
    }

    Operand scale_for(const Operand& divisor, bool full, bool flush) {
        const Operand magnitude = compute("abs.f32", Type::f32, divisor);
        Operand scale = number(1);
        if (!flush) {
            const Operand tiny = compute("setp.lt.f32", Type::pred, magnitude, number(0x1p-126F));
            scale = compute("selp.f32", Type::f32, number(0x1p24F), scale, tiny);
        }
        if (full) {
            const Operand huge = compute("setp.gt.f32", Type::pred, magnitude, number(0x1p126F));
            scale = compute("selp.f32", Type::f32, number(0.25F), scale, huge);
        }
        return scale;
    }

    const Function& function_;
    const ControlFlow flow_;
    const Values values_;
    Rewriter rewriter_;
    std::vector<Constant> constants_;  // by value
    std::vector<bool> may_be_added_;   // by value
    std::uint32_t index_ = 0;          // of the current instruction
};

}  // namespace

Function expand_approximations(const Module& module, const Function& function) {
    if (module.is_debug || !may_change(function)) {
        return function;
    }
    return ApproximationExpander(function).expand();
}

}  // namespace d4r::ptx
