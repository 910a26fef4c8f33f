// Runs a model and keeps a trace of some of its blocks.
#pragma once

#include "replay/bisect/model.h"
#include "replay/cpu/observer.h"

namespace d4r::replay::bisect {

// Changes results as they are made, to see what would follow.
class Tamperer {
public:
    virtual ~Tamperer() = default;

    // `warp` is counted as in the trace. A branch has no result, and is not shown.
    virtual void skipped(SiteIndex /*site*/, std::uint32_t /*warp*/, LaneMask /*lanes*/) {}
    virtual void ran(SiteIndex site, std::uint32_t warp, const cpu::Execution& execution) = 0;
};

struct TracedRun {
    Trace trace;
    RunEnd end;
};

// The trace notes the last writes to the `watched` bytes. One that would take too much memory is cut short.
TracedRun record(Model& model, std::span<const Dimensions> blocks, std::span<const Location> watched,
                 Tamperer* tamperer = nullptr);

// Keeps nothing.
RunEnd run_tampered(Model& model, std::span<const Dimensions> blocks, Tamperer& tamperer);

}  // namespace d4r::replay::bisect
