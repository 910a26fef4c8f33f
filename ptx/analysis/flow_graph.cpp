// Builds the graph from the numbering of values, and hashes the shapes of instructions.
#include "ptx/analysis/flow_graph.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "ptx/analysis/alignment.h"

namespace d4r::ptx {
namespace {

std::uint64_t operand_shape(const Module& module, const Operand& operand) {
    std::uint64_t hash = mixed(raw(operand.kind) + 1, operand.negated ? 1 : 0);
    hash = mixed(mixed(hash, operand.selector.bits), std::bit_cast<std::uint32_t>(operand.selector.digits));
    if (operand.kind == OperandKind::variable) {
        // Parameters are named after their kernel, which a copy may rename.
        const Variable& variable = module.variables[operand.index];
        hash = mixed(hash, variable.is_kernel_parameter ? variable.argument_offset
                                                        : std::hash<std::string_view>()(variable.name));
    } else if (operand.kind == OperandKind::function) {
        hash = mixed(hash, std::hash<std::string_view>()(module.functions[operand.index].name));
    } else if (operand.kind == OperandKind::special) {
        hash = mixed(hash, operand.index);
    }
    if (operand.kind != OperandKind::label) {
        hash = mixed(hash, operand.value);
    }
    for (const Operand& element : operand.elements) {
        hash = mixed(hash, operand_shape(module, element));
    }
    return hash;
}

}  // namespace

bool commutes(const Instruction& instruction) {
    using enum Opcode;
    constexpr std::array commuting = {add, mul, mad, fma, min, max, and_, or_, xor_};
    return std::find(commuting.begin(), commuting.end(), instruction.opcode) != commuting.end();
}

bool is_plain_copy(const Instruction& instruction) {
    return instruction.opcode == Opcode::mov && !instruction.is_guarded() && instruction.operands[0].is_register() &&
           instruction.operands[1].is_register() && !instruction.operands[1].negated;
}

std::uint64_t shape_of(const Module& module, const Instruction& instruction) {
    std::uint64_t hash = mixed(raw(instruction.opcode), std::bit_cast<std::uint32_t>(instruction.types));
    hash = mixed(hash, std::bit_cast<std::uint16_t>(instruction.layouts));
    for (const std::uint64_t word : std::bit_cast<std::array<std::uint64_t, 4>>(instruction.modifiers)) {
        hash = mixed(hash, word);
    }
    hash = mixed(hash, !instruction.is_guarded() ? 0 : instruction.guard_negated ? 1 : 2);
    std::uint64_t operands = 0;
    for (std::size_t index = 0; index < instruction.operands.size(); ++index) {
        const std::size_t place = commutes(instruction) && index == 2 ? 1 : index;
        operands += mixed(place, operand_shape(module, instruction.operands[index]));
    }
    return mixed(hash, operands);
}

FlowGraph::FlowGraph(const Module& module, const Function& function) : instruction_count(function.instructions.size()) {
    const Values values(function, build_control_flow(function));
    nodes.resize(instruction_count);
    std::vector<Edge> edges(values.size());
    for (NodeIndex index = 0; index < instruction_count; ++index) {
        std::uint32_t result = 0;
        for (const ValueIndex value : values.writes_of(index)) {
            edges[value] = {index, index, result++};
        }
    }
    for (ValueIndex value = 0; value < values.size(); ++value) {
        if (values[value].kind == Value::Kind::merge) {
            edges[value].node = edges[value].origin = static_cast<NodeIndex>(nodes.size());
            nodes.emplace_back();
        }
    }
    for (NodeIndex index = 0; index < instruction_count; ++index) {
        add_instruction(module, function.instructions[index], index, values, edges);
    }
    for (ValueIndex value = 0; value < values.size(); ++value) {
        for (const ValueIndex input : values[value].inputs) {
            nodes[edges[value].node].inputs.push_back(edges[input]);
        }
    }
    std::vector<NodeIndex> effects;
    for (NodeIndex index = 0; index < instruction_count; ++index) {
        const Instruction& instruction = function.instructions[index];
        if (!nodes[index].has_results || instruction.family > Family::memory || instruction.has(Modifier::cc)) {
            effects.push_back(index);
        }
    }
    for (const ValueIndex value : values.returned()) {
        effects.push_back(edges[value].node);
    }
    mark_live(std::move(effects));
}

std::vector<std::uint64_t> FlowGraph::whole_hashes() const {
    std::vector<std::uint64_t> hashes(nodes.size());
    for (NodeIndex index = 0; index < instruction_count; ++index) {
        hashes[index] = hash(index, [&](NodeIndex input) { return hashes[input]; });
    }
    return hashes;
}

std::vector<std::vector<std::uint64_t>> FlowGraph::near_hashes(unsigned deepest) const {
    std::vector<std::vector<std::uint64_t>> levels(deepest + 1, std::vector<std::uint64_t>(nodes.size()));
    for (unsigned depth = 0; depth <= deepest; ++depth) {
        for (NodeIndex index = 0; index < nodes.size(); ++index) {
            levels[depth][index] = depth == 0 ? nodes[index].shape
                                              : hash(index, [&](NodeIndex input) { return levels[depth - 1][input]; });
        }
    }
    return levels;
}

void FlowGraph::mark_live(std::vector<NodeIndex> pending) {
    while (!pending.empty()) {
        const NodeIndex index = pending.back();
        pending.pop_back();
        if (index != no_index && !std::exchange(nodes[index].is_live, true)) {
            std::ranges::transform(nodes[index].inputs, std::back_inserter(pending), &Edge::node);
        }
    }
}

void FlowGraph::add_instruction(const Module& module, const Instruction& instruction, NodeIndex index,
                                const Values& values, std::vector<Edge>& edges) {
    Node& node = nodes[index];
    node.shape = shape_of(module, instruction);
    node.opcode = instruction.opcode;
    node.is_copy = is_plain_copy(instruction);
    node.has_results = !values.writes_of(index).empty();
    node.swaps =
        commutes(instruction) && instruction.operands[1].is_register() && instruction.operands[2].is_register();
    for (const ValueIndex value : values.reads_of(index)) {
        node.inputs.push_back(edges[value]);
    }
    // With the guard last, the other inputs keep their places if it comes or goes.
    if (instruction.is_guarded() && !node.inputs.empty()) {
        std::rotate(node.inputs.begin(), node.inputs.begin() + 1, node.inputs.end());
    }
    for (const ValueIndex value : values.writes_of(index)) {
        if (values[value].previous != no_index) {
            node.inputs.push_back(edges[values[value].previous]);
        }
    }
    if (node.is_copy && node.has_results && !node.inputs.empty()) {
        edges[values.writes_of(index)[0]] = {index, node.inputs[0].origin, node.inputs[0].result};
    }
}

}  // namespace d4r::ptx
