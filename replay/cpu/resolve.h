// The slow and complete translation of one thread's address, behind the fast paths of access.h.
#pragma once

#include <string>

#include "replay/cpu/access.h"

namespace d4r::cpu {

struct Resolved {
    std::byte* host = nullptr;              // null unless the whole access lies in memory that the thread may use
    ptx::Space space = ptx::Space::global;  // never generic
    std::uint64_t address = 0;              // within that space
};

// Checks bounds only: not alignment, and nothing for --check.
Resolved resolve(Warp& warp, unsigned lane, const Access& access, std::uint64_t address);

// What was wrong with an access for which resolve() found no memory.
std::string describe_wild_access(Warp& warp, unsigned lane, const Access& access, std::uint64_t address);

}  // namespace d4r::cpu
