// How a launch says that the state of one of its resources is not known, as in an archive imported from d4r's dumps.
#pragma once

#include "formats/launch.h"

namespace d4r {

enum class StateMoment { before, after };

// `detail` says why, and what stands in for the state.
Flaw missing_state_flaw(ResourceId resource, StateMoment moment, std::string_view detail);
bool lacks_state(const Launch& launch, ResourceId resource, StateMoment moment);

// Stands in for a result that is not known, so that not even a tool that ignores flaws takes it for one: the text
// "MISSING!" over and over, which costs nothing to store.
Content missing_content(std::uint64_t size);

// Marks a launch whose results are as recorded, but that cannot be run as it was: its code, its arguments or a sampler
// is not known. A flaw of this sort, or of a missing state before, does not stand in the way of comparing results.
Flaw missing_input_flaw(std::string_view what);
bool concerns_only_inputs(const Flaw& flaw);

}  // namespace d4r
