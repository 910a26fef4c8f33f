// Gives each step a back end, from among those that have not failed to start.
#pragma once

#include "replay/replay.h"
#include "replay/stages.h"

namespace d4r::replay {

struct BackendSelection {
    std::vector<const BackendChoice*> needed;  // in the order in which to start them
    std::string main;                          // the fallback if it is needed, else the first step's
    std::string announcement;                  // which fallback is used, and why; empty if none is
};

// `unavailable` holds the reasons by name. A replacement with no back end gets an obstacle. Throws Error where the
// fallback, the reference or the tracer is needed and there is none.
BackendSelection choose_backends(const ReplayOptions& options, const std::map<std::string, std::string>& unavailable,
                                 std::span<Stage> stages);

}  // namespace d4r::replay
