// The code that a cut moves, as a function of its own.
#include "ptx/splice/excerpt.h"

#include <algorithm>

#include "formats/error.h"

namespace d4r::ptx::splice {
namespace {

void set_mnemonic(Instruction& instruction, Storage& storage, std::string mnemonic) {
    static_cast<Mnemonic&>(instruction) = find_form(mnemonic).form;
    instruction.mnemonic = storage.keep_name(std::move(mnemonic));
}

std::string without_space(std::string_view mnemonic) {
    const std::size_t begin = mnemonic.find(".param");
    return text("{}{}", mnemonic.substr(0, begin),
                mnemonic.substr(std::min(mnemonic.find('.', begin + 1), mnemonic.size())));
}

}  // namespace

Excerpt::Excerpt(const Module& module, const Function& kernel, const Cut& cut)
    : module_(module), kernel_(kernel), cut_(cut) {
    function_.name = kernel.name;
    function_.is_defined = true;
    function_.text = function_.body = kernel.body;
    function_.storage = kernel.storage;
    function_.storage.push_back(storage_);
    for (const std::uint32_t index : cut.moved) {
        positions_.push_back(static_cast<std::uint32_t>(function_.instructions.size()));
        const Instruction& instruction = kernel.instructions[index];
        // Source lines are left out, and so are the pragmas of other code.
        const std::uint32_t after = index == 0 ? 0 : kernel.instructions[index - 1].text.begin + 1;
        auto directive = std::partition_point(kernel.directives.begin(), kernel.directives.end(),
                                              [after](const Directive& each) { return each.position < after; });
        for (; directive != kernel.directives.end() && directive->position <= instruction.text.begin; ++directive) {
            if (!module.text_of(directive->text).starts_with(".loc")) {
                function_.directives.push_back(*directive);
            }
        }
        copy_instruction(instruction);
    }
    positions_.push_back(static_cast<std::uint32_t>(function_.instructions.size()));
    entry_ = position_of(cut.entry);
    copy_labels();
    for (const Crossing& output : cut.outputs) {
        function_.results.push_back(read_operand(copy_register(output.reg), output.type));
    }
}

RegisterIndex Excerpt::add_register(Register added, RegisterIndex original) {
    function_.registers.push_back(added);
    originals_.push_back(original);
    return static_cast<RegisterIndex>(originals_.size() - 1);
}

RegisterIndex Excerpt::copy_register(RegisterIndex original) {
    if (!copies_.contains(original)) {
        copies_[original] = add_register(kernel_.registers[original], original);
    }
    return copies_[original];
}

std::uint32_t Excerpt::position_of(std::uint32_t instruction) const {
    return positions_[std::lower_bound(cut_.moved.begin(), cut_.moved.end(), instruction) - cut_.moved.begin()];
}

Operand Excerpt::address_register(const Operand& variable, Type type, bool is_generic) {
    const Type holder = bits_of(type) == 64 ? Type::b64 : Type::b32;
    const auto [known, is_new] =
        address_registers_.try_emplace({variable.index, variable.offset(), is_generic, holder});
    if (is_new) {
        known->second = add_register({"%address", holder}, no_index);
        addresses_.push_back({known->second, variable.index, variable.offset(), is_generic});
    }
    return read_operand(known->second, type);
}

Operand Excerpt::copy_operand(const Operand& operand, const Instruction& user) {
    Operand copy = operand;
    if (operand.is_register()) {
        copy.index = copy_register(operand.index);
    } else if (operand.kind == OperandKind::variable) {
        const Variable& variable = module_.variables[operand.index];
        if (variable.space == Space::param && !variable.is_kernel_parameter) {
            if (declared_.insert(operand.index).second) {
                function_.variables.push_back(operand.index);
            }
        } else if (variable.owner != no_index) {
            const bool accesses = user.family != Family::move && user.family != Family::integer;
            return address_register(operand, operand.type, accesses && user.space() == Space::generic);
        }
    }
    std::vector<Operand> elements;
    for (const Operand& element : operand.elements) {
        elements.push_back(copy_operand(element, user));
    }
    const std::span<Operand> kept = storage_->keep(elements);
    for (Operand& element : kept) {
        if (element.kind == OperandKind::label) {
            label_uses_.push_back(&element);
        }
    }
    copy.elements = kept;
    return copy;
}

void Excerpt::copy_instruction(const Instruction& original) {
    Instruction copy = original;
    copy.guard = original.is_guarded() ? copy_register(original.guard) : no_index;
    // In a device function, the param space is that function's own. The kernel's is read through generic addresses.
    const std::span<const Operand> base =
        original.opcode == Opcode::ld ? original.operands[1].elements : std::span<const Operand>();
    const bool reads_arguments = original.space() == Space::param && !base.empty() &&
                                 (base[0].is_register() || module_.variables[base[0].index].is_kernel_parameter);
    if (reads_arguments) {
        set_mnemonic(copy, *storage_, without_space(original.mnemonic));
    }
    std::vector<Operand> operands;
    for (const Operand& operand : original.operands) {
        operands.push_back(copy_operand(operand, copy));
    }
    if (reads_arguments && base[0].is_register()) {
        const RegisterIndex generic = add_register({"%generic", Type::b64}, no_index);
        Instruction conversion = original;
        conversion.guard = no_index;
        conversion.synthetic = true;
        set_mnemonic(conversion, *storage_, "cvta.param.u64");
        conversion.operands = storage_->keep({written_operand(generic, Type::u64), operands[1].elements[0]});
        function_.instructions.push_back(conversion);
        operands[1].elements = storage_->keep({read_operand(generic, Type::u64)});
    }
    const std::span<Operand> kept = storage_->keep(operands);
    if (original.opcode == Opcode::bra) {
        label_uses_.push_back(&kept[0]);
    }
    copy.operands = kept;
    function_.instructions.push_back(copy);
}

void Excerpt::copy_labels() {
    std::map<std::uint32_t, std::uint32_t> copied;
    for (const Operand* const use : label_uses_) {
        copied[use->index] = 0;
    }
    bool has_entry = entry_ == 0;
    for (auto& [original, index] : copied) {
        const Label& label = kernel_.labels[original];
        if (!has_entry && position_of(label.instruction) >= entry_) {
            entry_label_ = static_cast<std::uint32_t>(function_.labels.size());
            function_.labels.push_back({"$entry", entry_, 0});
            has_entry = true;
        }
        index = static_cast<std::uint32_t>(function_.labels.size());
        function_.labels.push_back({label.name, position_of(label.instruction), label.line});
    }
    if (!has_entry) {
        entry_label_ = static_cast<std::uint32_t>(function_.labels.size());
        function_.labels.push_back({"$entry", entry_, 0});
    }
    for (Operand* const use : label_uses_) {
        use->index = copied[use->index];
        use->value = function_.labels[use->index].instruction;
    }
}

}  // namespace d4r::ptx::splice
