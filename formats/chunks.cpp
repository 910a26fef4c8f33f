// Names chunks. This is the one file that compiles xxHash.
#include "formats/chunks.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace d4r {

ChunkId chunk_id_of(ByteView bytes) {
    ChunkId constant;
    const std::size_t period = std::min(bytes.size(), sizeof constant.low);
    if (period == 0) {
        return constant;
    }
    if (std::memcmp(bytes.data(), bytes.data() + period, bytes.size() - period) != 0) {
        return digest_of(bytes);
    }
    std::memcpy(&constant.low, bytes.data(), period);
    return constant;
}

ChunkId digest_of(ByteView bytes) {
    const XXH128_hash_t digest = XXH3_128bits(bytes.data(), bytes.size());
    return {digest.low64, digest.high64 == 0 ? 1 : digest.high64};
}

std::uint64_t checksum_of(ByteView bytes, std::uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

void fill_constant(ChunkId id, MutableByteView bytes) {
    if (bytes.empty()) {
        return;
    }
    std::size_t filled = std::min(bytes.size(), sizeof id.low);
    std::memcpy(bytes.data(), &id.low, filled);
    while (filled < bytes.size()) {
        const std::size_t step = std::min(filled, bytes.size() - filled);
        std::memcpy(bytes.data() + filled, bytes.data(), step);
        filled += step;
    }
}

}  // namespace d4r
