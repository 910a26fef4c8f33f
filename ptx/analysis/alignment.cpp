// Matches two graphs of values: first by hashes of all that leads to a value, then outwards from what has been matched.
#include "ptx/analysis/alignment.h"

#include <algorithm>

#include <functional>

#include "ptx/analysis/flow_graph.h"

namespace d4r::ptx {
namespace {

class Aligner {
public:
    Aligner(FlowGraph original, FlowGraph edited) : graphs_{std::move(original), std::move(edited)} {
        for (const unsigned side : {0, 1}) {
            partners_[side].resize(graphs_[side].nodes.size(), no_index);
        }
    }

    // The surest evidence goes first, so that the weaker has less to choose from.
    Alignment run() {
        constexpr unsigned deepest = 6;
        const std::array whole = {graphs_[0].whole_hashes(), graphs_[1].whole_hashes()};
        const std::array near = {graphs_[0].near_hashes(deepest), graphs_[1].near_hashes(deepest)};
        const auto match_near = [&](unsigned depth, Ties ties) {
            // A copy has too little of its own to be known by its neighbourhood.
            match_by([&](unsigned side,
                         NodeIndex node) { return graphs_[side].nodes[node].is_copy ? 0 : near[side][depth][node]; },
                     ties);
        };
        const auto match_whole = [&](Ties ties) {
            match_by([&](unsigned side, NodeIndex node) { return whole[side][node]; }, ties);
        };
        match_whole(Ties::refused);
        for (const unsigned depth : {deepest, 3U, 2U}) {
            match_near(depth, Ties::unless_leaves);
            spread(Likeness::shape);
        }
        spread(Likeness::kin);
        match_by([this](unsigned side, NodeIndex node) { return key_by_partners(side, node, false); }, Ties::refused);
        spread(Likeness::kin);
        match_effects_by_place();
        spread(Likeness::kin);
        for (const unsigned depth : {1U, 0U}) {
            match_near(depth, Ties::unless_leaves);
            spread(Likeness::kin);
        }
        // Dead code comes late, since an unused copy of a changed instruction looks more like the original than that
        // does.
        admits_dead_code_ = true;
        match_whole(Ties::unless_leaves);
        match_by_partners(Ties::however_many);
        spread(Likeness::none);
        for (const unsigned depth : {1U, 0U}) {
            match_near(depth, Ties::in_order);
            spread(Likeness::none);
            match_effects_by_place();
            spread(Likeness::none);
        }
        match_whole(Ties::however_many);
        match_by_partners(Ties::however_many);

        for (const unsigned side : {0, 1}) {
            partners_[side].resize(graphs_[side].instruction_count);
        }
        return {std::move(partners_[0]), std::move(partners_[1])};
    }

private:
    // What to do where several nodes have one key. All but the last ask for the same number on both sides.
    enum class Ties { refused, unless_leaves, in_order, however_many };
    // What two nodes must have in common, beside feeding a pair, to be one: kin have one opcode or a common input.
    enum class Likeness { shape, kin, none };

    bool is_free(unsigned side, NodeIndex node) const { return node != no_index && partners_[side][node] == no_index; }
    bool is_merge(unsigned side, NodeIndex node) const { return node >= graphs_[side].instruction_count; }

    void match(NodeIndex original, NodeIndex edited) {
        partners_[0][original] = edited;
        partners_[1][edited] = original;
        matched_.push_back(original);
    }

