// Follows wrong values back through two traces, to those that went wrong by themselves.
//
// A value is wrong if its counterpart differs. The walk goes only through wrong values, and through those that have no
// counterpart, so a difference that is masked on its way to the symptom is never met.
#pragma once

#include <set>

#include "replay/bisect/counterparts.h"
#include "replay/bisect/dependencies.h"

namespace d4r::replay::bisect {

class Suspects {
public:
    explicit Suspects(const Counterparts& counterparts);

    // Starts from the writes that made these bytes, and from the instruction that faulted.
    void follow(std::span<const Location> bytes);
    // For a symptom that the traces do not reach: starts from whatever differs first.
    void follow_anything();
    // Starts from a thread's fork too. False if that has been done.
    bool follow(const Fork& fork);

    // The earliest wrong pair that has no wrong input, at an instruction that has not been dismissed.
    std::optional<NodePair> earliest();
    void dismiss(const NodePair& pair) { dismissed_.insert(sites_of(pair)); }

    // Bytes that both sides read at one address and found different, although no traced block had written them.
    const std::set<Location>& foreign_bytes() const { return foreign_bytes_; }

private:
    struct Lead {
        Side side = expected_side;
        Node node;
        const Fork* fork = nullptr;  // if so, it stands in place of the node
        bool is_product = false;
    };
    struct Wrong {
        EventIndex time = 0;  // in the reference
        NodePair nodes;
        bool is_explained = false;
    };

    void explore(std::vector<Lead> leads);
    std::optional<Wrong> examine(const Lead& lead, std::vector<Lead>& further);
    void add_leads(const NodePair& pair, std::vector<Lead>& leads);
    void add_write_leads(Side side, const Node& stored, std::vector<Lead>& leads) const;
    bool have_same_sources() const;
    bool has_wrong_input(const NodePair& pair);
    bool reads_foreign_bytes(const NodePair& pair);
    std::array<SiteIndex, 2> sites_of(const NodePair& pair) const;

    const Counterparts& counterparts_;
    std::array<NodeSet, 2> seen_;
    std::array<NodeSet, 2> seen_products_;
    std::set<const Fork*> seen_forks_;
    std::deque<Wrong> wrong_;
    bool is_sorted_ = true;
    std::set<std::array<SiteIndex, 2>> dismissed_;
    std::set<Location> foreign_bytes_;
    std::array<std::vector<Dependency>, 2> dependencies_;  // of the pair at hand
};

}  // namespace d4r::replay::bisect
