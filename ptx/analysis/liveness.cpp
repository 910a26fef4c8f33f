// Liveness, found one register at a time by walking back from its reads.
#include "ptx/analysis/liveness.h"

#include <algorithm>

namespace d4r::ptx {
namespace {

constexpr std::uint64_t most_live_entries = std::uint64_t{1} << 28;

struct RegisterEvent {
    RegisterIndex reg;
    BlockIndex block;
    bool is_read;  // before any write in the block; otherwise the block overwrites the register
};

void extend_range(LiveRange& range, std::uint32_t instruction) {
    range.first = std::min(range.first, instruction);
    range.last = std::max(range.last, instruction);
}

// What first happens to each register in each block, sorted by register. Also starts the ranges.
std::vector<RegisterEvent> first_events(const Function& function, const ControlFlow& flow,
                                        std::vector<LiveRange>& ranges) {
    std::vector<RegisterEvent> events;
    std::vector<BlockIndex> last_seen_in(function.registers.size(), no_index);
    const auto note = [&](RegisterIndex reg, BlockIndex block, bool is_read) {
        if (last_seen_in[reg] != block) {
            last_seen_in[reg] = block;
            events.push_back({reg, block, is_read});
        }
    };
    for (std::uint32_t index = 0; index < function.instructions.size(); ++index) {
        const Instruction& instruction = function.instructions[index];
        for_each_read(instruction, [&](RegisterIndex reg) {
            extend_range(ranges[reg], index);
            note(reg, flow.block_of[index], true);
        });
        for_each_write(instruction, [&](RegisterIndex reg) {
            extend_range(ranges[reg], index);
            if (!instruction.is_guarded()) {
                note(reg, flow.block_of[index], false);
            }
        });
    }
    for (const Operand& result : function.results) {
        for_each_register(result, [&](const Operand& found) { note(found.index, flow.block_of.back(), true); });
    }
    for (const Operand& parameter : function.parameters) {
        for_each_register(parameter, [&](const Operand& found) { extend_range(ranges[found.index], 0); });
    }
    std::stable_sort(events.begin(), events.end(),
                     [](const RegisterEvent& left, const RegisterEvent& right) { return left.reg < right.reg; });
    return events;
}

}  // namespace

Liveness compute_liveness(const Function& function, const ControlFlow& flow) {
    Liveness liveness;
    liveness.live_in.resize(flow.blocks.size());
    liveness.ranges.resize(function.registers.size());
    const std::vector<RegisterEvent> events = first_events(function, flow, liveness.ranges);
    const auto last_instruction =
        static_cast<std::uint32_t>(std::max<std::size_t>(function.instructions.size(), 1) - 1);

    // A block is settled for a register once it is known to overwrite it or to need it.
    std::vector<RegisterIndex> settled_for(flow.blocks.size(), no_index);
    std::vector<BlockIndex> pending;
    std::uint64_t entries = 0;
    for (std::size_t next = 0; next < events.size();) {
        const RegisterIndex reg = events[next].reg;
        for (; next < events.size() && events[next].reg == reg; ++next) {
            settled_for[events[next].block] = reg;
            if (events[next].is_read) {
                pending.push_back(events[next].block);
            }
        }
        while (!pending.empty()) {
            const BlockIndex block = pending.back();
            pending.pop_back();
            liveness.live_in[block].push_back(reg);
            extend_range(liveness.ranges[reg], std::min(flow.blocks[block].begin, last_instruction));
            for (const BlockIndex predecessor : flow.blocks[block].predecessors) {
                extend_range(liveness.ranges[reg], flow.blocks[predecessor].end - 1);
                if (settled_for[predecessor] != reg) {
                    settled_for[predecessor] = reg;
                    pending.push_back(predecessor);
                }
            }
            entries += 1 + flow.blocks[block].predecessors.size();
        }
        if (entries > most_live_entries) {
            fail("line {}: {} keeps too many registers live across too many branches", function.line, function.name);
        }
    }
    return liveness;
}

std::vector<RegisterIndex> live_before(const Function& function, const ControlFlow& flow, const Liveness& liveness,
                                       std::uint32_t instruction) {
    const BasicBlock& block = flow.blocks[flow.block_of[instruction]];
    if (instruction == block.begin) {
        return liveness.live_in[flow.block_of[instruction]];
    }
    std::vector<bool> is_live(function.registers.size());
    for (const BlockIndex successor : block.successors) {
        for (const RegisterIndex reg : liveness.live_in[successor]) {
            is_live[reg] = true;
        }
    }
    for (std::uint32_t index = block.end; index-- > instruction;) {
        const Instruction& current = function.instructions[index];
        if (!current.is_guarded()) {
            for_each_write(current, [&](RegisterIndex reg) { is_live[reg] = false; });
        }
        for_each_read(current, [&](RegisterIndex reg) { is_live[reg] = true; });
    }
    std::vector<RegisterIndex> live;
    for (RegisterIndex reg = 0; reg < is_live.size(); ++reg) {
        if (is_live[reg]) {
            live.push_back(reg);
        }
    }
    return live;
}

}  // namespace d4r::ptx
