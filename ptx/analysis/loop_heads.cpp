// The loops that ptxas turns round, by copying the test at their head to their end.
#include "ptx/analysis/loop_heads.h"

#include <algorithm>
#include <set>

#include "formats/module/work_budget.h"

namespace d4r::ptx {
namespace {

class HeadFinder {
public:
    HeadFinder(const Function& function, const ControlFlow& flow, const Propagation& facts, const KeptCode& kept)
        : function_(function), flow_(flow), facts_(facts), kept_(kept), dominators_(immediate_dominators(flow)) {}

    std::vector<bool> run() {
        const std::vector<BlockIndex> order = reverse_postorder(flow_);
        std::vector<std::size_t> position(flow_.blocks.size());
        for (std::size_t index = 0; index < order.size(); ++index) {
            position[order[index]] = index;
        }
        std::vector<bool> is_copied(function_.instructions.size());
        for (const BlockIndex header : order) {
            std::vector<BlockIndex> latches = flow_.blocks[header].predecessors;
            std::erase_if(latches, [&](BlockIndex latch) {
                return !facts_.is_reachable(latch) || position[latch] < position[header] || !dominates(header, latch);
            });
            for (const BlockIndex block : latches.empty() ? latches : copied_head(header, latches)) {
                std::fill(is_copied.begin() + flow_.blocks[block].begin, is_copied.begin() + flow_.blocks[block].end,
                          true);
            }
        }
        return is_copied;
    }

private:
    bool dominates(BlockIndex header, BlockIndex block) {
        while (block != header && block != no_index) {
            steps_.spend(1);
            block = dominators_[block];
        }
        return block == header;
    }

    std::set<BlockIndex> loop_of(BlockIndex header, std::vector<BlockIndex> waiting) {
        std::set<BlockIndex> loop{header};
        while (!waiting.empty()) {
            const BlockIndex block = waiting.back();
            waiting.pop_back();
            steps_.spend(16);  // about what a search of the set takes
            if (facts_.is_reachable(block) && loop.insert(block).second) {
                waiting.insert(waiting.end(), flow_.blocks[block].predecessors.begin(),
                               flow_.blocks[block].predecessors.end());
            }
        }
        return loop;
    }

    bool does_anything(BlockIndex block) const {
        for (std::uint32_t index = flow_.blocks[block].begin; index < flow_.blocks[block].end; ++index) {
            if (kept_.instructions[index] && function_.instructions[index].opcode != Opcode::bra) {
                return true;
            }
        }
        return false;
    }

    // Empty if the head is not copied.
    std::vector<BlockIndex> copied_head(BlockIndex header, const std::vector<BlockIndex>& latches) {
        const std::uint32_t region = kept_.regions[flow_.blocks[header].begin];
        const std::set<BlockIndex> loop = loop_of(header, latches);
        std::vector<BlockIndex> head{header};
        while (facts_.successors(head.back()).size() == 1 && head.size() < loop.size()) {
            head.push_back(facts_.successors(head.back())[0]);
        }
        const std::span<const BlockIndex> ways = facts_.successors(head.back());
        const auto is_in_body = [&](BlockIndex block) {
            return std::find(head.begin(), head.end(), block) == head.end();
        };
        const bool is_copied = ways.size() == 2 && loop.contains(ways[0]) != loop.contains(ways[1]) &&
                               kept_.regions[flow_.blocks[head.back()].end - 1] == region &&
                               std::any_of(latches.begin(), latches.end(),
                                           [&](BlockIndex latch) { return facts_.successors(latch).size() == 1; }) &&
                               std::any_of(loop.begin(), loop.end(),
                                           [&](BlockIndex block) { return is_in_body(block) && does_anything(block); });
        return is_copied ? head : std::vector<BlockIndex>();
    }

    const Function& function_;
    const ControlFlow& flow_;
    const Propagation& facts_;
    const KeptCode& kept_;
    std::vector<BlockIndex> dominators_;
    // A block is visited once for each loop around it.
    WorkBudget steps_{flow_.blocks.size(), 1 << 28, "a function's loops are nested too deeply to analyse"};
};

}  // namespace

std::vector<bool> find_copied_heads(const Function& function, const ControlFlow& flow, const Propagation& facts,
                                    const KeptCode& kept) {
    return HeadFinder(function, flow, facts, kept).run();
}

}  // namespace d4r::ptx
