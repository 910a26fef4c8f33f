// The payload of a chunk record: a chunk's id, and its bytes filtered and compressed.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "formats/archive/filter.h"
#include "formats/archive/plane_run.h"
#include "formats/chunks.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace d4r::archive {

struct ChunkHeader {
    enum class Codec : std::uint8_t { none = 0, zstd = 1 };

    ChunkId id;
    std::uint32_t size = 0;  // 1 to chunk_bytes
    Codec codec = Codec::none;
    std::uint8_t planes = 1;
    std::uint8_t delta = 0;
    std::uint8_t reserved = 0;
};
static_assert(sizeof(ChunkHeader) == 24);

// What the first of a few neighbouring chunks teaches about the others, which are then packed in a hurry.
struct RunOfChunks {
    std::optional<Filter> filter;
    std::vector<PlaneRun> planes;
};

// One thread's contexts and scratch memory.
class ChunkCodec {
public:
    ChunkCodec() = default;
    ~ChunkCodec();
    ChunkCodec(const ChunkCodec&) = delete;
    ChunkCodec& operator=(const ChunkCodec&) = delete;

    // The result lies in payload().
    ByteView pack(ChunkId id, ByteView chunk, std::uint32_t element_bytes, RunOfChunks* run = nullptr);
    // Throws Error unless the payload expands to exactly this many bytes, with this digest.
    void unpack(ByteView payload, ChunkId id, MutableByteView chunk);

    // Room for one payload.
    Bytes& payload() { return payload_; }
    // Room for the records that a writer gathers.
    Bytes& records() { return records_; }

private:
    ZSTD_CCtx_s* compressor_ = nullptr;
    ZSTD_DCtx_s* decompressor_ = nullptr;
    Bytes filtered_ = Bytes(chunk_bytes);
    Bytes payload_;
    Bytes records_;
};

// Lends codecs to any thread. Thread-local ones would be gone by the time that a program's exit handlers record.
class CodecPool {
public:
    class Loan {
    public:
        explicit Loan(CodecPool& pool);
        ~Loan();
        Loan(const Loan&) = delete;
        Loan& operator=(const Loan&) = delete;

        ChunkCodec* operator->() const { return codec_.get(); }

    private:
        CodecPool& pool_;
        std::unique_ptr<ChunkCodec> codec_;
    };

private:
    std::mutex mutex_;
    std::vector<std::unique_ptr<ChunkCodec>> idle_;
};

}  // namespace d4r::archive
