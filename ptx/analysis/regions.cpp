// Dead code, and the basic blocks that ptxas has when it fuses.
#include "ptx/analysis/regions.h"

#include <algorithm>

namespace d4r::ptx {
namespace {

bool has_effect(const Instruction& instruction) {
    if (instruction.opcode == Opcode::ld) {
        return instruction.which({Modifier::volatile_, Modifier::relaxed, Modifier::acquire}) != Modifier::none;
    }
    return !is_arithmetic(instruction) && instruction.family != Family::texture && instruction.opcode != Opcode::mma;
}

// ptxas turns guarded arithmetic into a selection, and any other guarded instruction into a branch around it.
bool splits_region(const Instruction& instruction, bool is_conditional) {
    switch (instruction.opcode) {
        case Opcode::bra:
        case Opcode::brx:
        case Opcode::ret:
        case Opcode::exit:
        case Opcode::trap: return false;  // their edges decide
        case Opcode::membar:
        case Opcode::fence: return is_conditional || !instruction.has(Modifier::proxy);
        case Opcode::call:
        case Opcode::brkpt:
        case Opcode::pmevent: return true;
        default: return expands_to_branches(instruction) || (is_conditional && !is_arithmetic(instruction));
    }
}

class RegionFinder {
public:
    RegionFinder(const Function& function, const ControlFlow& flow, const Values& values, const Propagation& facts,
                 const KeptCode& kept)
        : function_(function),
          flow_(flow),
          facts_(facts),
          kept_(kept),
          order_(reverse_postorder(flow)),
          has_merge_(flow.blocks.size()),
          leads_to_(flow.blocks.size()),
          only_successor_(flow.blocks.size(), no_index) {
        for (ValueIndex value = 0; value < values.size(); ++value) {
            if (values[value].kind == Value::Kind::merge && kept.use_counts[value] != 0) {
                has_merge_[flow.block_of[values[value].instruction]] = true;
            }
        }
        std::erase_if(order_, [&](BlockIndex block) { return !facts.is_reachable(block); });
    }

    std::vector<std::uint32_t> run() {
        bypass_empty_blocks();
        const std::vector<std::uint32_t> entries = count_entries();
        std::vector<std::uint32_t> regions(function_.instructions.size(), no_index);
        std::vector<std::uint32_t> continued(flow_.blocks.size(), no_index);
        std::uint32_t count = 0;
        for (const BlockIndex block : order_) {
            std::uint32_t region = continued[block] != no_index ? continued[block] : count++;
            for (std::uint32_t index = flow_.blocks[block].begin; index < flow_.blocks[block].end; ++index) {
                if (kept_.instructions[index] &&
                    splits_region(function_.instructions[index], !facts_.executes(index).has_value())) {
                    region = count++;
                }
                regions[index] = region;
            }
            const BlockIndex next = only_successor_[block];
            if (leads_to_[block] == block && next != no_index && entries[next] == 1) {
                continued[next] = region;
            }
        }
        return regions;
    }

    // After run(): marks the guarded branches that decide nothing. Returns whether any is new.
    bool mark_needless_branches(std::vector<bool>& is_needless) const {
        bool found = false;
        for (const BlockIndex block : order_) {
            const std::uint32_t last = flow_.blocks[block].end - 1;
            if (only_successor_[block] != no_index && function_.instructions[last].opcode == Opcode::bra &&
                !facts_.executes(last).has_value() && !is_needless[last]) {
                is_needless[last] = true;
                found = true;
            }
        }
        return found;
    }

private:
    bool is_empty(BlockIndex block) const {
        for (std::uint32_t index = flow_.blocks[block].begin; index < flow_.blocks[block].end; ++index) {
            if (kept_.instructions[index] && function_.instructions[index].opcode != Opcode::bra) {
                return false;
            }
        }
        return block != 0 && !has_merge_[block];
    }

    // A branch whose ways all arrive at one place with nothing done is no branch.
    void bypass_empty_blocks() {
        for (BlockIndex block = 0; block < leads_to_.size(); ++block) {
            leads_to_[block] = block;
        }
        for (std::size_t position = order_.size(); position-- > 0;) {
            const BlockIndex block = order_[position];
            const std::span<const BlockIndex> successors = facts_.successors(block);
            if (successors.empty()) {
                continue;
            }
            const BlockIndex target = leads_to_[successors[0]];
            const auto arrives = [&](BlockIndex successor) { return leads_to_[successor] == target; };
            if (successors.size() == 1 ||
                (!has_merge_[target] && std::all_of(successors.begin(), successors.end(), arrives))) {
                only_successor_[block] = target;
                leads_to_[block] = is_empty(block) ? target : block;
            }
        }
    }

    std::vector<std::uint32_t> count_entries() const {
        std::vector<std::uint32_t> entries(flow_.blocks.size());
        entries[0] = 1;
        for (const BlockIndex block : order_) {
            if (leads_to_[block] != block) {
                continue;
            }
            if (only_successor_[block] != no_index) {
                ++entries[leads_to_[only_successor_[block]]];
                continue;
            }
            for (const BlockIndex successor : facts_.successors(block)) {
                ++entries[leads_to_[successor]];
            }
        }
        return entries;
    }

    const Function& function_;
    const ControlFlow& flow_;
    const Propagation& facts_;
    const KeptCode& kept_;
    std::vector<BlockIndex> order_;
    std::vector<bool> has_merge_;
    std::vector<BlockIndex> leads_to_;  // the first block with something in it
    std::vector<BlockIndex> only_successor_;
};

KeptCode mark_kept_code(const Function& function, const ControlFlow& flow, const Values& values,
                        const Propagation& facts, const std::vector<bool>& is_needless) {
    KeptCode kept{std::vector<bool>(function.instructions.size()), std::vector<std::uint32_t>(values.size())};
    std::vector<ValueIndex> pending;
    const auto use = [&](ValueIndex value) {
        if (!facts[value].is_constant() && kept.use_counts[facts[value].origin]++ == 0) {
            pending.push_back(facts[value].origin);
        }
    };
    const auto keep = [&](std::uint32_t index) {
        if (!kept.instructions[index] && facts.is_reachable(flow.block_of[index]) && facts.executes(index) != false) {
            kept.instructions[index] = true;
            std::for_each(values.reads_of(index).begin(), values.reads_of(index).end(), use);
        }
    };
    for (std::uint32_t index = 0; index < function.instructions.size(); ++index) {
        if (has_effect(function.instructions[index]) && !is_needless[index]) {
            keep(index);
        }
    }
    std::for_each(values.returned().begin(), values.returned().end(), use);
    while (!pending.empty()) {
        const Value& value = values[pending.back()];
        pending.pop_back();
        std::for_each(value.inputs.begin(), value.inputs.end(), use);
        if (value.kind == Value::Kind::result) {
            keep(value.instruction);
            if (value.previous != no_index && facts.executes(value.instruction) != true) {
                use(value.previous);
            }
        }
    }
    return kept;
}

}  // namespace

KeptCode find_kept_code(const Function& function, const ControlFlow& flow, const Values& values,
                        const Propagation& facts) {
    // Dropping a branch kills its condition, which can empty another branch.
    constexpr int most_rounds = 4;
    std::vector<bool> is_needless(function.instructions.size());
    for (int round = 1;; ++round) {
        KeptCode kept = mark_kept_code(function, flow, values, facts, is_needless);
        RegionFinder finder(function, flow, values, facts, kept);
        kept.regions = finder.run();
        if (round == most_rounds || !finder.mark_needless_branches(is_needless)) {
            return kept;
        }
    }
}

}  // namespace d4r::ptx
