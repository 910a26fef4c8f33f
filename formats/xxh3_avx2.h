// XXH3 for processors with AVX2, where it is twice as fast.
#pragma once

#include <cstddef>
#include <cstdint>

namespace d4r::xxh3_avx2 {

struct Digest {
    std::uint64_t low;
    std::uint64_t high;
};

Digest hash128(const void* bytes, std::size_t size);
std::uint64_t hash64(const void* bytes, std::size_t size, std::uint64_t seed);

}  // namespace d4r::xxh3_avx2
