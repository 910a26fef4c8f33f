// The numbers of the lean digest, which docs/archive-format.md specifies. Capture's kernels compute it too.
#pragma once

#include "formats/ids.h"

namespace d4r::lean_hash {

constexpr std::uint64_t block_bytes = 16;
constexpr std::uint64_t key_step = 0x9e3779b97f4a7c15;
constexpr std::uint64_t multipliers[] = {0xbf58476d1ce4e5b9, 0x94d049bb133111eb, 0xff51afd7ed558ccd,
                                         0xc4ceb9fe1a85ec53};

// From the sums over all blocks.
constexpr ChunkId finish(std::uint64_t low, std::uint64_t high, std::uint64_t size) {
    return {low + size, high == 0 ? 1 : high};
}

}  // namespace d4r::lean_hash
