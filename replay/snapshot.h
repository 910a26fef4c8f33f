// A resource's bytes at one moment, as a value. Only the chunks that no archive has are held in memory.
#pragma once

#include <array>
#include <map>
#include <tuple>

#include "formats/archive/reader.h"

namespace d4r::replay {

using ChunkBuffer = std::array<std::byte, chunk_bytes>;

// Chunks with one id have the same bytes.
struct Chunk {
    ChunkId id;
    const ArchiveReader* archive = nullptr;
    std::shared_ptr<const Bytes> bytes;

    static Chunk holding(ChunkId id, ByteView bytes);
    void read(MutableByteView into) const;
};

// Cheap to copy, and never changes. Any thread may read it.
class Snapshot {
public:
    Snapshot() = default;
    Snapshot(std::uint64_t size, std::vector<Chunk> chunks);
    static Snapshot zeros(std::uint64_t size);

    std::uint64_t size() const { return size_; }
    std::uint64_t count() const { return chunk_count(size_); }
    const Chunk& operator[](std::uint64_t index) const { return chunks_->at(index); }
    // The bytes of one chunk; `buffer` takes them unless they are in memory.
    ByteView view(std::uint64_t index, ChunkBuffer& buffer) const;

    // By their ids. Another writer may have stored constant bytes under their digest, so unequal ones prove nothing.
    friend bool operator==(const Snapshot& left, const Snapshot& right);

private:
    friend class RecordedStates;

    std::uint64_t size_ = 0;
    std::shared_ptr<const std::vector<Chunk>> chunks_;
};

using Snapshots = std::map<ResourceId, Snapshot>;

// An archive's contents as snapshots. One that is still in use is not read again.
class RecordedStates {
public:
    explicit RecordedStates(const ArchiveReader& archive) : archive_(archive) {}

    const ArchiveReader& archive() const { return archive_; }
    Snapshot of(const Content& content);

private:
    const ArchiveReader& archive_;
    std::map<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>, std::weak_ptr<const std::vector<Chunk>>> known_;
};

// Reads and changes ranges of a snapshot, expanding only the chunks that they touch. Both throw Error past its end.
class SnapshotEditor {
public:
    explicit SnapshotEditor(Snapshot start) : start_(std::move(start)) {}

    void read(std::uint64_t offset, MutableByteView bytes);
    void write(std::uint64_t offset, ByteView bytes);
    MutableByteView chunk(std::uint64_t index);
    void copy_from(SnapshotEditor& source, std::uint64_t source_offset, std::uint64_t offset, std::uint64_t size);
    Snapshot finish() const;

private:
    template <typename Visit>
    void for_each_part(std::uint64_t offset, std::uint64_t size, const Visit& visit);

    Snapshot start_;
    std::map<std::uint64_t, Bytes> expanded_;
};

}  // namespace d4r::replay