    // A key of 0 leaves a node out.
    void match_by(const std::function<std::uint64_t(unsigned, NodeIndex)>& key_of, Ties ties) {
        std::array<std::vector<std::pair<std::uint64_t, NodeIndex>>, 2> keyed;
        for (const unsigned side : {0, 1}) {
            for (NodeIndex node = 0; node < graphs_[side].instruction_count; ++node) {
                const bool takes_part = is_free(side, node) && (admits_dead_code_ || graphs_[side].nodes[node].is_live);
                if (const std::uint64_t key = takes_part ? key_of(side, node) : 0; key != 0) {
                    keyed[side].emplace_back(key, node);
                }
            }
            std::sort(keyed[side].begin(), keyed[side].end());
        }
        const auto by_key = [](const auto& one, const auto& other) { return one.first < other.first; };
        for (auto first = keyed[0].begin(); first != keyed[0].end();) {
            const auto end = std::upper_bound(first, keyed[0].end(), *first, by_key);
            auto [other, other_end] = std::equal_range(keyed[1].begin(), keyed[1].end(), *first, by_key);
            const bool is_leaf = graphs_[0].nodes[first->second].inputs.empty();
            const bool may_tie = ties == Ties::in_order || (ties == Ties::unless_leaves && !is_leaf);
            if (ties == Ties::however_many || (end - first == other_end - other && (may_tie || end - first == 1))) {
                for (; first != end && other != other_end; ++first, ++other) {
                    match(first->second, other->second);
                }
            }
            first = end;
        }
    }

    // Matches what only pairs feed, as long as that finds more.
    void match_by_partners(Ties ties) {
        // Each round is a pass over the function, and unrelated functions would take thousands.
        constexpr unsigned most_rounds = 1000;
        for (std::size_t known = 0; known != matched_.size() && rounds_++ < most_rounds;) {
            known = matched_.size();
            match_by([this](unsigned side, NodeIndex node) { return key_by_partners(side, node, true); }, ties);
        }
    }

    // Matches what feeds the pairs. After each doubtful step come the sure ones that follow from it.
    void spread(Likeness asked) {
        std::size_t& done = spread_up_to_.at(raw(asked));
        while (done < matched_.size()) {
            match_inputs(matched_[done++], asked);
            if (asked != Likeness::shape) {
                spread(Likeness::shape);
            } else if (done == matched_.size()) {
                match_by_partners(Ties::unless_leaves);
            }
        }
    }

    // The node's shape with the partners of its inputs, of which one at least must have one.
    std::uint64_t key_by_partners(unsigned side, NodeIndex node, bool needs_all) const {
        bool has_any = false;
        bool has_all = true;
        const std::uint64_t key = graphs_[side].hash(node, [&](NodeIndex input) {
            has_any = has_any || !is_free(side, input);
            has_all = has_all && !is_free(side, input);
            return side == 0 && !is_free(side, input) ? input : partners_[side][input];
        });
        return has_any && (has_all || !needs_all) ? key : 0;
    }

    // That two inputs are one.
    static constexpr int paired = 4;
    int evidence_of(const FlowGraph::Edge& original, const FlowGraph::Edge& edited) const {
        if (original.origin == no_index || edited.origin == no_index) {
            return 0;
        }
        if (!is_free(0, original.origin) || !is_free(1, edited.origin)) {
            return partners_[0][original.origin] == edited.origin ? paired : 0;
        }
        return graphs_[0].nodes[original.origin].shape == graphs_[1].nodes[edited.origin].shape ? 2 : 1;
    }

    void match_inputs(NodeIndex node, Likeness asked) {
        const FlowGraph::Node& original = graphs_[0].nodes[node];
        const FlowGraph::Node& edited = graphs_[1].nodes[partners_[0][node]];
        // A split instruction's last part has other inputs than the whole had.
        if (original.opcode != edited.opcode && original.inputs.size() != edited.inputs.size()) {
            return;
        }
        bool crosses = false;
        if (original.swaps && edited.swaps) {
            const int straight =
                evidence_of(original.inputs[0], edited.inputs[0]) + evidence_of(original.inputs[1], edited.inputs[1]);
            const int crossed =
                evidence_of(original.inputs[0], edited.inputs[1]) + evidence_of(original.inputs[1], edited.inputs[0]);
            if (straight == crossed && asked == Likeness::shape) {
                return;
            }
            crosses = crossed > straight;
        }
        for (std::size_t input = 0; input < std::min(original.inputs.size(), edited.inputs.size()); ++input) {
            const FlowGraph::Edge& one = original.inputs[input];
            const FlowGraph::Edge& other = edited.inputs[crosses && input < 2 ? 1 - input : input];
            match_if_alike(one.origin, other.origin, asked);
            if (asked != Likeness::shape || evidence_of(one, other) == paired) {
                match_if_alike(one.node, other.node, asked);
            }
        }
    }

