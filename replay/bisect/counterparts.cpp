// Compares a node with its counterpart, and finds the branch at which a thread's two ways part.
#include "replay/bisect/counterparts.h"

#include <algorithm>

namespace d4r::replay::bisect {
namespace {

bool steers(const Site& site) {
    return site.instruction->family == ptx::Family::control;
}

bool has_node(const NodePair& pair) {
    return pair[expected_side] || pair[actual_side];
}

// A fault stops every thread where it stands.
bool stops_early(const Trace& trace) {
    return trace.is_cut_short || (!trace.events.empty() && !trace.events.back().completed);
}

}  // namespace

Compared Counterparts::compare(Side side, const Node& node) const {
    const Trace& own = trace(side);
    const Trace& other = trace(1 - side);
    const Event& event = own.events[node.event];
    Compared compared;
    compared.nodes[side] = node;
    const SiteIndex partner = pairing_.partner(side, event.site);
    if (partner == no_index) {
        return compared;
    }
    const std::span<const EventIndex> visits = other.visits(event.warp, partner, node.lane);
    const std::uint32_t ordinal = own.ordinal(node.event, node.lane);
    if (ordinal >= visits.size()) {
        compared.verdict = Compared::Verdict::unreached;
        return compared;
    }
    const EventIndex twin = visits[ordinal];
    const bool is_write = node.kind == Node::Kind::stored || node.kind == Node::Kind::placed;
    const bool both_went = event.ran == other.events[twin].ran && event.completed == other.events[twin].completed;
    const std::optional<Node> part = both_went ? same_part(side, node, twin) : std::nullopt;
    compared.nodes[1 - side] = part;
    if (part) {
        const bool is_same = side == expected_side ? are_equal(node, *part) : are_equal(*part, node);
        compared.verdict = is_same ? Compared::Verdict::same : Compared::Verdict::differs;
    } else if (!both_went || is_write) {
        compared.verdict = Compared::Verdict::differs;
        compared.nodes[side] = Node{Node::Kind::decision, node.lane, 0, node.event};
        compared.nodes[1 - side] = Node{Node::Kind::decision, node.lane, 0, twin};
    }
    return compared;
}

std::optional<Node> Counterparts::same_part(Side side, const Node& node, EventIndex other_event) const {
    const Trace& own = trace(side);
    const Trace& other = trace(1 - side);
    Node twin = node;
    twin.event = other_event;
    if (node.kind == Node::Kind::decision) {
        return twin;
    }
    if (node.kind == Node::Kind::value) {
        const std::size_t outputs = other.site_of(other_event).outputs.size();
        const bool is_single = node.part == 0 && outputs != 0;
        return is_single || outputs == own.site_of(node.event).outputs.size() ? std::optional(twin) : std::nullopt;
    }
    const auto is_lanes_write = [&](const Access& access) { return access.lane == node.lane && access.writes(); };
    auto earlier = std::count_if(own.accesses_of(node.event).data(), &own.accesses[node.access], is_lanes_write);
    for (const Access& access : other.accesses_of(other_event)) {
        if (is_lanes_write(access) && earlier-- == 0) {
            twin.access = other.index_of(access);
            return twin;
        }
    }
    return std::nullopt;
}

bool Counterparts::are_equal(const Node& expected, const Node& actual) const {
    const Trace& one = trace(expected_side);
    const Trace& other = trace(actual_side);
    if (expected.kind == Node::Kind::stored) {
        return std::ranges::equal(one.written_bytes(expected), other.written_bytes(actual));
    }
    if (expected.kind == Node::Kind::placed) {
        const Access& first = one.accesses[expected.access];
        const Access& second = other.accesses[actual.access];
        return first.location == second.location && first.space == second.space && first.size == second.size;
    }
    return one.value(expected) == other.value(actual);
}

const std::vector<EventIndex>& Counterparts::way_of(Side side, std::uint32_t warp) const {
    const Trace& own = trace(side);
    if (ways_[side].empty()) {
        ways_[side].resize(own.warp_count());
        for (EventIndex index = 0; index < own.events.size(); ++index) {
            if (steers(own.site_of(index)) || pairing_.is_landmark(side, own.events[index].site)) {
                ways_[side][own.events[index].warp].push_back(index);
            }
        }
    }
    return ways_[side][warp];
}

std::optional<Fork> Counterparts::find_fork(std::uint32_t warp, unsigned lane) const {
    std::array<std::size_t, 2> positions{};
    std::array<std::vector<Node>, 2> branches;  // since the last landmark that both passed
    Fork fork;
    while (true) {
        std::array<EventIndex, 2> landmarks = {no_index, no_index};
        for (const Side side : both_sides) {
            const std::vector<EventIndex>& way = way_of(side, warp);
            while (landmarks[side] == no_index && positions[side] < way.size()) {
                const EventIndex index = way[positions[side]++];
                const Event& event = trace(side).events[index];
                if ((event.lanes & cpu::lane_bit(lane)) == 0) {
                    continue;
                }
                if (pairing_.is_landmark(side, event.site)) {
                    landmarks[side] = index;
                } else {
                    branches[side].push_back({Node::Kind::decision, static_cast<std::uint8_t>(lane), 0, index});
                }
            }
        }
        if (landmarks[expected_side] == no_index || landmarks[actual_side] == no_index ||
            pairing_.partner(expected_side, trace(expected_side).events[landmarks[expected_side]].site) !=
                trace(actual_side).events[landmarks[actual_side]].site) {
            // A trace that merely ends has no branch to blame.
            const bool both_end = landmarks[expected_side] == no_index && landmarks[actual_side] == no_index;
            const bool one_stops = (landmarks[expected_side] == no_index && branches[expected_side].empty()) ||
                                   (landmarks[actual_side] == no_index && branches[actual_side].empty());
            const bool is_interrupted = std::ranges::any_of(
                both_sides, [&](Side side) { return landmarks[side] == no_index && stops_early(trace(side)); });
            fork.branch = both_end || one_stops ? NodePair() : blame_branch(branches, is_interrupted);
            return has_node(fork.branch) ? std::optional(fork) : std::nullopt;
        }
        for (const Side side : both_sides) {
            fork.since[side] = landmarks[side];
            branches[side].clear();
            if (steers(trace(side).site_of(landmarks[side]))) {
                branches[side].push_back({Node::Kind::decision, static_cast<std::uint8_t>(lane), 0, landmarks[side]});
            }
        }
    }
}

// One that is decided otherwise; else one that only one side has; else one that leads elsewhere. Where a way was
// interrupted, nothing shows where a branch would have led.
NodePair Counterparts::blame_branch(const std::array<std::vector<Node>, 2>& branches, bool is_interrupted) const {
    std::array<NodePair, 2> lesser;
    for (const Side side : {actual_side, expected_side}) {
        for (const Node& branch : branches[side]) {
            const Compared compared = compare(side, branch);
            if (compared.verdict == Compared::Verdict::differs) {
                return compared.nodes;
            }
            const bool is_taken = trace(side).events[branch.event].ran;
            if (is_taken && compared.verdict == Compared::Verdict::unpaired && !has_node(lesser[0])) {
                lesser[0] = compared.nodes;
            } else if (is_taken && compared.verdict == Compared::Verdict::same) {
                lesser[1] = compared.nodes;
            }
        }
    }
    if (is_interrupted) {
        return {};
    }
    return has_node(lesser[0]) ? lesser[0] : lesser[1];
}

const Fork* Counterparts::fork_of(std::uint32_t warp, unsigned lane) const {
    const auto [known, is_new] = forks_.try_emplace({warp, lane});
    std::optional<Fork>& fork = known->second;
    if (is_new) {
        fork = find_fork(warp, lane);
    }
    return fork ? &*fork : nullptr;
}

const Fork* Counterparts::fork_before(Side side, const Node& node) const {
    const Fork* const fork = fork_of(trace(side).events[node.event].warp, node.lane);
    if (fork == nullptr) {
        return nullptr;
    }
    const std::optional<Node>& branch = fork->branch[side];
    return node.event > (branch ? branch->event : fork->since[side]) ? fork : nullptr;
}

}  // namespace d4r::replay::bisect
