// Joins the values of a kernel and its functions into one flow: across branches, calls and the words of variables.
#include <algorithm>
#include <numeric>

#include "ptx/analysis/value_flow_builder.h"

namespace d4r::ptx {

FlowBuilder::FlowBuilder(const Module& module, const Function& kernel)
    : module_(module),
      functions_(reachable_functions(module, kernel)),
      same_as_(module.variables.size()),
      has_escaped_(module.variables.size()) {
    std::iota(same_as_.begin(), same_as_.end(), 0);
}

ValueFlow FlowBuilder::build() {
    constant_ = add_node(NodeKind::constant);
    variable_ = add_node(NodeKind::variable);
    for (const FunctionIndex index : functions_) {
        if (module_.functions[index].is_defined) {
            add_function(module_.functions[index]);
        }
    }
    join_words();
    return std::move(flow_);
}

void FlowBuilder::add_function(const Function& function) {
    const ControlFlow control = build_control_flow(function);
    const Values values(function, control);
    const Propagation facts(function, control, values);
    values_ = &values;
    facts_ = &facts;
    first_ = static_cast<FlowIndex>(flow_.nodes.size());
    flow_.nodes.resize(first_ + values.size());
    places_.assign(values.size(), {});
    is_read_.assign(function.registers.size(), false);
    for (const Instruction& instruction : function.instructions) {
        for_each_read(instruction, [&](RegisterIndex reg) { is_read_[reg] = true; });
    }
    for (const ValueIndex value : values.returned()) {
        is_read_[values[value].reg] = true;
    }
    for (RegisterIndex reg = 0; reg < function.registers.size(); ++reg) {
        flow_.nodes[first_ + reg].kind = NodeKind::constant;
    }
    for (const Operand& parameter : function.parameters) {
        for_each_register(parameter, [&](const Operand& found) {
            const FlowIndex formal = formal_node(function, found.index);
            flow_.nodes[first_ + found.index] = {.kind = NodeKind::copy, .inputs = {formal}};
        });
    }
    for (const BlockIndex block : reverse_postorder(control)) {
        for (index_ = control.blocks[block].begin; index_ < control.blocks[block].end; ++index_) {
            instruction_ = &function.instructions[index_];
            add_instruction();
        }
    }
    for (ValueIndex value = 0; value < values.size(); ++value) {
        add_merge(function, value);
    }
    for (const ValueIndex value : values.returned()) {
        escape(places_[value], function.line);
        add_input(formal_node(function, values[value].reg), first_ + value);
    }
}

void FlowBuilder::add_merge(const Function& function, ValueIndex index) {
    const Value& value = (*values_)[index];
    std::vector<ValueIndex> inputs = value.inputs;
    if (value.previous != no_index) {
        const FlowNode written = flow_.nodes[first_ + index];
        flow_.nodes.push_back(written);
        flow_.nodes[first_ + index] = {.inputs = {static_cast<FlowIndex>(flow_.nodes.size() - 1)}};
        inputs.push_back(value.previous);
    }
    for (const ValueIndex input : inputs) {
        const bool is_inside = value.instruction < function.instructions.size();
        escape(places_[input], is_inside ? function.instructions[value.instruction].line : function.line);
        flow_.nodes[first_ + index].kind = NodeKind::copy;
        add_input(first_ + index, first_ + input);
    }
}

void FlowBuilder::escape(const FlowPlace& place, std::uint32_t line) {
    if (place.variable == no_index) {
        return;
    }
    has_escaped_[place.variable] = true;
    if (module_.variables[place.variable].is_kernel_parameter && flow_.escape_line == 0) {
        flow_.escape_line = line;
    }
}

FlowPlace FlowBuilder::place_of(const Operand& operand) const {
    if (operand.is_register()) {
        return places_[values_->read_by(index_, operand.index)];
    }
    if (operand.kind == OperandKind::address && !operand.elements.empty()) {
        const FlowPlace base = place_of(operand.elements[0]);
        return {base.variable, base.offset + operand.value};
    }
    if (operand.kind != OperandKind::variable) {
        return {};
    }
    const Space space = module_.variables[operand.index].space;
    return space == Space::param || space == Space::local ? FlowPlace{operand.index, operand.value} : FlowPlace{};
}

// A place that is read through here is no longer followed.
FlowIndex FlowBuilder::read(const Operand& operand) {
    escape(place_of(operand), instruction_->line);
    if (operand.is_register()) {
        const ValueIndex value = values_->read_by(index_, operand.index);
        const bool is_number = (*facts_)[value].kind == Fact::Kind::known;
        return is_number ? constant_ : first_ + value;
    }
    return operand.kind == OperandKind::variable || operand.kind == OperandKind::function ? variable_ : constant_;
}

void FlowBuilder::write(const Operand& destination, FlowNode node) {
    if (destination.is_register()) {
        node.line = instruction_->line;
        flow_.nodes[first_ + values_->written_by(index_, destination.index)] = std::move(node);
    }
}

void FlowBuilder::use_as_data(const Operand& operand) {
    if (!operand.written && (operand.is_register() || operand.kind == OperandKind::variable)) {
        use(UseKind::data, read(operand));
    }
    std::for_each(operand.elements.begin(), operand.elements.end(), [&](const Operand& part) { use_as_data(part); });
}

void FlowBuilder::add_call() {
    const Operand& callee = instruction_->operands[1];
    use_as_data(callee);
    for (const Operand& result : instruction_->operands[0].elements) {
        for_each_register(result, [&](const Operand& found) { write(found, {NodeKind::copy}); });
    }
    if (!callee.is_register()) {
        add_call_to(module_.functions[callee.index]);
        return;
    }
    for (const FunctionIndex index : functions_) {
        const Function& candidate = module_.functions[index];
        if (candidate.is_address_taken && candidate.results.size() == instruction_->operands[0].elements.size() &&
            candidate.parameters.size() == instruction_->operands[2].elements.size()) {
            add_call_to(candidate);
        }
    }
}

void FlowBuilder::add_call_to(const Function& callee) {
    for (const bool is_result : {false, true}) {
        const std::span<const Operand> actuals = instruction_->operands[is_result ? 0 : 2].elements;
        const std::vector<Operand>& formals = is_result ? callee.results : callee.parameters;
        for (std::size_t position = 0; position < actuals.size(); ++position) {
            const Operand& formal = formals[position];
            if (formal.kind == OperandKind::variable && !callee.is_defined) {
                has_escaped_[formal.index] = true;
            }
            if (formal.kind == OperandKind::variable && actuals[position].kind == OperandKind::variable) {
                if (module_.variables[actuals[position].index].is_kernel_parameter) {
                    escape({actuals[position].index}, instruction_->line);
                }
                same_as_[leader_of(actuals[position].index)] = leader_of(formal.index);
                continue;
            }
            for (const Operand& formal_part : parts_of(formal)) {
                const FlowIndex inner =
                    formal_part.is_register() ? formal_node(callee, formal_part.index) : word_at({formal.index});
                if (!callee.is_defined) {
                    flow_.nodes[inner].kind = NodeKind::loaded;
                    use(UseKind::data, inner);
                }
                for (const Operand& actual : parts_of(actuals[position])) {
                    connect(actual, inner, is_result);
                }
            }
        }
    }
}

void FlowBuilder::connect(const Operand& actual, FlowIndex inner, bool is_result) {
    const bool is_variable = actual.kind == OperandKind::variable;
    if (!is_result) {
        add_input(inner, is_variable ? word_at({actual.index}) : read(actual));
    } else if (is_variable) {
        add_input(word_at({actual.index}), inner);
    } else if (actual.is_register()) {
        add_input(first_ + values_->written_by(index_, actual.index), inner);
    }
}

VariableIndex FlowBuilder::leader_of(VariableIndex variable) {
    while (same_as_[variable] != variable) {
        same_as_[variable] = same_as_[same_as_[variable]];
        variable = same_as_[variable];
    }
    return variable;
}

// A call's .param variables and the callee's are the same memory. Anything may read or write an escaped variable.
void FlowBuilder::join_words() {
    for (VariableIndex variable = 0; variable < same_as_.size(); ++variable) {
        if (has_escaped_[variable]) {
            has_escaped_[leader_of(variable)] = true;
        }
    }
    std::map<std::pair<VariableIndex, std::uint64_t>, FlowIndex> joined;
    for (const auto& [word, node] : words_) {
        const VariableIndex leader = leader_of(word.first);
        if (const auto [entry, is_new] = joined.try_emplace({leader, word.second}, node); !is_new) {
            add_input(node, entry->second);
            add_input(entry->second, node);
        }
        if (has_escaped_[leader]) {
            flow_.nodes[node].kind = NodeKind::loaded;
            flow_.uses.push_back({UseKind::data, node, 0});
        }
    }
}

ValueFlow build_value_flow(const Module& module, const Function& kernel) {
    return FlowBuilder(module, kernel).build();
}

}  // namespace d4r::ptx
