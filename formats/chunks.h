// Chunks: the 64 KiB pieces in which resources are named, stored, moved and compared.
#pragma once

#include <algorithm>

#include "formats/bytes.h"
#include "formats/ids.h"

namespace d4r {

constexpr std::uint64_t chunk_bytes = std::uint64_t{64} << 10;

constexpr std::uint64_t chunk_count(std::uint64_t size) {
    return size / chunk_bytes + (size % chunk_bytes == 0 ? 0 : 1);
}

// Only the last chunk of a resource can be short.
constexpr std::uint64_t chunk_size(std::uint64_t size, std::uint64_t index) {
    return std::min(chunk_bytes, size - index * chunk_bytes);
}

template <typename Byte>
std::span<Byte> chunk_of(std::span<Byte> bytes, std::uint64_t index) {
    return slice(bytes, index * chunk_bytes, chunk_size(bytes.size(), index));
}

// A constant id stands for any number of bytes that repeat the eight in `low`, so nothing is stored for it.
constexpr bool is_constant(ChunkId id) {
    return id.high == 0;
}

constexpr ChunkId zero_chunk_id{};

// The constant id of the bytes if they have one, else digest_of(bytes).
ChunkId chunk_id_of(ByteView bytes);
// XXH3-128, kept clear of the constant ids.
ChunkId digest_of(ByteView bytes);
// XXH3-64.
std::uint64_t checksum_of(ByteView bytes, std::uint64_t seed);

void fill_constant(ChunkId id, MutableByteView bytes);

struct ChunkIdHash {
    std::size_t operator()(ChunkId id) const noexcept { return id.low ^ id.high; }
};

}  // namespace d4r
