// One Huffman table for many zstd frames (RFC 8878). The library decodes them, but can only write a frame after it has
// counted the bytes, searched for matches and built a table, which together take several times as long as the coding.
#pragma once

#include <array>

#include "formats/bytes.h"

namespace d4r::archive {

using ByteCounts = std::array<std::uint32_t, 256>;

ByteCounts count_bytes(ByteView bytes);

class HuffmanTable {
public:
    static constexpr unsigned longest_code = 11;

    // Every byte gets a code, counted or not.
    explicit HuffmanTable(const ByteCounts& counts);

    // False where all codes are equally long, which the format cannot describe and which would gain nothing.
    bool is_usable() const { return !description_.empty(); }
    // The size of a literals section that holds bytes with these counts, give or take a few.
    std::size_t section_bytes(const ByteCounts& counts) const;
    // Writes the literals section of a block, and gives its size. The input has 16 bytes to 64 KiB, and the output
    // room_for() them.
    std::size_t write_section(ByteView input, MutableByteView output) const;
    static constexpr std::size_t room_for(std::size_t input_bytes) { return input_bytes * longest_code / 8 + 160; }

private:
    std::array<std::uint8_t, 256> lengths_{};
    std::array<std::uint64_t, 256> codes_{};
    Bytes description_;
};

}  // namespace d4r::archive
