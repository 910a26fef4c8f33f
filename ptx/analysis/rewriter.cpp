// Makes an edited copy of a function.
#include "ptx/analysis/rewriter.h"

#include <stdexcept>

namespace d4r::ptx {

Rewriter::Rewriter(const Function& original) : original_(original), storage_(std::make_shared<Storage>()) {}

RegisterIndex Rewriter::add_register(std::string_view name, Type type) {
    const bool repeats = !new_registers_.empty() && new_registers_.back().name == name;
    new_registers_.push_back({repeats ? new_registers_.back().name : storage_->keep_name(std::string(name)), type});
    return static_cast<RegisterIndex>(original_.registers.size() + new_registers_.size() - 1);
}

void Rewriter::insert_before(std::uint32_t index, std::string_view mnemonic, std::initializer_list<Operand> operands) {
    add_edit(index, 0, mnemonic, operands);
}

void Rewriter::insert_unguarded_before(std::uint32_t index, std::string_view mnemonic,
                                       std::initializer_list<Operand> operands) {
    add_edit(index, 0, mnemonic, operands);
    edits_.back().instruction.guard = no_index;
    edits_.back().instruction.guard_negated = false;
}

void Rewriter::replace(std::uint32_t index, std::string_view mnemonic, std::initializer_list<Operand> operands) {
    add_edit(index, 1, mnemonic, operands);
}

void Rewriter::add_edit(std::uint32_t index, unsigned side, std::string_view mnemonic,
                        std::initializer_list<Operand> operands) {
    auto known = std::find_if(known_mnemonics_.begin(), known_mnemonics_.end(),
                              [&](const auto& entry) { return entry.first == mnemonic; });
    if (known == known_mnemonics_.end()) {
        const FormLookup lookup = find_form(mnemonic);
        if (!lookup.problem.empty()) {
            throw std::logic_error("a pass made an illegal instruction: " + lookup.problem);
        }
        known = known_mnemonics_.emplace(known, storage_->keep_name(std::string(mnemonic)), lookup.form);
    }
    Instruction instruction = original_.instructions[index];
    static_cast<Mnemonic&>(instruction) = known->second;
    instruction.mnemonic = known->first;
    instruction.synthetic = instruction.synthetic || side != 1;
    instruction.operands = storage_->keep(operands);
    edits_.push_back({std::uint64_t{index} * 2 + side, instruction});
}

Function Rewriter::finish() {
    Function function = original_;
    if (edits_.empty()) {
        return function;
    }
    function.storage.push_back(storage_);
    function.registers.insert(function.registers.end(), new_registers_.begin(), new_registers_.end());
    std::stable_sort(edits_.begin(), edits_.end(),
                     [](const Edit& left, const Edit& right) { return left.place < right.place; });

    std::vector<Instruction>& instructions = function.instructions;
    instructions.clear();
    instructions.reserve(original_.instructions.size() + edits_.size());
    std::vector<std::uint32_t> new_index;
    auto edit = edits_.begin();
    const auto take_edits_at = [&](std::uint64_t place) {
        const auto first = edit;
        for (; edit != edits_.end() && edit->place == place; ++edit) {
            instructions.push_back(edit->instruction);
        }
        return edit != first;
    };
    for (std::uint64_t index = 0; index < original_.instructions.size(); ++index) {
        new_index.push_back(static_cast<std::uint32_t>(instructions.size()));
        take_edits_at(index * 2);
        if (!take_edits_at(index * 2 + 1)) {
            instructions.push_back(original_.instructions[index]);
        }
    }
    new_index.push_back(static_cast<std::uint32_t>(instructions.size()));
    move_labels(function, new_index);
    return function;
}

void Rewriter::move_labels(Function& function, const std::vector<std::uint32_t>& new_index) {
    for (Label& label : function.labels) {
        label.instruction = new_index[label.instruction];
    }
    for (Instruction& instruction : function.instructions) {
        if (instruction.opcode != Opcode::bra && instruction.opcode != Opcode::brx) {
            continue;
        }
        const std::span<Operand> operands = storage_->keep(instruction.operands);
        std::span<Operand> targets = operands;
        if (instruction.opcode == Opcode::brx) {
            targets = storage_->keep(operands[1].elements);
            operands[1].elements = targets;
        }
        for (Operand& target : targets) {
            target.value = new_index[target.value];
        }
        instruction.operands = operands;
    }
}

}  // namespace d4r::ptx
