// --poison: scrambles the bytes that recorded launches write without reading, so that writing nothing cannot pass.
#pragma once

#include "compare/comparer.h"
#include "replay/device.h"
#include "replay/excerpt.h"

namespace d4r::replay {

class Poison {
public:
    Poison() = default;
    // Runs the recorded kernels on a device that can trace them. What the rules ignore is left alone.
    Poison(const Excerpt& excerpt, RecordedStates& states, Device& tracer,
           const std::map<ResourceId, compare::ResourceRule>& rules);

    std::uint64_t byte_count() const { return byte_count_; }
    // Each scrambled byte differs from what the recorded launches left there.
    Snapshot applied_to(ResourceId resource, const Snapshot& state) const;

private:
    struct Dose {
        Snapshot recorded_after;
        std::map<std::uint64_t, Bytes> flips;  // by chunk; zero for a byte that is left alone
    };

    std::map<ResourceId, Dose> doses_;
    std::uint64_t byte_count_ = 0;
};

}  // namespace d4r::replay
