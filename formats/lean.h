// Lean archives: the digest that stands for a chunk which a launch produced and the archive does not store.
//
// In a launch that has `lean`, a chunk id that the archive lacks is such a digest. In `after`, running the launch gives
// the bytes. In `before`, they are those of a chunk with the same digest in the `after` of an earlier launch with the
// same `full_state`: usually the same chunk of the same resource, but a copy may have moved it.
#pragma once

#include "formats/chunks.h"
#include "formats/lean_hash.h"

namespace d4r {

// A 128-bit sum over 16-byte blocks, each permuted under a key that depends on the seed and on its position. A GPU
// computes it as fast as it reads memory. It is never a constant id.
ChunkId lean_digest_of(ByteView chunk, std::uint64_t seed);

}  // namespace d4r
