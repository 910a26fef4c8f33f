// A function as a graph of values, with hashes that do not depend on the names of its registers.
#pragma once

#include "ptx/analysis/values.h"

namespace d4r::ptx {

using NodeIndex = std::uint32_t;

constexpr std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15 + 0x632be59bd9b4e019;
    return hash ^ hash >> 29;
}

// The instructions of a function, and after them the places where its values merge.
class FlowGraph {
public:
    struct Edge {
        NodeIndex node = no_index;    // no_index for a register that nothing has written
        NodeIndex origin = no_index;  // the same, but seen through plain copies
        std::uint32_t result = 0;     // which of the origin's
    };
    struct Node {
        std::uint64_t shape = 0;
        std::vector<Edge> inputs;
        bool swaps = false;  // the first two inputs commute
        bool is_copy = false;
        bool has_results = true;
        bool is_live = false;             // something with an effect takes its value
        Opcode opcode = Opcode::invalid;  // invalid for a merge
    };

    FlowGraph(const Module& module, const Function& function);

    // The node's shape with the labels of its inputs.
    template <typename Label>
    std::uint64_t hash(NodeIndex index, const Label& label) const {
        const Node& node = nodes[index];
        const auto of_input = [&](std::size_t input) {
            const Edge& edge = node.inputs[input];
            return edge.origin == no_index ? 0 : mixed(label(edge.origin), edge.result);
        };
        std::uint64_t result = node.swaps ? mixed(node.shape, of_input(0) + of_input(1)) : node.shape;
        for (std::size_t input = node.swaps ? 2 : 0; input < node.inputs.size(); ++input) {
            result = mixed(result, of_input(input));
        }
        return result;
    }

    // Of all that leads to each instruction, as far back as the merges.
    std::vector<std::uint64_t> whole_hashes() const;
    // By depth: of what leads to each node within that many steps.
    std::vector<std::vector<std::uint64_t>> near_hashes(unsigned deepest) const;

    NodeIndex instruction_count;
    std::vector<Node> nodes;

private:
    void mark_live(std::vector<NodeIndex> pending);
    void add_instruction(const Module& module, const Instruction& instruction, NodeIndex index, const Values& values,
                         std::vector<Edge>& edges);
};

}  // namespace d4r::ptx
