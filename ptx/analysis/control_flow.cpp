// A function's basic blocks, the edges between them, and their dominators.
#include "ptx/analysis/control_flow.h"

#include <algorithm>

#include "formats/module/work_budget.h"

namespace d4r::ptx {
namespace {

using EdgeList = std::vector<BlockIndex> BasicBlock::*;

bool leaves_function(Opcode opcode) {
    return opcode == Opcode::ret || opcode == Opcode::exit || opcode == Opcode::trap;
}

bool ends_block(Opcode opcode) {
    return opcode == Opcode::bra || opcode == Opcode::brx || leaves_function(opcode);
}

// Calls visit(instruction index) for each place that a branch names.
template <typename Visit>
void for_each_target(const Instruction& instruction, Visit visit) {
    std::span<const Operand> targets;
    if (instruction.opcode == Opcode::bra) {
        targets = instruction.operands;
    } else if (instruction.opcode == Opcode::brx) {
        targets = instruction.operands[1].elements;
    }
    for (const Operand& target : targets) {
        visit(static_cast<std::uint32_t>(target.value));
    }
}

std::vector<BlockIndex> order_from(const ControlFlow& flow, BlockIndex root, EdgeList edges) {
    std::vector<BlockIndex> order;
    std::vector<bool> seen(flow.blocks.size());
    // Successors are taken last first, so that the order keeps to the text where it can.
    std::vector<std::pair<BlockIndex, std::size_t>> path{{root, (flow.blocks[root].*edges).size()}};
    seen[root] = true;
    while (!path.empty()) {
        auto& [block, remaining] = path.back();
        if (remaining == 0) {
            order.push_back(block);
            path.pop_back();
        } else if (const BlockIndex next = (flow.blocks[block].*edges)[--remaining]; !seen[next]) {
            seen[next] = true;
            path.emplace_back(next, (flow.blocks[next].*edges).size());
        }
    }
    std::reverse(order.begin(), order.end());
    return order;
}

// Cooper, Harvey and Kennedy's iteration. `inward` lists the edges that lead to a block from the root's side.
std::vector<BlockIndex> dominators_from(const ControlFlow& flow, BlockIndex root, EdgeList outward, EdgeList inward) {
    const std::vector<BlockIndex> order = order_from(flow, root, outward);
    std::vector<std::uint32_t> rank(flow.blocks.size(), no_index);
    for (std::uint32_t position = 0; position < order.size(); ++position) {
        rank[order[position]] = position;
    }
    std::vector<BlockIndex> parent(flow.blocks.size(), no_index);
    parent[root] = root;
    // The last block whose search passed here. The next search for it can stop, so many ways to one exit cost little.
    std::vector<BlockIndex> passed_for;
    WorkBudget steps(flow.blocks.size(), 1 << 28, "a function's branches are too tangled to analyse");
    for (bool changed = true; changed;) {
        changed = false;
        passed_for.assign(flow.blocks.size(), no_index);
        steps.spend(flow.blocks.size());
        for (const BlockIndex block : std::span(order).subspan(1)) {
            BlockIndex meeting = no_index;
            for (BlockIndex other : flow.blocks[block].*inward) {
                if (parent[other] == no_index) {
                    continue;
                }
                meeting = meeting == no_index ? other : meeting;
                steps.spend(1);
                while (meeting != other && passed_for[other] != block) {
                    BlockIndex& deeper = rank[meeting] > rank[other] ? meeting : other;
                    passed_for[deeper] = block;
                    deeper = parent[deeper];
                    steps.spend(1);
                }
            }
            changed = changed || parent[block] != meeting;
            parent[block] = meeting;
        }
    }
    parent[root] = no_index;
    return parent;
}

}  // namespace

ControlFlow build_control_flow(const Function& function) {
    const auto count = static_cast<std::uint32_t>(function.instructions.size());
    std::vector<bool> starts_block(count + 1);
    starts_block[0] = true;
    starts_block[count] = true;
    for (std::uint32_t index = 0; index < count; ++index) {
        if (const Instruction& instruction = function.instructions[index]; ends_block(instruction.opcode)) {
            starts_block[index + 1] = true;
            for_each_target(instruction, [&](std::uint32_t target) { starts_block[target] = true; });
        }
    }

    ControlFlow flow;
    flow.block_of.resize(count + 1);
    for (std::uint32_t index = 0; index <= count; ++index) {
        if (starts_block[index]) {
            flow.blocks.push_back({index, index, {}, {}});
        }
        flow.block_of[index] = static_cast<BlockIndex>(flow.blocks.size() - 1);
        flow.blocks.back().end = std::min(index + 1, count);
    }

    for (BlockIndex index = 0; index + 1 < flow.blocks.size(); ++index) {
        const auto add_edge = [&](std::uint32_t target) {
            std::vector<BlockIndex>& predecessors = flow.blocks[flow.block_of[target]].predecessors;
            if (predecessors.empty() || predecessors.back() != index) {
                predecessors.push_back(index);
                flow.blocks[index].successors.push_back(flow.block_of[target]);
            }
        };
        const Instruction& last = function.instructions[flow.blocks[index].end - 1];
        if (!ends_block(last.opcode) || last.is_guarded()) {
            add_edge(flow.blocks[index].end);
        }
        if (leaves_function(last.opcode)) {
            add_edge(count);
        }
        for_each_target(last, add_edge);
    }
    return flow;
}

std::vector<BlockIndex> reverse_postorder(const ControlFlow& flow) {
    return order_from(flow, 0, &BasicBlock::successors);
}

std::vector<BlockIndex> immediate_dominators(const ControlFlow& flow) {
    return dominators_from(flow, 0, &BasicBlock::successors, &BasicBlock::predecessors);
}

std::vector<BlockIndex> immediate_post_dominators(const ControlFlow& flow) {
    return dominators_from(flow, flow.block_of.back(), &BasicBlock::predecessors, &BasicBlock::successors);
}

}  // namespace d4r::ptx
