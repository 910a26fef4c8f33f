// What a replay works out before any back end starts.
#pragma once

#include "replay/session.h"

namespace d4r::replay {

// Loads the engines and the reference, cuts the selection into stages, and keeps those of this shard. The report gets
// what is known of the archive. Throws Error for an entry or a gate that matches no launch.
void plan_stages(Setup& setup, compare::Report& report);

}  // namespace d4r::replay
