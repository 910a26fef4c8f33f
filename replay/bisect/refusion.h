// Looks for the one multiply-add that a GPU fused, or did not, against the executor's rules.
//
// A recording has no registers to compare with, so each candidate is tried: the block runs with that sum rounded the
// other way, and its results are held against the recording's.
#pragma once

#include "replay/bisect/recorder.h"

namespace d4r::replay::bisect {

// The trace is of the blocks that write the byte. Returns their trace with the sum changed, if any one change makes
// `target` of the byte and leaves fewer of the blocks' other results unlike it.
std::optional<TracedRun> trace_with_other_fusion(Model& model, const TracedRun& run, Location byte,
                                                 const Snapshots& target);

// Whether the model, running the traced blocks, leaves what `target` has in every byte that the trace wrote.
bool agrees_with_all_writes(Model& model, const Trace& trace, const Snapshots& target);

}  // namespace d4r::replay::bisect
