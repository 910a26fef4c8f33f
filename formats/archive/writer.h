// Writes an archive (docs/archive-format.md).
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>

#include "formats/chunks.h"
#include "formats/launch.h"

namespace d4r {

struct PresentedImage;
struct StageDump;

// Any thread may call any function. Hashing and compression run on the caller's thread, outside every lock, and
// records reach the file in the order of the calls.
//
// A failed write, such as on a full disk, throws Error with the cause, and so does every later call that would write.
// Once store_chunks() has started the writer's thread, a later call may be the first to throw. The file keeps the
// launches that were whole by then.
class ArchiveWriter {
public:
    // Creates or empties the file.
    explicit ArchiveWriter(const std::filesystem::path& path);
    // Drops what has not reached the file. Without finish() the archive reads as incomplete. A forked child may destroy
    // its copy, unless the writer's thread has started.
    ~ArchiveWriter();
    ArchiveWriter(const ArchiveWriter&) = delete;
    ArchiveWriter& operator=(const ArchiveWriter&) = delete;

    // `element_bytes` only helps compression: the size of a texel or an array element, or 0 to judge by a sample.
    Content store(ByteView bytes, std::uint32_t element_bytes = 0);
    // The same in parts: each chunk_of() the bytes, and then all of their ids. A chunk that was stored or met among the
    // last 8 GiB costs one hash and one look-up. An id stays good for the writer's life, and zero_chunk_id needs no
    // storing.
    ChunkId store_chunk(ByteView chunk, std::uint32_t element_bytes = 0);
    // Neighbouring chunks, packed in a hurry and with one write. `ids` has a place for each. The first call with
    // several starts a thread that does all later writing, and that has the caller's signal mask and priority.
    void store_chunks(std::span<const ByteView> chunks, std::uint32_t element_bytes, std::span<ChunkId> ids);
    Content store_tree(std::span<const ChunkId> chunks, std::uint64_t size);

    // A later one replaces an earlier one.
    void write(const Provenance& provenance);
    // Once for each id, before the first record that names it. A module comes before its globals.
    void write(const Module& module);
    void write(const Resource& resource);
    void write_release(ResourceId resource);
    void write(const Transfer& transfer);
    // When this returns, the launch and all that was written before it would survive the death of the process.
    void write(const Launch& launch);
    void write(const StageDump& dump);
    // At most one for each frame.
    void write(const PresentedImage& image);
    // Says that something could not be recorded, which makes the archive incomplete. As durable as a launch.
    void write_gap(std::string_view reason);

    // Writes the index. Writing may go on afterwards, and then needs another finish().
    void finish();

    std::uint64_t bytes_written() const;
    std::chrono::nanoseconds time_writing() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace d4r
