// Finds the first wrong instruction where both sides can run on the CPU.
#pragma once

#include "replay/bisect/pairing.h"
#include "replay/bisect/recorder.h"

namespace d4r::replay::bisect {

// What is followed back: a byte that the two sides leave different, or else the replay's fault.
struct Symptom {
    std::optional<Location> byte;
    std::array<std::byte, 2> values{};

    std::span<const Location> bytes() const { return byte ? std::span(&*byte, 1) : std::span<const Location>(); }
    // Whether a run ended as that side did.
    bool is_shown_by(Side side, const RunEnd& end) const;
};

// `runs` are of the same blocks. Where blocks communicate, others are traced as they turn out to matter, and `pending`
// are the first of those. False if no instruction is to blame.
bool search_traces(const std::array<Model*, 2>& models, const Pairing& pairing, const Symptom& symptom,
                   std::vector<TracedRun> runs, std::vector<Dimensions> pending, compare::FirstDivergence& report);

}  // namespace d4r::replay::bisect
