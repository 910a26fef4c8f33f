// Checks the claimed size before anything is allocated for it.
#include "formats/module/expansion.h"

#include <lz4.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>

namespace d4r {
namespace {

void check_expanded_size(ByteView stored, std::uint64_t claimed_size) {
    constexpr std::uint64_t largest_part = std::uint64_t{1} << 30;
    if (const std::uint64_t size = std::max<std::uint64_t>(claimed_size, stored.size()); size > largest_part) {
        fail("expands to {}; the limit is {}", byte_count_text(size), byte_count_text(largest_part));
    }
}

}  // namespace

Bytes expand_zstd(ByteView stored, std::uint64_t claimed_size) {
    check_expanded_size(stored, claimed_size);
    // zstd would take the padding for a second frame.
    const std::size_t frame_bytes = ZSTD_findFrameCompressedSize(stored.data(), stored.size());
    std::size_t result = frame_bytes;
    // Code shrinks to a tenth or so, so the first try nearly always has room.
    for (std::uint64_t room = 32 * stored.size(); ZSTD_isError(frame_bytes) == 0; room *= 4) {
        Bytes expanded(std::min(room, claimed_size));
        result = ZSTD_decompress(expanded.data(), expanded.size(), stored.data(), frame_bytes);
        if (ZSTD_isError(result) == 0) {
            expanded.resize(result);
            return expanded;
        }
        if (room >= claimed_size || ZSTD_getErrorCode(result) != ZSTD_error_dstSize_tooSmall) {
            break;
        }
    }
    fail("is damaged: {}", ZSTD_getErrorName(result));
}

Bytes expand_lz4(ByteView stored, std::uint64_t claimed_size) {
    check_expanded_size(stored, claimed_size);
    constexpr std::uint64_t highest_ratio = 255;  // that the format can reach
    const int wanted = static_cast<int>(claimed_size);
    if (claimed_size <= highest_ratio * stored.size()) {
        Bytes expanded(claimed_size);
        // The partial form stops at the expected size, and so tolerates padding after the block.
        if (LZ4_decompress_safe_partial(characters_of(stored).data(), reinterpret_cast<char*>(expanded.data()),
                                        static_cast<int>(stored.size()), wanted, wanted) == wanted) {
            return expanded;
        }
    }
    fail("is damaged: it does not expand to its {} bytes", wanted);
}

}  // namespace d4r
