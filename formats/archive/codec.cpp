// Packs chunks with zstd at a fast level, and unpacks them with every size and digest checked.
#include "formats/archive/codec.h"

#include <zstd.h>

#include "formats/archive/container.h"

namespace d4r::archive {
namespace {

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
    ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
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

// A frame for each plane of a whole chunk.
std::size_t compress_planes_in_a_hurry(ZSTD_CCtx* context, ByteView input, RunOfChunks& run, MutableByteView output) {
    const std::size_t plane_bytes = input.size() / run.planes.size();
    std::size_t written = 0;
    for (std::size_t index = 0; index < run.planes.size(); ++index) {
        written +=
            run.planes[index].pack(context, input.subspan(index * plane_bytes, plane_bytes), output.subspan(written));
    }
    return written;
}

}  // namespace

ChunkCodec::~ChunkCodec() {
    ZSTD_freeCCtx(compressor_);
    ZSTD_freeDCtx(decompressor_);
}

ByteView ChunkCodec::pack(ChunkId id, ByteView chunk, std::uint32_t element_bytes, RunOfChunks* run) {
    if (compressor_ == nullptr) {
        compressor_ = allocated(ZSTD_createCCtx());
    }
    const bool is_hurried = run != nullptr && chunk.size() == chunk_bytes;
    const bool is_first = !is_hurried || !run->filter;
    const Filter filter = is_first ? choose_filter(chunk, element_bytes) : *run->filter;
    ByteView input = chunk;
    if (!filter.is_identity()) {
        const MutableByteView filtered = slice(MutableByteView(filtered_), 0, chunk.size());
        apply_filter(filter, chunk, filtered);
        input = filtered;
    }
    payload_.resize(sizeof(ChunkHeader) + 2 * chunk_bytes);  // room for any number of frames
    const MutableByteView data = MutableByteView(payload_).subspan(sizeof(ChunkHeader));
    std::size_t data_bytes = 0;
    if (is_hurried) {
        run->filter = filter;
        run->planes.resize(filter.planes);
        data_bytes = compress_planes_in_a_hurry(compressor_, input, *run, data);
    } else {
        data_bytes = compress_planes(compressor_, input, filter.planes, data);
    }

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
