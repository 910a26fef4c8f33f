// Checks operands against an instruction's form, and gives each its type and direction.
#include "formats/module/ptx_constant.h"
#include "ptx/parsing/operands.h"

namespace d4r::ptx {
namespace {

// The parser's own storage holds the elements, and nobody else has seen them yet.
std::span<Operand> elements_of(const Operand& operand) {
    return {const_cast<Operand*>(operand.elements.data()), operand.elements.size()};
}

Type untyped_of(std::size_t bits) {
    switch (bits) {
        case 8: return Type::b8;
        case 16: return Type::b16;
        case 32: return Type::b32;
        case 64: return Type::b64;
        default: return Type::none;
    }
}

class OperandBinder {
public:
    OperandBinder(const Function& function, const Instruction& instruction)
        : function_(function), instruction_(instruction) {}

    void bind_all(const Form& form, std::span<Operand> operands, Storage& storage) {
        storage_ = &storage;
        const auto required = static_cast<std::size_t>(std::count_if(
            form.operands.begin(), form.operands.end(), [](const OperandForm& each) { return !each.optional; }));
        if (operands.size() < required || operands.size() > form.operands.size()) {
            throw SyntaxError(instruction_.line, text("{} takes {}{}, not {}", instruction_.mnemonic,
                                                      required == form.operands.size() ? "" : text("{} to ", required),
                                                      counted(form.operands.size(), "operand"), operands.size()));
        }
        std::size_t spare = operands.size() - required;
        for (const OperandForm& expected : form.operands) {
            if (expected.optional) {
                if (spare == 0 || is_depth_for_offset(operands[position_], expected)) {
                    continue;
                }
                --spare;
            }
            bind(operands[position_], expected);
            ++position_;
        }
        if (spare != 0) {
            reject("is one too many");
        }
        if (form.opcode == Opcode::mov && form.vector_size() == 1 && operands[0].kind == OperandKind::vector &&
            operands[1].kind == OperandKind::vector) {
            position_ = 1;
            reject("cannot be a vector too");
        }
    }

    void bind_call_item(Operand& item, const Operand* formal, bool written) {
        if (item.kind == OperandKind::variable) {
            item.written = written;
        } else if (item.kind == OperandKind::vector) {
            item.written = written;
            for (Operand& element : elements_of(item)) {
                bind_scalar(element, element.type, written);
            }
        } else {
            const bool takes_formal_type = item.is_immediate() && formal != nullptr;
            bind_scalar(item, takes_formal_type ? formal->type : item.type, written);
        }
    }

    void set_position(std::size_t position) { position_ = position; }

    [[noreturn]] void reject(std::string_view fault) const {
        throw SyntaxError(instruction_.line, text("operand {} of {} {}", position_ + 1, instruction_.mnemonic, fault));
    }

private:
    // A texture's offset and its depth reference are both optional.
    bool is_depth_for_offset(const Operand& operand, const OperandForm& expected) const {
        return instruction_.family == Family::texture && expected.braced && operand.kind != OperandKind::vector &&
               (expected.count > 1 || is_float(operand.type));
    }

    void bind(Operand& operand, const OperandForm& expected) {
        switch (expected.role) {
            case OperandRole::value: bind_destination_or_value(operand, expected); break;
            case OperandRole::constant:
                if (!operand.is_immediate()) {
                    reject("must be a constant");
                }
                bind_scalar(operand, expected.type, false);
                break;
            case OperandRole::address:
                if (operand.kind != OperandKind::address) {
                    reject("must be an address in brackets");
                }
                operand.type = expected.type;
                for (Operand& base : elements_of(operand)) {
                    bind_base(base);
                }
                break;
            case OperandRole::image: bind_image(operand, expected); break;
            case OperandRole::label:
            case OperandRole::labels: break;
        }
    }

