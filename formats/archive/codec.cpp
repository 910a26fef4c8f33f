// Packs chunks with zstd at a fast level, and unpacks them with every size and digest checked.
#include "formats/archive/codec.h"

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include "formats/archive/container.h"

namespace d4r::archive {
namespace {

// Planes of numbers owe nearly all of their gain to the Huffman stage, so a search for matches that skips most
// positions loses 3% and saves a third of the time. zstd leaves that stage out at such levels unless it is asked for.
void set_pace(ZSTD_CCtx* context, bool is_hurried) {
    constexpr int hurried_level = -31;
    constexpr int hurried_hash_bits = 10;
    ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, is_hurried ? hurried_level : 1);
    if (is_hurried) {
        ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, hurried_hash_bits);
        ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
    }
}

template <typename Context>
Context* allocated(Context* context) {
    if (context == nullptr) {
        throw std::bad_alloc();
    }
    return context;
}

// One frame with a block for each plane, since a block has one Huffman table and the planes differ widely. Returns 0
// if the output is too small.
std::size_t compress_planes(ZSTD_CCtx* context, ByteView input, std::size_t planes, MutableByteView output) {
    ZSTD_CCtx_setPledgedSrcSize(context, input.size());
    ZSTD_outBuffer compressed{output.data(), output.size(), 0};
    ZSTD_inBuffer source{input.data(), 0, 0};
    for (std::size_t plane = 1; plane <= planes; ++plane) {
        const bool last = plane == planes;
        source.size = last ? input.size() : plane * (input.size() / planes);
        if (ZSTD_compressStream2(context, &compressed, &source, last ? ZSTD_e_end : ZSTD_e_flush) != 0) {
            return 0;
        }
    }
    return compressed.pos;
}

}  // namespace

ChunkCodec::~ChunkCodec() {
    ZSTD_freeCCtx(compressor_);
    ZSTD_freeDCtx(decompressor_);
}

ByteView ChunkCodec::pack(ChunkId id, ByteView chunk, std::uint32_t element_bytes, std::optional<Filter>* shared) {
    if (compressor_ == nullptr) {
        compressor_ = allocated(ZSTD_createCCtx());
    }
    set_pace(compressor_, shared != nullptr);
    const Filter filter = shared != nullptr && *shared ? **shared : choose_filter(chunk, element_bytes);
    if (shared != nullptr && chunk.size() == chunk_bytes) {
        *shared = filter;
    }
    ByteView input = chunk;
    if (!filter.is_identity()) {
        const MutableByteView filtered = slice(MutableByteView(filtered_), 0, chunk.size());
        apply_filter(filter, chunk, filtered);
        input = filtered;
    }
    payload_.resize(sizeof(ChunkHeader) + ZSTD_COMPRESSBOUND(chunk_bytes));
    const MutableByteView data = MutableByteView(payload_).subspan(sizeof(ChunkHeader));
    std::size_t data_bytes = compress_planes(compressor_, input, filter.planes, data);

    ChunkHeader header{id, static_cast<std::uint32_t>(chunk.size())};
    if (data_bytes != 0 && data_bytes < chunk.size()) {
        header.codec = ChunkHeader::Codec::zstd;
        header.planes = filter.planes;
        header.delta = filter.delta ? 1 : 0;
    } else {
        std::copy(chunk.begin(), chunk.end(), data.begin());
        data_bytes = chunk.size();
    }
    write_at(payload_, 0, header);
    return ByteView(payload_).first(sizeof header + data_bytes);
}

void ChunkCodec::unpack(ByteView payload, ChunkId id, MutableByteView chunk) {
    const auto header = read_at<ChunkHeader>(payload, 0);
    if (header.codec > ChunkHeader::Codec::zstd || !is_plane_count(header.planes) || header.delta > 1) {
        throw NewerFormat(text("chunk encoding {}/{}/{}", raw(header.codec), header.planes, header.delta));
    }
    if (header.size != chunk.size() || chunk.empty() || chunk.size() > chunk_bytes) {
        fail("a chunk has {} bytes in place of {}", header.size, chunk.size());
    }
    const ByteView data = payload.subspan(sizeof header);
    const Filter filter{header.planes, header.delta != 0};
    const MutableByteView filtered = filter.is_identity() ? chunk : MutableByteView(filtered_).first(chunk.size());
    std::size_t expanded = data.size();
    if (header.codec == ChunkHeader::Codec::zstd) {
        if (decompressor_ == nullptr) {
            decompressor_ = allocated(ZSTD_createDCtx());
        }
        expanded = ZSTD_decompressDCtx(decompressor_, filtered.data(), filtered.size(), data.data(), data.size());
    } else if (expanded == filtered.size()) {
        std::copy(data.begin(), data.end(), filtered.begin());
    }
    if (expanded != chunk.size()) {
        fail("a chunk does not expand to its {} bytes", chunk.size());
    }
    if (!filter.is_identity()) {
        undo_filter(filter, filtered, chunk);
    }
    if (digest_of(chunk) != id) {
        fail("a chunk does not match its digest");
    }
}

CodecPool::Loan::Loan(CodecPool& pool) : pool_(pool) {
    const std::lock_guard lock(pool_.mutex_);
    if (pool_.idle_.empty()) {
        // Room for every codec to come back without an allocation, which the destructor could not report.
        pool_.idle_.reserve(pool_.idle_.capacity() + 1);
        codec_ = std::make_unique<ChunkCodec>();
    } else {
        codec_ = std::move(pool_.idle_.back());
        pool_.idle_.pop_back();
    }
}

CodecPool::Loan::~Loan() {
    const std::lock_guard lock(pool_.mutex_);
    pool_.idle_.push_back(std::move(codec_));
}

}  // namespace d4r::archive
