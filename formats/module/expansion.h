// Expands the compressed parts of fatbins and offload bundles, whose headers may claim any size.
#pragma once

#include "formats/bytes.h"

namespace d4r {

// Both allow padding after the data, and take memory only for what is really there. They throw Error with a phrase that
// follows the part's name: "is damaged: ...".

// One frame, of at most `claimed_size` bytes.
Bytes expand_zstd(ByteView stored, std::uint64_t claimed_size);
// One block, of exactly that many.
Bytes expand_lz4(ByteView stored, std::uint64_t claimed_size);

}  // namespace d4r