    void bind_destination_or_value(Operand& operand, const OperandForm& expected) {
        if (operand.kind != OperandKind::pair) {
            bind_value(operand, expected);
            return;
        }
        if (!expected.pairs) {
            reject("cannot be a pair");
        }
        operand.type = expected.type;
        operand.written = true;
        bind_value(elements_of(operand)[0], expected);
        bind_scalar(elements_of(operand)[1], Type::pred, true);
    }

    void bind_value(Operand& operand, const OperandForm& expected) {
        if (expected.braced && expected.count == 1 && operand.kind != OperandKind::vector) {
            operand = {.kind = OperandKind::vector, .elements = storage_->keep({operand})};
        } else if (!expected.braced && operand.kind == OperandKind::vector && operand.elements.size() == 1) {
            operand = operand.elements[0];
        }
        Type type = expected.type;
        const std::size_t count = operand.elements.size();
        if (operand.kind != OperandKind::vector) {
            if (expected.braced) {
                reject(text("must be a vector of {}", expected.count));
            }
            bind_scalar(operand, type_of_scalar(operand, expected), expected.written);
            return;
        }
        if (instruction_.opcode == Opcode::mov && !expected.braced) {
            type = count == 2 || count == 4 ? untyped_of(bits_of(type) / count) : Type::none;
            if (type == Type::none) {
                reject(text("cannot be split into {} parts", count));
            }
        } else if (!expected.braced) {
            reject("cannot be a vector");
        } else if (instruction_.family == Family::texture && !expected.written && count == 4) {
            // Offsets and gradients may be padded like coordinates.
            operand.elements = operand.elements.first(expected.count);
        } else if (count != expected.count) {
            reject(text("must be a vector of {}, not {}", expected.count, count));
        }
        operand.type = type;
        operand.written = expected.written;
        for (Operand& element : elements_of(operand)) {
            bind_scalar(element, type, expected.written);
        }
    }

    // Two operands take their type from their register.
    Type type_of_scalar(const Operand& operand, const OperandForm& expected) const {
        if (instruction_.opcode == Opcode::cp_async && expected.optional && operand.type == Type::pred) {
            return Type::pred;
        }
        if (instruction_.opcode == Opcode::isspacep && operand.is_register() && bits_of(operand.type) == 32) {
            return expected.written ? expected.type : Type::u32;
        }
        return expected.type;
    }

    void bind_base(Operand& base) const {
        const unsigned bits = bits_of(base.type);
        if (base.kind == OperandKind::variable) {
            base.type = Type::u64;
        } else if (base.is_register() && bits >= 16 && bits <= 64 && base.selector.bits == 0 && !base.negated) {
            base.type = bits == 64 ? Type::u64 : (bits == 32 ? Type::u32 : Type::u16);
        } else {
            reject("must be based on a variable or an integer register");
        }
    }

    void bind_image(Operand& operand, const OperandForm& expected) {
        const std::span<Operand> parts = elements_of(operand);
        if (operand.kind != OperandKind::image || parts.size() > 3) {
            reject("must be [handle, {coordinates}]");
        }
        operand.type = expected.type;
        for (Operand& handle : parts.first(parts.size() - 1)) {
            bind_base(handle);
        }
        Operand& coordinates = parts.back();
        if (coordinates.kind != OperandKind::vector) {
            coordinates = {.kind = OperandKind::vector, .elements = storage_->keep({coordinates})};
        }
        // Any geometry may be given four coordinates, and ignores the ones that it does not need.
        if (coordinates.elements.size() < expected.count || coordinates.elements.size() > 4) {
            reject(text("must have {}", counted(expected.count, "coordinate")));
        }
        coordinates.type = expected.type;
        for (Operand& coordinate : elements_of(coordinates)) {
            bind_scalar(coordinate, expected.type, false);
        }
    }

