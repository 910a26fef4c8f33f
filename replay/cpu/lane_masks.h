// A lane mask in the form that vector loops can use.
#pragma once

#include <array>

#include "replay/cpu/operation.h"

namespace d4r::cpu {

// A table, since the baseline processor has no vector shift by a different count in each lane.
alignas(64) inline constexpr std::array<std::uint32_t, warp_size> lane_bits = [] {
    std::array<std::uint32_t, warp_size> bits{};
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        bits[lane] = lane_bit(lane);
    }
    return bits;
}();

// All ones if the lane is in the mask, else 0.
[[gnu::always_inline]] inline std::uint32_t lane_word(LaneMask mask, unsigned lane) {
    return (mask & lane_bits[lane]) == lane_bits[lane] ? ~std::uint32_t{0} : 0;
}

}  // namespace d4r::cpu
