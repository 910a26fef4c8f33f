// The fast path of every access: one bounds check for a whole warp whose addresses lie in one stretch of memory.
#pragma once

#include "replay/cpu/block.h"
#include "replay/cpu/handlers.h"
#include "replay/cpu/lane_masks.h"

#ifdef D4R_AVX2
#include <immintrin.h>
#endif

namespace d4r::cpu {

// Lane n's bytes are at host + offsets[n]. Idle lanes have valid offsets too.
struct LaneOffsets {
    enum class Pattern : std::uint8_t {
        scattered,
        uniform,     // every active lane has the offset of lane 0
        contiguous,  // all lanes are active, and each one's bytes follow those of the lane before
    };

    alignas(32) std::array<std::uint32_t, warp_size> offsets;
    std::byte* host;
    Pattern pattern;
};

// The values that the low word of a base may have, given that its high word is that of the first active lane.
struct BaseBounds {
    std::uint32_t first = 0;  // the first active lane's
    std::uint32_t lowest = 0;
    std::uint32_t span = 0;
    std::uint32_t lane_stride = 0;
    std::byte* host = nullptr;  // for `lowest`
};

[[gnu::always_inline]] inline bool find_bounds(Warp& warp, Slot base, const Access& access, unsigned first_lane,
                                               BaseBounds& bounds) {
    const std::uint64_t address = address_in_lane(warp, base, access.mode, first_lane);
    const Window window = warp.block().window_at(warp, access, address);
    const std::uint64_t offset = address - window.start;
    if (!fits_within(offset, access.size, window.size) || (address & (access.alignment - 1)) != 0) {
        return false;
    }
    bounds.first = warp.row(base)[first_lane];
    const std::uint64_t below = std::min<std::uint64_t>(offset, bounds.first);
    const std::uint64_t above = std::min<std::uint64_t>(window.size - access.size - offset, ~bounds.first);
    bounds.lowest = static_cast<std::uint32_t>(bounds.first - below);
    bounds.span = static_cast<std::uint32_t>(below + above);
    bounds.lane_stride = window.lane_stride;
    bounds.host = window.host + (offset - below);
    return true;
}

// False if the access must take the slow path.
inline bool find_offsets(Warp& warp, Slot base, const Access& access, LaneMask lanes, LaneOffsets& found) {
    const unsigned first_lane = *Lanes(lanes);
    BaseBounds bounds;
    if (!find_bounds(warp, base, access, first_lane, bounds)) {
        return false;
    }
    const std::uint32_t* const low = warp.row(base);
    const std::uint32_t* const high = warp.row(access.mode.wide ? high_half(base) : warp.block().code().zero);
    const std::uint32_t first_high = high[first_lane];
    const std::uint32_t misalignment = access.alignment - 1;
    std::uint32_t wrong = 0;
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        const std::uint32_t is_active = lane_word(lanes, lane);
        const std::uint32_t distance = (low[lane] - bounds.first) & is_active;
        const std::uint32_t offset = bounds.first - bounds.lowest + distance;
        wrong |= ((high[lane] ^ first_high) & is_active) | (distance & misalignment) | (offset > bounds.span ? 1 : 0);
        found.offsets[lane] = offset + lane * bounds.lane_stride;
    }
    found.host = bounds.host;
    found.pattern = LaneOffsets::Pattern::scattered;
    return wrong == 0;
}

#ifdef D4R_AVX2
D4R_AVX2 inline __m256i load_eighth(const std::uint32_t* row, unsigned part) {
    return _mm256_load_si256(reinterpret_cast<const __m256i*>(row) + part);
}

D4R_AVX2 inline void store_eighth(std::uint32_t* row, unsigned part, __m256i words) {
    _mm256_store_si256(reinterpret_cast<__m256i*>(row) + part, words);
}

D4R_AVX2 inline __m256i spread(std::uint32_t word) {
    return _mm256_set1_epi32(static_cast<int>(word));
}

// The same, and it tells the patterns apart. Offsets are filled in for all of them.
D4R_AVX2 inline bool find_offsets_avx2(Warp& warp, Slot base, const Access& access, LaneMask lanes,
                                       LaneOffsets& found) {
    const unsigned first_lane = *Lanes(lanes);
    BaseBounds bounds;
    if (!find_bounds(warp, base, access, first_lane, bounds)) {
        return false;
    }
    const std::uint32_t* const low = warp.row(base);
    const std::uint32_t* const high = warp.row(access.mode.wide ? high_half(base) : warp.block().code().zero);
    const __m256i first_low = spread(bounds.first);
    const __m256i first_high = spread(high[first_lane]);
    const __m256i first_offset = spread(bounds.first - bounds.lowest);
    const __m256i lane_numbers = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    __m256i in_a_row = _mm256_mullo_epi32(lane_numbers, spread(access.size));
    __m256i distances = _mm256_setzero_si256();
    __m256i gaps = distances;
    __m256i wrong = distances;
    __m256i furthest = spread(bounds.span);
#pragma GCC unroll 4
    for (unsigned part = 0; part < 4; ++part) {
        __m256i distance = _mm256_sub_epi32(load_eighth(low, part), first_low);
        __m256i other_high = load_eighth(high, part) ^ first_high;
        if (lanes != all_lanes) {
            const __m256i bits = load_eighth(lane_bits.data(), part);
            const __m256i is_active = _mm256_cmpeq_epi32(spread(lanes) & bits, bits);
            distance &= is_active;
            other_high &= is_active;
        }
        const __m256i offset = _mm256_add_epi32(distance, first_offset);
        store_eighth(found.offsets.data(), part, offset);
        furthest = _mm256_max_epu32(furthest, offset);
        wrong |= other_high;
        distances |= distance;
        gaps |= distance ^ in_a_row;
        in_a_row = _mm256_add_epi32(in_a_row, spread(8 * access.size));
    }
    wrong |= (distances & spread(access.alignment - 1)) | (furthest ^ spread(bounds.span));
    if (_mm256_testz_si256(wrong, wrong) == 0) {
        return false;
    }
    found.host = bounds.host;
    found.pattern = LaneOffsets::Pattern::scattered;
    if (bounds.lane_stride != 0) {
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            found.offsets[lane] += lane * bounds.lane_stride;
        }
    } else if (_mm256_testz_si256(distances, distances) != 0) {
        found.pattern = LaneOffsets::Pattern::uniform;
    } else if (_mm256_testz_si256(gaps, gaps) != 0 && lanes == all_lanes) {
        found.pattern = LaneOffsets::Pattern::contiguous;
    }
    return true;
}
#endif

}  // namespace d4r::cpu
