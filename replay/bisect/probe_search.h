// Finds the first wrong instruction where a side runs on a GPU, whose registers can be seen only through probes.
#pragma once

#include "replay/bisect/trace_search.h"

namespace d4r::replay::bisect {

// A side as it ran on its device.
struct LiveSide {
    Device& device;
    const Work& work;
    const Snapshots& start;
    const Snapshots& after;
};

enum class ProbeOutcome {
    found,
    nothing,
    vanished,  // with probes, and so with every rounding written out, the symptom is gone
};

// The trace is of one block, of the same PTX. It tells which values lead to the symptom, and has those of a side that
// is null. Throws Error, Refusal and LaunchFault as a probed run does.
ProbeOutcome search_with_probes(const ArchiveReader& archive, const Trace& trace,
                                const std::array<const LiveSide*, 2>& sides, const Symptom& symptom,
                                compare::FirstDivergence& report, SiteIndex& site);

}  // namespace d4r::replay::bisect
