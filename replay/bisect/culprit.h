// Says what is wrong with a suspect, and puts that into the report.
#pragma once

#include "replay/bisect/counterparts.h"

namespace d4r::replay::bisect {

struct Culprit {
    NodePair nodes;
    compare::DivergenceCause cause = compare::DivergenceCause::result;
    std::optional<Node> inserted;  // on the replay's side: what feeds the nodes, and has no partner
};

// Moves on to an instruction that feeds the suspect, if that is where the two kernels differ: one that only one side
// has, or a product that is fused into it.
Culprit culprit_behind(const Counterparts& counterparts, const NodePair& suspect);
// The last write to the byte, if only one side's kernel has that instruction. No pair of values shows such a cause.
std::optional<Culprit> lone_write_to(const Counterparts& counterparts, const Location& byte);

void describe(const Counterparts& counterparts, const Culprit& culprit, compare::FirstDivergence& report);

// The parts of a report that one trace can give. The values are named and typed, and left for the caller to fill in.
void describe_instruction(const Listing& listing, SiteIndex site, compare::FirstDivergence& report);
void describe_thread(const Trace& trace, const Node& node, compare::FirstDivergence& report);
compare::SidedValue named_value(const Trace& trace, const Node& node);

}  // namespace d4r::replay::bisect
