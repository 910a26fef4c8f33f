// Packs the same byte plane of a few neighbouring chunks in a hurry, in the way that suited the first of them.
#pragma once

#include <optional>

#include "formats/archive/huffman_table.h"

struct ZSTD_CCtx_s;

namespace d4r::archive {

class PlaneRun {
public:
    static constexpr std::size_t room_for(std::size_t plane_bytes) { return HuffmanTable::room_for(plane_bytes) + 16; }

    // Writes one zstd frame, and gives its size. The plane has 4 to 64 KiB, and the output room_for() them.
    std::size_t pack(ZSTD_CCtx_s* context, ByteView plane, MutableByteView output);

private:
    enum class Way { unknown, raw, table, library };

    std::size_t learn(ZSTD_CCtx_s* context, ByteView plane, MutableByteView output);

    Way way_ = Way::unknown;
    std::optional<HuffmanTable> table_;
    std::size_t expected_bytes_ = 0;  // of a frame
    std::size_t variety_ = 0;
};

}  // namespace d4r::archive
