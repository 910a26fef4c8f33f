// A topological order of the forward edges that finishes each loop before it leaves it.
#include "replay/cpu/block_order.h"

#include <queue>

namespace d4r::cpu {
namespace {

// How many loops hold each block, not counting the one that it heads. `position` is that in `forward_order`.
std::vector<std::uint32_t> loop_depths(const ptx::ControlFlow& flow, const std::vector<ptx::BlockIndex>& forward_order,
                                       const std::vector<std::uint32_t>& position) {
    std::vector<std::uint32_t> depths(flow.blocks.size());
    std::vector<ptx::BlockIndex> last_header(flow.blocks.size(), ptx::no_index);
    // Absurd nesting would take quadratic time. Depths only make lanes meet sooner, so they may stay incomplete.
    std::size_t allowance = 64 * flow.blocks.size();
    std::vector<ptx::BlockIndex> pending;
    for (const ptx::BlockIndex header : forward_order) {
        pending = {header};
        while (!pending.empty() && allowance > 0) {
            const ptx::BlockIndex block = pending.back();
            pending.pop_back();
            --allowance;
            for (const ptx::BlockIndex before : flow.blocks[block].predecessors) {
                if (position[before] != ptx::no_index && position[before] > position[header] &&
                    last_header[before] != header) {
                    last_header[before] = header;
                    ++depths[before];
                    pending.push_back(before);
                }
            }
        }
    }
    return depths;
}

}  // namespace

std::vector<ptx::BlockIndex> reconvergence_order(const ptx::ControlFlow& flow) {
    const std::vector<ptx::BlockIndex> forward_order = ptx::reverse_postorder(flow);
    std::vector<std::uint32_t> position(flow.blocks.size(), ptx::no_index);
    for (std::uint32_t index = 0; index < forward_order.size(); ++index) {
        position[forward_order[index]] = index;
    }
    const std::vector<std::uint32_t> depths = loop_depths(flow, forward_order, position);

    std::vector<std::uint32_t> unplaced_predecessors(flow.blocks.size());
    for (const ptx::BlockIndex block : forward_order) {
        for (const ptx::BlockIndex after : flow.blocks[block].successors) {
            unplaced_predecessors[after] += position[after] > position[block] ? 1 : 0;
        }
    }

    // The deepest first, and among equals the first in the text.
    std::priority_queue<std::pair<std::uint32_t, ptx::BlockIndex>> ready;
    ready.emplace(0, ~ptx::BlockIndex{0});
    std::vector<ptx::BlockIndex> order;
    while (!ready.empty()) {
        const ptx::BlockIndex block = ~ready.top().second;
        ready.pop();
        order.push_back(block);
        for (const ptx::BlockIndex after : flow.blocks[block].successors) {
            if (position[after] > position[block] && --unplaced_predecessors[after] == 0) {
                ready.emplace(depths[after], ~after);
            }
        }
    }
    for (ptx::BlockIndex block = 0; block < flow.blocks.size(); ++block) {
        if (position[block] == ptx::no_index) {
            order.push_back(block);
        }
    }
    return order;
}

}  // namespace d4r::cpu
