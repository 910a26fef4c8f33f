// Chooses between a raw frame, a frame under the run's Huffman table, and the library's search for matches.
#include "formats/archive/plane_run.h"

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include <bitset>

#include "formats/error.h"

namespace d4r::archive {
namespace {

constexpr std::size_t frame_header_bytes = 12;

enum class BlockKind : std::uint32_t { raw = 0, repeated = 1, compressed = 2 };

// For a frame of one block, whose content is in place. Gives the frame's size.
std::size_t finish_frame(BlockKind kind, std::size_t plain_bytes, std::size_t block_bytes, MutableByteView frame) {
    constexpr std::uint8_t single_segment_with_u32_size = 0xa0;
    constexpr std::uint32_t last_block = 1;
    write_at(frame, 0, std::uint32_t{ZSTD_MAGICNUMBER});
    write_at(frame, 4, single_segment_with_u32_size);
    write_at(frame, 5, static_cast<std::uint32_t>(plain_bytes));
    const std::size_t stated_bytes = kind == BlockKind::repeated ? plain_bytes : block_bytes;
    const auto block_header =
        static_cast<std::uint32_t>(stated_bytes << 3 | static_cast<std::uint32_t>(kind) << 1 | last_block);
    std::memcpy(frame.data() + 9, &block_header, 3);
    return frame_header_bytes + block_bytes;
}

// The library makes one only after it has tried to compress.
std::size_t write_raw_frame(ByteView plane, MutableByteView output) {
    std::copy(plane.begin(), plane.end(), slice(output, frame_header_bytes, plane.size()).begin());
    return finish_frame(BlockKind::raw, plane.size(), plane.size(), output);
}

std::size_t write_coded_frame(const HuffmanTable& table, ByteView plane, MutableByteView output) {
    const std::size_t literals = table.write_section(plane, output.subspan(frame_header_bytes));
    if (literals + 1 >= plane.size()) {
        return write_raw_frame(plane, output);
    }
    constexpr std::uint8_t no_sequences = 0;
    write_at(output, frame_header_bytes + literals, no_sequences);
    return finish_frame(BlockKind::compressed, plane.size(), literals + 1, output);
}

// Planes of numbers owe nearly all of their gain to the Huffman stage, so a search for matches that skips most
// positions loses 3% and saves a third of the time. zstd leaves that stage out at such levels unless it is asked for.
std::size_t write_library_frame(ZSTD_CCtx* context, ByteView plane, MutableByteView output) {
    constexpr int hurried_level = -31;
    constexpr int hurried_hash_bits = 10;
    ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, hurried_level);
    ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, hurried_hash_bits);
    ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
    const std::size_t size = ZSTD_compress2(context, output.data(), output.size(), plane.data(), plane.size());
    return ZSTD_isError(size) != 0 ? write_raw_frame(plane, output) : size;
}

// The different values in a sample: a cheap sign that the data has changed its kind.
std::size_t variety_of(ByteView plane) {
    constexpr std::size_t samples = 128;
    std::bitset<256> seen;
    for (std::size_t sample = 0; sample < samples; ++sample) {
        seen.set(std::to_integer<std::size_t>(plane[sample * (plane.size() / samples - 1)]));
    }
    return seen.count();
}

}  // namespace

std::size_t PlaneRun::pack(ZSTD_CCtx* context, ByteView plane, MutableByteView output) {
    if (std::memcmp(plane.data(), plane.data() + 1, plane.size() - 1) == 0) {
        write_at(output, frame_header_bytes, plane.front());
        return finish_frame(BlockKind::repeated, plane.size(), 1, output);
    }
    if (way_ == Way::unknown || (way_ != Way::library && variety_of(plane) < variety_ * 2 / 3)) {
        return learn(context, plane, output);
    }
    if (way_ == Way::raw) {
        return write_raw_frame(plane, output);
    }
    const std::size_t size =
        way_ == Way::table ? write_coded_frame(*table_, plane, output) : write_library_frame(context, plane, output);
    const std::size_t tolerance = plane.size() / 8;
    if (size > expected_bytes_ + tolerance || size + tolerance < expected_bytes_) {
        way_ = Way::unknown;
    }
    return size;
}

std::size_t PlaneRun::learn(ZSTD_CCtx* context, ByteView plane, MutableByteView output) {
    const std::size_t size = write_library_frame(context, plane, output);
    way_ = Way::library;
    expected_bytes_ = size;
    variety_ = variety_of(plane);
    // Coding a plane costs more time than writing the tenth of it that is saved, as in the low bytes of floats.
    if (size > plane.size() * 9 / 10) {
        way_ = Way::raw;
    } else if (size > plane.size() / 12) {  // No table gets below one bit a byte.
        const ByteCounts counts = count_bytes(plane);
        const std::size_t coded = table_.emplace(counts).section_bytes(counts);
        if (table_->is_usable() && coded < size + plane.size() / 10) {
            way_ = Way::table;
            expected_bytes_ = coded;
        }
    }
    return size;
}

}  // namespace d4r::archive
