// Lays two traces of the same blocks side by side: the same thread, at the same instruction, for the same time.
#pragma once

#include "replay/bisect/pairing.h"
#include "replay/bisect/trace.h"

namespace d4r::replay::bisect {

// A node on each side, or on one only.
using NodePair = std::array<std::optional<Node>, 2>;

struct Compared {
    enum class Verdict {
        same,
        differs,
        unpaired,   // the other side has no such instruction, or no such result of it
        unreached,  // its thread does not get there as often
    };

    Verdict verdict = Verdict::unpaired;
    NodePair nodes;  // two decisions, if the guard or a fault is what differs
};

// Where one thread's ways part.
struct Fork {
    NodePair branch;
    std::array<EventIndex, 2> since{};  // later events of the thread may be paired with the wrong visit
};

class Counterparts {
public:
    Counterparts(const Trace& expected, const Trace& actual, const Pairing& pairing)
        : traces_{&expected, &actual}, pairing_(pairing) {}

    const Trace& trace(Side side) const { return *traces_[side]; }
    const Pairing& pairing() const { return pairing_; }
    SiteIndex site_of(Side side, const Node& node) const { return trace(side).events[node.event].site; }

    Compared compare(Side side, const Node& node) const;
    // Null if the thread goes one way on both sides, as far as both traces tell.
    const Fork* fork_of(std::uint32_t warp, unsigned lane) const;
    // The same for the node's thread, if that came before the node.
    const Fork* fork_before(Side side, const Node& node) const;

private:
    std::optional<Node> same_part(Side side, const Node& node, EventIndex other_event) const;
    bool are_equal(const Node& expected, const Node& actual) const;
    const std::vector<EventIndex>& way_of(Side side, std::uint32_t warp) const;
    std::optional<Fork> find_fork(std::uint32_t warp, unsigned lane) const;
    NodePair blame_branch(const std::array<std::vector<Node>, 2>& branches, bool is_interrupted) const;

    std::array<const Trace*, 2> traces_;
    const Pairing& pairing_;
    mutable std::array<std::vector<std::vector<EventIndex>>, 2> ways_;  // by warp: its landmarks and branches
    mutable std::map<std::pair<std::uint32_t, unsigned>, std::optional<Fork>> forks_;
};

}  // namespace d4r::replay::bisect