    bool are_alike(const FlowGraph::Node& original, const FlowGraph::Node& edited, Likeness asked) const {
        if (asked != Likeness::kin) {
            return asked == Likeness::none || original.shape == edited.shape;
        }
        return original.opcode == edited.opcode ||
               std::ranges::any_of(original.inputs, [&](const FlowGraph::Edge& one) {
                   return std::ranges::any_of(
                       edited.inputs, [&](const FlowGraph::Edge& other) { return evidence_of(one, other) == paired; });
               });
    }

    // Whether an edited copy feeds an instruction like the original node, and so has not taken that node's place.
    bool feeds_its_like(NodeIndex original, NodeIndex edited) const {
        return graphs_[1].nodes[edited].is_copy && !graphs_[0].nodes[original].is_copy &&
               std::ranges::any_of(graphs_[1].nodes, [&](const FlowGraph::Node& reader) {
                   return reader.shape == graphs_[0].nodes[original].shape &&
                          std::ranges::count(reader.inputs, edited, &FlowGraph::Edge::node) != 0;
               });
    }

    void match_if_alike(NodeIndex original, NodeIndex edited, Likeness asked) {
        if (is_free(0, original) && is_free(1, edited) && is_merge(0, original) == is_merge(1, edited) &&
            are_alike(graphs_[0].nodes[original], graphs_[1].nodes[edited], asked) &&
            !feeds_its_like(original, edited)) {
            match(original, edited);
        }
    }

    // Nothing reads a store or a branch, so a changed one is looked for near the partner of its neighbour.
    void match_effects_by_place() {
        constexpr NodeIndex farthest = 24;
        NodeIndex expected = 0;
        for (NodeIndex node = 0; node < graphs_[0].instruction_count; ++node) {
            const FlowGraph::Node& original = graphs_[0].nodes[node];
            NodeIndex best = no_index;
            int best_score = 0;
            const NodeIndex end = is_free(0, node) && !original.has_results
                                      ? std::min(expected + farthest, graphs_[1].instruction_count)
                                      : 0;
            for (NodeIndex other = expected - std::min(expected, farthest); other < end; ++other) {
                const FlowGraph::Node& edited = graphs_[1].nodes[other];
                if (!is_free(1, other) || edited.opcode != original.opcode) {
                    continue;
                }
                int evidence = edited.shape == original.shape ? 2 : 1;
                for (std::size_t input = 0; input < std::min(original.inputs.size(), edited.inputs.size()); ++input) {
                    evidence += evidence_of(original.inputs[input], edited.inputs[input]);
                }
                const auto distance = static_cast<int>(std::max(other, expected) - std::min(other, expected));
                if (const int score = 4 * evidence - distance; score > best_score) {
                    best = other;
                    best_score = score;
                }
            }
            if (best != no_index) {
                match(node, best);
            }
            expected = is_free(0, node) ? expected : partners_[0][node] + 1;
        }
    }

    std::array<FlowGraph, 2> graphs_;
    std::array<std::vector<NodeIndex>, 2> partners_;
    std::vector<NodeIndex> matched_;             // of the original, as they were found
    std::array<std::size_t, 3> spread_up_to_{};  // by likeness
    unsigned rounds_ = 0;
    bool admits_dead_code_ = false;
};

}  // namespace

Alignment align(const Module& original_module, const Function& original, const Module& edited_module,
                const Function& edited) {
    return Aligner(FlowGraph(original_module, original), FlowGraph(edited_module, edited)).run();
}

}  // namespace d4r::ptx