    void bind_scalar(Operand& operand, Type type, bool written) const {
        if (operand.negated && (written || (type != Type::pred && instruction_.opcode != Opcode::vmad))) {
            reject("cannot be negated");
        }
        if (operand.selector.bits != 0 && instruction_.family != Family::video) {
            reject("cannot have a byte or half-word selector");
        }
        if (written && !operand.is_register() && operand.kind != OperandKind::sink) {
            reject("must be a register");
        }
        switch (operand.kind) {
            case OperandKind::reg: check_width(function_.registers[operand.index], type); break;
            case OperandKind::immediate: convert_literal(operand, type); break;
            case OperandKind::sink:
                if (!written) {
                    reject("is read, so it cannot be _");
                }
                break;
            case OperandKind::special:
            case OperandKind::variable:
            case OperandKind::function:
                if (type == Type::pred || bits_of(type) > 64) {
                    reject(text("cannot be read as .{}", name_of(type)));
                }
                break;
            default: reject("must be a register or a constant");
        }
        operand.type = type;
        operand.written = written;
    }

    void check_width(const Register& named, Type type) const {
        const bool may_be_wider = instruction_.family == Family::memory || instruction_.family == Family::surface ||
                                  instruction_.family == Family::conversion;
        const unsigned bits = bits_of(named.type);
        if (bits != bits_of(type) && (bits < bits_of(type) || !may_be_wider || type == Type::pred)) {
            reject(text("must be .{}, but {} is .{}", name_of(type), excerpt(named.name), name_of(named.type)));
        }
    }

    void convert_literal(Operand& literal, Type type) const {
        if (!is_float(literal.type)) {
            // Array layers, sample numbers and levels are integers in the place of a texture's floats.
            if (is_float(type) && literal.value != 0 && instruction_.family != Family::texture) {
                reject(text("must be .{}, not an integer", name_of(type)));
            }
            literal.value = type == Type::pred ? std::uint64_t{literal.value != 0} : literal.value;
        } else if (bits_of(type) == 32) {
            const auto kind = literal.type == Type::f32 ? Constant::Kind::single : Constant::Kind::real;
            literal.value = Constant{kind, literal.value}.single_bits();
        } else if (bits_of(type) != 64) {
            // ptxas does not widen a 0f literal for a 64-bit operand: it takes the 32 bits as they are.
            reject(text("must be .{}, not a floating-point constant", name_of(type)));
        }
    }

    const Function& function_;
    const Instruction& instruction_;
    Storage* storage_ = nullptr;
    std::size_t position_ = 0;
};

}  // namespace

void bind_operands(const Function& function, const Form& form, const Instruction& instruction,
                   std::span<Operand> operands, Storage& storage) {
    OperandBinder(function, instruction).bind_all(form, operands, storage);
}

void bind_call(const Module& module, const Function& function, const Instruction& instruction,
               std::span<Operand> operands) {
    OperandBinder binder(function, instruction);
    Operand& callee = operands[1];
    const Function* const called = callee.kind == OperandKind::function ? &module.functions[callee.index] : nullptr;
    if (called != nullptr ? called->is_kernel : (!callee.is_register() || bits_of(callee.type) < 32)) {
        throw SyntaxError(instruction.line, "a call needs a device function, or a register with the address of one");
    }
    callee.type = called != nullptr ? Type::u64 : callee.type;
    for (const bool written : {true, false}) {
        Operand& list = operands[written ? 0 : 2];
        list.written = written;
        std::span<const Operand> formals;
        if (called != nullptr) {
            formals = written ? called->results : called->parameters;
            // A last parameter of open size may be left out.
            const bool may_omit = !written && !formals.empty() && formals.back().kind == OperandKind::variable &&
                                  module.variables[formals.back().index].size == 0;
            if (list.elements.size() != formals.size() && !(may_omit && list.elements.size() + 1 == formals.size())) {
                throw SyntaxError(instruction.line, text("{} has {}, but the call has {}", excerpt(called->name),
                                                         counted(formals.size(), written ? "result" : "parameter"),
                                                         list.elements.size()));
            }
        }
        binder.set_position(written ? 0 : 2);
        for (std::size_t index = 0; index < list.elements.size(); ++index) {
            binder.bind_call_item(elements_of(list)[index], called != nullptr ? &formals[index] : nullptr, written);
        }
    }
}

}  // namespace d4r::ptx
