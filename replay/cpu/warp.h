// What a handler sees of the warp that it runs for: registers, lanes, images and faults.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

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

    // The lanes for which the operation takes effect; never none. A handler may write all 32 lanes of its outputs,
    // since the executor puts back those of the other lanes. Their inputs are arbitrary bits: they must neither
    // crash the handler, nor touch memory, nor raise a fault.
    LaneMask active() const { return active_; }

    // Null if nothing is bound to the handle.
    const BoundImage* image(std::uint64_t handle) const;

    // Ends the launch with a KernelFault. The kernel, the PTX line, the block and the thread are added to `what`.
    [[noreturn]] void fault(const Operation& operation, unsigned lane, KernelFault::Kind kind,
                            std::string_view what) const;

    Block& block() const { return *block_; }
    // Counts the block's warps from 0.
    unsigned index() const { return index_; }

private:
    friend class Block;

    LaneMask active_ = all_lanes;
    unsigned index_ = 0;
    Block* block_ = nullptr;
};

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
