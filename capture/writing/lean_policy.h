// Decides, for each launch of a lean archive, whether a full state begins and whether its outputs are stored.
#pragma once

#include <map>

#include "capture/settings.h"
#include "capture/writing/order_dependence.h"
#include "formats/launch.h"

namespace d4r::capture {

// A seed for the digests, which differs from run to run.
std::uint64_t random_seed();

// Not thread-safe.
class LeanPolicy {
public:
    LeanPolicy(const Settings& settings, std::uint64_t seed) : settings_(settings), seed_(seed) {}

    // For each recorded launch, in order. `images` are its module's image or, if that was linked, what went into it.
    Lean decide(const Launch& launch, std::span<const ByteView> images, const Provenance& device);
    // The next launch begins a full state.
    void restart() { full_state_ = 0; }

private:
    std::string reason_to_keep(const Launch& launch, std::span<const ByteView> images, const Provenance& device);

    const Settings& settings_;
    std::uint64_t seed_;
    std::uint64_t full_state_ = 0;
    std::uint64_t full_state_frame_ = 0;
    std::uint64_t launches_since_ = 0;
    std::uint64_t last_frame_ = 0;
    std::map<ModuleId, OrderDependence> modules_;
};

}  // namespace d4r::capture
