// The ways in which a translated shader may depart from the CPU reference's bits, to be faster.
#pragma once

#include <string>
#include <string_view>

namespace d4r::replay {

struct Relaxations {
    bool arithmetic = false;      // the device's own float arithmetic and conversions
    bool approximations = false;  // its exp2, log2, reciprocals and the like
    bool float8 = false;          // its FP8 conversions, or short sequences that take no care of NaNs
    bool matrices = false;        // its cooperative matrices
    bool samplers = false;        // its texture filter
    bool checks = false;          // no check of bounds or alignment

    friend bool operator==(const Relaxations&, const Relaxations&) = default;
};

// Takes names with commas between, in any letter case: "all", "matrices,float8", "all,-samplers". Throws Error.
Relaxations relaxations_named(std::string_view list);

// "exact", "fast", or "exact but for matrices, float8".
std::string mode_name(const Relaxations& relaxed);

}  // namespace d4r::replay
