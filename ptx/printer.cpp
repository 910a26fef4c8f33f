// Writes a syntax tree as PTX from which ptxas makes the same code.
#include "ptx/printer.h"

#include <algorithm>
#include <cstring>

#include "formats/text.h"

namespace d4r::ptx {
namespace {

std::string literal_text(std::uint64_t bits, Type type) {
    if (is_float(type) && bits_of(type) == 64) {
        return text("0d{:016X}", bits);
    }
    if (is_float(type) && bits_of(type) == 32) {
        return text("0f{:08X}", static_cast<std::uint32_t>(bits));
    }
    // The most negative number has no decimal literal: its digits alone would overflow.
    return bits == std::uint64_t{1} << 63 ? text("{:#x}", bits) : text("{}", static_cast<std::int64_t>(bits));
}

std::string offset_text(std::int64_t offset) {
    return offset == 0 ? "" : text("+{}", offset);
}

std::string selector_text(const Selector& selector) {
    std::string suffix = selector.bits == 0 ? "" : (selector.bits == 8 ? ".b" : ".h");
    for (unsigned digit = 0; digit < selector.count; ++digit) {
        suffix += static_cast<char>('0' + selector.digits[digit]);
    }
    return suffix;
}

std::string special_text(const Operand& operand) {
    if (operand.special() == SpecialRegister::pm_64) {
        return text("%pm{}_64", operand.value);
    }
    const bool is_numbered = operand.special() >= SpecialRegister::reserved_smem_offset;
    return is_numbered ? text("{}{}", name_of(operand.special()), operand.value)
                       : std::string(name_of(operand.special()));
}

// `%tid`, which the parser takes apart, and which ptxas accepts only whole.
bool is_special_vector(const Operand& vector) {
    return vector.elements.size() == 4 && vector.elements[0].kind == OperandKind::special &&
           name_of(vector.elements[0].special()).ends_with(".x");
}

void append_inserted(std::string& body, const std::map<std::uint32_t, std::string>& inserted, std::uint32_t index) {
    if (const auto found = inserted.find(index); found != inserted.end()) {
        body += found->second;
    }
}

}  // namespace

FunctionPrinter::FunctionPrinter(const Module& module, const Function& function)
    : module_(module), function_(function), names_(module, function) {}

std::string FunctionPrinter::operand(const Operand& operand) const {
    return this->operand(operand, {});
}

std::string FunctionPrinter::operand(const Operand& operand, Spelling spelling) const {
    switch (operand.kind) {
        case OperandKind::reg:
            return (operand.negated ? (operand.type == Type::pred ? "!" : "-") : "") +
                   names_.of_register(operand.index) + selector_text(operand.selector);
        case OperandKind::immediate: {
            // Layers, samples and levels are integers in the place of a texture's floats.
            const bool is_integer = spelling.is_texture && operand.value < std::uint64_t{1} << 23;
            return literal_text(operand.value, is_integer ? Type::s32 : operand.type);
        }
        case OperandKind::special: return special_text(operand);
        case OperandKind::variable:
            return text("{}{}", names_.of_variable(operand.index), offset_text(operand.offset()));
        case OperandKind::function: return std::string(module_.functions[operand.index].name);
        case OperandKind::label: return names_.of_label(operand.index);
        case OperandKind::sink: return "_";
        case OperandKind::vector:
            if (is_special_vector(operand)) {
                const std::string_view name = name_of(operand.elements[0].special());
                return std::string(name.substr(0, name.find('.')));
            }
            return text("{{{}}}", list(operand.elements, spelling));
        case OperandKind::pair:
            return text("{}|{}", this->operand(operand.elements[0]), this->operand(operand.elements[1]));
        case OperandKind::address:
            if (operand.elements.empty()) {
                return text("[{}]", operand.value);
            }
            return text("[{}{}]", this->operand(operand.elements[0]),
                        operand.value == 0 && spelling.adds_zero ? "+0" : offset_text(operand.offset()));
        case OperandKind::image: return text("[{}]", list(operand.elements, spelling));
        case OperandKind::list: return text("({})", list(operand.elements, spelling));
    }
    return {};
}

std::string FunctionPrinter::list(std::span<const Operand> operands, Spelling spelling) const {
    std::string joined;
    for (const Operand& each : operands) {
        joined += joined.empty() ? "" : ", ";
        joined += operand(each, spelling);
    }
    return joined;
}

std::string FunctionPrinter::instruction(const Instruction& instruction) const {
    std::string line;
    if (instruction.is_guarded()) {
        line = text("@{}{} ", instruction.guard_negated ? "!" : "", names_.of_register(instruction.guard));
    }
    line += instruction.mnemonic;
    std::span<const Operand> operands = instruction.operands;
    if (instruction.opcode == Opcode::call) {
        operands = operands.first(operands[2].elements.empty() ? 2 : 3).subspan(operands[0].elements.empty() ? 1 : 0);
    } else if (instruction.opcode == Opcode::brx) {
        operands = operands.first(1);
    }
    if (!operands.empty()) {
        const std::string_view written = instruction.synthetic ? "" : module_.text_of(instruction.text);
        line += " " + list(operands, {.is_texture = instruction.family == Family::texture,
                                      .adds_zero = written.find('+', written.find('[')) != std::string_view::npos});
    }
    return line + ";";
}

std::string FunctionPrinter::statement(const Instruction& each, const Directive* call_targets) {
    std::string line = instruction(each);
    std::string targets;
    if (each.opcode == Opcode::brx) {
        targets = text(".branchtargets {};", list(each.operands[1].elements, {}));
    } else if (each.opcode == Opcode::call && call_targets != nullptr) {
        targets = module_.text_of(call_targets->text);
        if (each.operands[2].elements.empty()) {
            line.insert(line.size() - 1, ", ()");
        }
    } else {
        return "\t" + line + "\n";
    }
    line.pop_back();
    if (each.opcode == Opcode::call && call_targets->kind == Directive::Kind::call_table) {
        return text("\t{}, {};\n", line, targets);
    }
    const std::string name = names_.fresh("$targets");
    return text("{}: {}\n\t{}, {};\n", name, targets, line, name);
}

std::string FunctionPrinter::register_declarations() const {
    constexpr std::size_t names_on_a_line = 12;
    std::map<Type, std::vector<RegisterIndex>> by_type;
    for (RegisterIndex index = 0; index < function_.registers.size(); ++index) {
        if (!names_.is_formal(index)) {
            by_type[function_.registers[index].type].push_back(index);
        }
    }
    std::string declarations;
    for (const auto& [type, registers] : by_type) {
        for (std::size_t position = 0; position < registers.size(); ++position) {
            declarations += position % names_on_a_line == 0 ? text("\t.reg .{} ", name_of(type)) : ", ";
            declarations += names_.of_register(registers[position]);
            const bool ends_line = (position + 1) % names_on_a_line == 0 || position + 1 == registers.size();
            declarations += ends_line ? ";\n" : "";
        }
    }
    return declarations;
}

std::string FunctionPrinter::initial_values(const Variable& variable) const {
    const std::size_t element_bytes = std::min(bits_of(variable.type), 64U) / 8;
    auto address = variable.addresses.begin();
    std::string values;
    for (std::size_t offset = 0; offset + element_bytes <= variable.initializer.size(); offset += element_bytes) {
        values += offset == 0 ? "" : ", ";
        if (address == variable.addresses.end() || address->offset != offset) {
            std::uint64_t bits = 0;
            std::memcpy(&bits, variable.initializer.data() + offset, element_bytes);
            values += literal_text(bits, variable.type);
            continue;
        }
        const std::string_view name =
            address->is_function ? module_.functions[address->target].name : names_.of_variable(address->target);
        const std::string value =
            (address->generic ? text("generic({})", name) : std::string(name)) + offset_text(address->addend);
        values += address->size == 1 ? text("{:#x}({})", std::uint64_t{0xFF} << address->shift, value) : value;
        ++address;
    }
    return variable.is_array ? text("{{{}}}", values) : values;
}

std::string FunctionPrinter::variable_declaration(VariableIndex index) const {
    const Variable& variable = module_.variables[index];
    const std::uint64_t count = variable.size / std::max(bits_of(variable.type) / 8, 1U);
    return text("\t{}.{} .align {} .{} {}{}{};\n", variable.linkage == Linkage::external ? ".extern " : "",
                name_of(variable.space), variable.alignment, name_of(variable.type), names_.of_variable(index),
                variable.is_array ? (count == 0 ? "[]" : text("[{}]", count)) : "",
                variable.initializer.empty() ? "" : " = " + initial_values(variable));
}

std::string FunctionPrinter::print(const Insertions& insertions) {
    std::string body(module_.text_of({function_.text.begin, function_.body.begin}));
    body += "{\n" + register_declarations();
    for (const VariableIndex index : function_.variables) {
        body += variable_declaration(index);
    }
    body += insertions.declarations + "\n";

    std::size_t label = 0;
    auto directive = function_.directives.begin();
    // A pragma belongs to the block that it stands in, so labels and directives keep their order.
    const auto print_labels = [&](std::uint32_t index, std::uint32_t last_line) {
        for (; label < function_.labels.size() && function_.labels[label].instruction <= index &&
               function_.labels[label].line <= last_line;
             ++label) {
            body += names_.of_label(static_cast<std::uint32_t>(label)) + ":\n";
        }
    };
    for (std::uint32_t index = 0; index <= function_.instructions.size(); ++index) {
        const bool is_end = index == function_.instructions.size();
        const std::uint32_t position = is_end ? function_.body.end : function_.instructions[index].text.begin;
        for (; directive != function_.directives.end() && directive->position < position; ++directive) {
            if (directive->kind == Directive::Kind::annotation) {
                print_labels(index, directive->line);
                body += text("\t{}\n", module_.text_of(directive->text));
            }
        }
        print_labels(index, UINT32_MAX);
        append_inserted(body, insertions.before, index);
        if (insertions.instead.contains(index)) {
            append_inserted(body, insertions.instead, index);
        } else if (!is_end) {
            const bool has_targets = directive != function_.directives.end() && directive->position == position;
            body += statement(function_.instructions[index], has_targets ? &*directive : nullptr);
        }
        append_inserted(body, insertions.after, index);
    }
    return body + "}";
}

std::string replace_functions(const Module& module, const std::map<FunctionIndex, std::string>& definitions) {
    // A function is numbered where it is first declared, which need not be where it is defined.
    std::map<std::uint32_t, FunctionIndex> in_text_order;
    for (const auto& definition : definitions) {
        in_text_order[module.functions[definition.first].text.begin] = definition.first;
    }
    std::string printed;
    std::uint32_t copied = 0;
    for (const auto& [begin, index] : in_text_order) {
        printed += module.text_of({copied, begin});
        printed += definitions.at(index);
        copied = module.functions[index].text.end;
    }
    return printed.append(module.source.substr(copied));
}

std::string print_module(const Module& module) {
    std::map<FunctionIndex, std::string> definitions;
    for (FunctionIndex index = 0; index < module.functions.size(); ++index) {
        if (const Function& function = module.functions[index]; function.is_defined && function.problems.empty()) {
            definitions[index] = FunctionPrinter(module, function).print();
        }
    }
    return replace_functions(module, definitions);
}

}  // namespace d4r::ptx
