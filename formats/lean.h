// Lean archives: the digest that stands for a chunk which a launch produced and the archive does not store.
//
// In a launch that has `lean`, a chunk id that the archive lacks is such a digest. In `after`, running the launch gives
// the bytes. In `before`, they are those of a chunk with the same digest in the `after` of an earlier launch with the
// same `full_state`: usually the same chunk of the same resource, but a copy may have moved it.
#pragma once

#include "formats/chunks.h"

namespace d4r {

// capture/recorder/scan_kernel.cpp computes the same on the GPU, and docs/archive-format.md specifies it.
namespace lean_hash {
constexpr std::uint64_t block_bytes = 16;
constexpr std::uint64_t key_step = 0x9e3779b97f4a7c15;
constexpr std::uint64_t multipliers[] = {0xbf58476d1ce4e5b9, 0x94d049bb133111eb, 0xff51afd7ed558ccd,
                                         0xc4ceb9fe1a85ec53};

// From the sums over all blocks.
constexpr ChunkId finish(std::uint64_t low, std::uint64_t high, std::uint64_t size) {
    return {low + size, high == 0 ? 1 : high};
}
}  // namespace lean_hash

// A 128-bit sum over 16-byte blocks, each permuted under a key that depends on the seed and on its position. A GPU
// computes it as fast as it reads memory. It is never a constant id.
ChunkId lean_digest_of(ByteView chunk, std::uint64_t seed);

}  // namespace d4r
