// The lean digest on the processor.
#include "formats/lean.h"

#include <array>

namespace d4r {
namespace {

std::uint64_t folded_product(std::uint64_t left, std::uint64_t right) {
    __extension__ using Wide = unsigned __int128;
    const Wide product = static_cast<Wide>(left) * right;
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

}  // namespace

ChunkId lean_digest_of(ByteView chunk, std::uint64_t seed) {
    using lean_hash::block_bytes;
    using lean_hash::multipliers;
    ChunkId sum;
    std::uint64_t key = seed;
    // A Feistel network is a permutation, so a change within one block always changes the sum.
    const auto add_block = [&](const std::byte* block) {
        std::uint64_t low = 0;
        std::uint64_t high = 0;
        std::memcpy(&low, block, sizeof low);
        std::memcpy(&high, block + sizeof low, sizeof high);
        high ^= folded_product(low ^ key, multipliers[0]);
        low ^= folded_product(high ^ key, multipliers[1]);
        high ^= folded_product(low ^ key, multipliers[2]);
        low ^= folded_product(high ^ key, multipliers[3]);
        sum.low += low;
        sum.high += high;
        key += lean_hash::key_step;
    };
    const std::size_t whole = chunk.size() / block_bytes * block_bytes;
    for (std::size_t offset = 0; offset < whole; offset += block_bytes) {
        add_block(chunk.data() + offset);
    }
    if (whole != chunk.size()) {
        std::array<std::byte, block_bytes> padded{};
        std::memcpy(padded.data(), chunk.data() + whole, chunk.size() - whole);
        add_block(padded.data());
    }
    return lean_hash::finish(sum.low, sum.high, chunk.size());
}

}  // namespace d4r
