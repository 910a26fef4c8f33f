// The state that the two halves of build_value_flow share.
#pragma once

#include <map>

#include "ptx/analysis/propagation.h"
#include "ptx/analysis/value_flow.h"

namespace d4r::ptx {

// A fixed address within a parameter or a local variable.
struct FlowPlace {
    VariableIndex variable = no_index;
    std::uint64_t offset = 0;
};

class FlowBuilder {
public:
    FlowBuilder(const Module& module, const Function& kernel);

    ValueFlow build();

private:
    using NodeKind = FlowNode::Kind;
    using UseKind = FlowUse::Kind;

    FlowIndex add_node(NodeKind kind, std::vector<FlowIndex> inputs = {}) {
        flow_.nodes.push_back({.kind = kind, .inputs = std::move(inputs)});
        return static_cast<FlowIndex>(flow_.nodes.size() - 1);
    }

    template <typename Key>
    FlowIndex shared_node(std::map<Key, FlowIndex>& nodes, const Key& key) {
        const auto [entry, is_new] = nodes.try_emplace(key);
        entry->second = is_new ? add_node(NodeKind::copy) : entry->second;
        return entry->second;
    }

    FlowIndex word_at(const FlowPlace& place) { return shared_node(words_, {place.variable, place.offset / 8}); }

    FlowIndex formal_node(const Function& function, RegisterIndex reg) {
        return shared_node(formals_, {&function, reg});
    }

    void add_input(FlowIndex node, FlowIndex input) { flow_.nodes[node].inputs.push_back(input); }

    void use(UseKind kind, FlowIndex node) { flow_.uses.push_back({kind, node, instruction_->line}); }

    static std::span<const Operand> parts_of(const Operand& operand) {
        return operand.kind == OperandKind::vector ? operand.elements : std::span(&operand, 1);
    }

    // In value_flow.cpp.
    void add_function(const Function& function);
    void add_merge(const Function& function, ValueIndex index);
    void escape(const FlowPlace& place, std::uint32_t line);
    FlowPlace place_of(const Operand& operand) const;
    FlowIndex read(const Operand& operand);
    void write(const Operand& destination, FlowNode node);
    void use_as_data(const Operand& operand);
    void add_call();
    void add_call_to(const Function& callee);
    void connect(const Operand& actual, FlowIndex inner, bool is_result);
    VariableIndex leader_of(VariableIndex variable);
    void join_words();

    // In value_flow_instructions.cpp.
    void add_instruction();
    bool follow_place();
    std::optional<std::uint64_t> known_bits(const Operand& operand) const;
    bool add_half_of_argument();
    bool add_carrier();
    FlowNode converted_address();
    FlowNode packed_node();
    bool add_test_or_part();
    bool add_access_to_place();
    ImageAccess image_access() const;
    void add_other();

    const Module& module_;
    std::vector<FunctionIndex> functions_;
    ValueFlow flow_;
    FlowIndex constant_ = 0;
    FlowIndex variable_ = 0;
    std::vector<VariableIndex> same_as_;
    std::vector<bool> has_escaped_;
    std::map<std::pair<VariableIndex, std::uint64_t>, FlowIndex> words_;
    std::map<std::pair<const Function*, RegisterIndex>, FlowIndex> formals_;

    // Of the function and the instruction in hand.
    const Values* values_ = nullptr;
    const Propagation* facts_ = nullptr;
    FlowIndex first_ = 0;
    std::vector<FlowPlace> places_;  // by value
    std::vector<bool> is_read_;      // by register
    const Instruction* instruction_ = nullptr;
    std::uint32_t index_ = 0;
};

}  // namespace d4r::ptx
