// Joins what each instruction gives its registers, in no order, until nothing changes.
#include "replay/translate/origins.h"

#include <algorithm>

namespace d4r::translate {
namespace {

using OriginKind = Origin::Kind;

Origin joined(Origin left, Origin right) {
    if (left == right || right.kind <= OriginKind::constant) {
        return left.kind == OriginKind::unset ? right : left;
    }
    if (left.kind <= OriginKind::constant) {
        return right;
    }
    if (left.kind <= OriginKind::opaque && right.kind <= OriginKind::opaque) {
        return {OriginKind::opaque};
    }
    const bool are_parameters = left.kind == OriginKind::parameter && right.kind == OriginKind::parameter;
    return are_parameters ? Origin{OriginKind::parameter, ptx::no_index} : Origin{OriginKind::mixed};
}

Origin moved_by(Origin base, std::optional<std::int64_t> distance) {
    if (base.kind == OriginKind::parameter && base.index != ptx::no_index) {
        base.index = distance ? static_cast<std::uint32_t>(base.index + *distance) : ptx::no_index;
    }
    return base;
}

Origin sum_of(Origin left, Origin right, std::optional<std::int64_t> distance) {
    if (left.kind == OriginKind::unset || right.kind == OriginKind::unset) {
        return {};
    }
    if (left.kind > OriginKind::opaque && right.kind > OriginKind::opaque) {
        return {OriginKind::mixed};
    }
    return moved_by(left.kind > right.kind ? left : right, distance);
}

}  // namespace

Origins::Origins(const ptx::Module& module, const ptx::Function& kernel, std::vector<std::uint32_t> words,
                 std::vector<std::uint32_t> halves)
    : module_(module), words_(std::move(words)), halves_(std::move(halves)), registers_(kernel.registers.size()) {
    for (bool has_changed = true; std::exchange(has_changed, false);) {
        for (const ptx::Instruction& instruction : kernel.instructions) {
            std::size_t element = 0;
            ptx::for_each_write(instruction, [&](ptx::RegisterIndex index) {
                const Origin origin = joined(registers_[index], result_of(instruction, element++));
                has_changed = std::exchange(registers_[index], origin) != origin || has_changed;
            });
        }
    }
}

Origin Origins::of(const ptx::Operand& operand) const {
    switch (operand.kind) {
        case ptx::OperandKind::reg: return registers_[operand.index];
        // A large constant may be an address that the program wrote into its code.
        case ptx::OperandKind::immediate:
            return {operand.offset() == static_cast<std::int32_t>(operand.value) ? OriginKind::constant
                                                                                 : OriginKind::opaque};
        case ptx::OperandKind::address:
            return operand.elements.empty() ? Origin{OriginKind::opaque}
                                            : moved_by(of(operand.elements[0]), operand.offset());
        case ptx::OperandKind::variable: break;
        default: return {OriginKind::opaque};
    }
    const ptx::Variable& variable = module_.variables[operand.index];
    if (variable.is_kernel_parameter) {
        return moved_by({OriginKind::parameter, variable.argument_offset}, operand.offset());
    }
    if (variable.space == ptx::Space::global || variable.space == ptx::Space::constant) {
        return {OriginKind::variable, operand.index};
    }
    return {variable.space == ptx::Space::shared ? OriginKind::shared : OriginKind::local};
}

// Nothing unless it widens one of the halves, or cuts one out of its word.
std::optional<Origin> Origins::half_taken_by(const ptx::Instruction& instruction) const {
    const auto& operands = instruction.operands;
    if (halves_.empty() || operands.size() < 2 || !operands[1].is_register() || ptx::is_float(instruction.type()) ||
        ptx::is_float(operands[1].type)) {
        return std::nullopt;
    }
    const auto has_literal = [&](std::uint64_t value) {
        return operands[2].is_immediate() && operands[2].value == value;
    };
    const ptx::Opcode opcode = instruction.opcode;
    const bool is_upper = opcode == ptx::Opcode::shr && has_literal(32);
    if (!is_upper && opcode != ptx::Opcode::cvt && !(opcode == ptx::Opcode::and_ && has_literal(UINT32_MAX))) {
        return std::nullopt;
    }
    const Origin whole = of(operands[1]);
    const Origin half{OriginKind::argument, whole.index + (is_upper ? 4 : 0)};
    if (whole.kind == OriginKind::unset) {
        return whole;
    }
    return whole.kind == OriginKind::argument && std::binary_search(halves_.begin(), halves_.end(), half.index)
               ? std::optional(half)
               : std::nullopt;
}

Origin Origins::result_of(const ptx::Instruction& instruction, std::size_t element) const {
    const auto& operands = instruction.operands;
    const unsigned bits = ptx::bits_of(instruction.type());
    const bool is_wide = ptx::bits_of(operands[0].type) == 64 && !ptx::is_float(instruction.type());
    const auto literal = [&](std::size_t index, int sign) {
        return operands[index].is_immediate() ? std::optional(sign * operands[index].offset()) : std::nullopt;
    };
    if (instruction.opcode == ptx::Opcode::ld && bits >= 32) {
        const Origin from = of(operands[1]);
        const bool has_sink = std::any_of(operands[0].elements.begin(), operands[0].elements.end(),
                                          [](const ptx::Operand& part) { return !part.is_register(); });
        const auto offset = static_cast<std::uint32_t>(from.index + element * bits / 8);
        if (from.kind != OriginKind::parameter || from.index == ptx::no_index || has_sink) {
            return {from.kind == OriginKind::unset ? from.kind : OriginKind::opaque};
        }
        return std::binary_search(words_.begin(), words_.end(), offset) ? Origin{OriginKind::argument, offset}
                                                                        : Origin{OriginKind::number};
    }
    if (const std::optional<Origin> half = half_taken_by(instruction)) {
        return *half;
    }
    if (instruction.opcode == ptx::Opcode::mov && operands[0].is_register()) {
        // A word that was loaded in halves is known by its low one.
        const Origin origin = of(operands[1].elements.empty() ? operands[1] : operands[1].elements[0]);
        return operands[1].elements.empty() || origin.kind == OriginKind::argument ||
                       origin.kind == OriginKind::number || origin.kind == OriginKind::unset
                   ? origin
                   : Origin{OriginKind::opaque};
    }
    if (!is_wide) {
        return {OriginKind::opaque};
    }
    switch (instruction.opcode) {
        case ptx::Opcode::cvta:
            if (instruction.space() == ptx::Space::shared || instruction.space() == ptx::Space::local) {
                return {instruction.space() == ptx::Space::shared ? OriginKind::shared : OriginKind::local};
            }
            return of(operands[1]);
        case ptx::Opcode::add: return sum_of(of(operands[1]), of(operands[2]), literal(2, 1));
        case ptx::Opcode::sub:
            return of(operands[2]).kind > OriginKind::opaque ? Origin{OriginKind::mixed}
                                                             : sum_of(of(operands[1]), of(operands[2]), literal(2, -1));
        case ptx::Opcode::mad: return sum_of(of(operands[3]), {OriginKind::opaque}, std::nullopt);
        case ptx::Opcode::selp: return joined(of(operands[1]), of(operands[2]));
        default: break;
    }
    // What else is done to a pointer, such as aligning it, may or may not leave one.
    const bool takes_pointer = std::any_of(operands.begin() + 1, operands.end(), [&](const ptx::Operand& operand) {
        return ptx::bits_of(operand.type) == 64 && operand.is_register() && of(operand).kind > OriginKind::opaque;
    });
    return {takes_pointer ? OriginKind::mixed : OriginKind::opaque};
}

}  // namespace d4r::translate
