// Names chunks and checks records, with xxHash.
#include "formats/chunks.h"

#include "formats/xxh3_avx2.h"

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
    const auto id_of = [](auto digest) {
        const auto [low, high] = digest;
        return ChunkId{low, high == 0 ? 1 : high};
    };
    return __builtin_cpu_supports("avx2") ? id_of(xxh3_avx2::hash128(bytes.data(), bytes.size()))
                                          : id_of(XXH3_128bits(bytes.data(), bytes.size()));
}

std::uint64_t checksum_of(ByteView bytes, std::uint64_t seed) {
    return __builtin_cpu_supports("avx2") ? xxh3_avx2::hash64(bytes.data(), bytes.size(), seed)
                                          : XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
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
