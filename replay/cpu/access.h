// How a handler reaches memory: device addresses become host pointers, and only through a bounds check.
#pragma once

#include <array>
#include <cstddef>

#include "ptx/vocabulary.h"
#include "replay/cpu/warp.h"

namespace d4r::cpu {

// The part of `[base + offset]` that is known when the kernel is decoded.
struct AddressMode {
    std::int64_t offset = 0;
    ptx::Space space = ptx::Space::generic;
    bool wide = true;  // whether the base has 64 bits; if not, the sum wraps at 32
};

enum class Intent : std::uint8_t { read, write, atomic };

struct Access {
    AddressMode mode;
    std::uint32_t size = 4;
    std::uint32_t alignment = 4;  // a power of two
    Intent intent = Intent::read;
    bool strong = false;  // atomic, volatile, or with an ordering: threads may communicate through it
};

using LanePointers = std::array<std::byte*, warp_size>;

inline std::uint64_t address_in_lane(Warp& warp, Slot base, const AddressMode& mode, unsigned lane) {
    return mode.wide ? warp.pair(base, lane) + mode.offset
                     : static_cast<std::uint32_t>(warp.row(base)[lane] + mode.offset);
}

// Sets pointers[lane] to `access.size` valid bytes for each of `lanes`, and leaves the others unspecified. A wild or
// misaligned address throws KernelFault; under --check it is a finding, and the pointer is to scratch zeros. The host
// pointer need not be aligned, so use memcpy.
void locate(Warp& warp, const Operation& operation, Slot base, const Access& access, LaneMask lanes,
            LanePointers& pointers);

// The same for one address that the handler has computed, on behalf of one lane. Ignores `access.mode.offset`.
std::byte* locate_one(Warp& warp, const Operation& operation, unsigned lane, std::uint64_t address,
                      const Access& access);

}  // namespace d4r::cpu
