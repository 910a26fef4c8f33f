// Compiled with -mavx2, so it must use no inline function that another file has too.
#include "formats/xxh3_avx2.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace d4r::xxh3_avx2 {

Digest hash128(const void* bytes, std::size_t size) {
    const XXH128_hash_t digest = XXH3_128bits(bytes, size);
    return {digest.low64, digest.high64};
}

std::uint64_t hash64(const void* bytes, std::size_t size, std::uint64_t seed) {
    return XXH3_64bits_withSeed(bytes, size, seed);
}

}  // namespace d4r::xxh3_avx2
