// Which instruction of the replay's kernel stands for which of the reference's.
#pragma once

#include <array>

#include "replay/bisect/listing.h"

namespace d4r::replay::bisect {

// Indices into everything that exists once for each side.
using Side = unsigned;
inline constexpr Side expected_side = 0;
inline constexpr Side actual_side = 1;
inline constexpr std::array<Side, 2> both_sides = {expected_side, actual_side};

class Pairing {
public:
    Pairing(const Listing& expected, const Listing& actual);

    // no_index if the other side has none.
    SiteIndex partner(Side side, SiteIndex site) const { return partners_[side][site]; }
    // Whether the two differ in more than their registers and labels.
    bool is_changed(SiteIndex expected, SiteIndex actual) const;
    // One site of each basic block marks a thread's way, however the others have been reordered.
    bool is_landmark(Side side, SiteIndex site) const;
    // If not, the replay's kernel is no copy of the reference's, but other code for the same job.
    bool is_plausible() const { return is_plausible_; }

private:
    void pair_routines(const Routine& expected, const Routine& actual, bool are_same);
    void choose_landmarks(const Routine& routine);

    std::array<const Listing*, 2> listings_;
    std::array<std::vector<SiteIndex>, 2> partners_;
    std::vector<bool> landmarks_;  // by the reference's site
    bool is_plausible_ = true;
};

}  // namespace d4r::replay::bisect
