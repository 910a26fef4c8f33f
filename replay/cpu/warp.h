// What a handler sees of the warp that it runs for: registers, lanes, images and faults.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "replay/cpu/fault.h"
#include "replay/cpu/operation.h"

namespace d4r::cpu {

class Block;
struct BoundImage;

// The register file follows this object in memory, so a slot is an offset from it.
class alignas(64) Warp {
public:
    // 32 words, aligned to 64 bytes.
    std::uint32_t* row(Slot slot) {
        return static_cast<std::uint32_t*>(
            __builtin_assume_aligned(reinterpret_cast<std::byte*>(this) + static_cast<std::uint32_t>(slot), 64));
    }

    // One lane of a 64-bit value.
    std::uint64_t pair(Slot slot, unsigned lane) {
        return std::uint64_t{row(high_half(slot))[lane]} << 32 | row(slot)[lane];
    }
    void set_pair(Slot slot, unsigned lane, std::uint64_t value) {
        row(slot)[lane] = static_cast<std::uint32_t>(value);
        row(high_half(slot))[lane] = static_cast<std::uint32_t>(value >> 32);
    }

    // The lanes in which a predicate holds.
    LaneMask lanes_where(Slot predicate);

    // The lanes for which the operation takes effect; never none. A handler may write all 32 lanes of its outputs,
    // since the executor puts back those of the other lanes. Their inputs are arbitrary bits: they must neither
    // crash the handler, nor touch memory, nor raise a fault.
    LaneMask active() const { return active_; }

    // Null if nothing is bound to the handle.
    const BoundImage* image(std::uint64_t handle) const;

    // Ends the launch with a KernelFault. The PTX line, the block and the thread are put before `what`.
    [[noreturn]] void fault(const Operation& operation, unsigned lane, KernelFault::Kind kind,
                            std::string_view what) const;

    Block& block() const { return *block_; }
    // Counts the block's warps from 0.
    unsigned index() const { return index_; }

private:
    friend class Block;
    friend class Scheduler;

    LaneMask active_ = all_lanes;
    unsigned index_ = 0;
    Block* block_ = nullptr;
};

inline LaneMask Warp::lanes_where(Slot predicate) {
    const std::uint32_t* const words = row(predicate);
#ifdef __SSE2__
    const auto* const parts = reinterpret_cast<const __m128i*>(words);
    const __m128i low = _mm_packs_epi16(_mm_packs_epi32(parts[0], parts[1]), _mm_packs_epi32(parts[2], parts[3]));
    const __m128i high = _mm_packs_epi16(_mm_packs_epi32(parts[4], parts[5]), _mm_packs_epi32(parts[6], parts[7]));
    return static_cast<LaneMask>(_mm_movemask_epi8(high)) << 16 | _mm_movemask_epi8(low);
#else
    LaneMask lanes = 0;
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        lanes |= words[lane] >> 31 << lane;
    }
    return lanes;
#endif
}

// for (const unsigned lane : Lanes(warp.active())) visits the lanes of a mask in rising order.
class Lanes {
public:
    explicit constexpr Lanes(LaneMask mask) : mask_(mask) {}

    constexpr Lanes begin() const { return *this; }
    static constexpr Lanes end() { return Lanes(0); }
    constexpr unsigned operator*() const { return std::countr_zero(mask_); }
    constexpr void operator++() { mask_ &= mask_ - 1; }
    constexpr bool operator!=(Lanes other) const { return mask_ != other.mask_; }

private:
    LaneMask mask_;
};

}  // namespace d4r::cpu
