// Reads an archive, which is untrusted input and may be unfinished.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "formats/chunks.h"
#include "formats/launch.h"
#include "formats/selection.h"

namespace d4r {

struct PresentedImage;
struct StageDump;

struct LaunchEntry {
    std::uint64_t index = 0;
    std::uint64_t frame = 0;
    std::uint64_t offset = 0;  // of its record
};

// Any thread may call any function, and so may a forked child. All throw Error for damage, without naming the path.
// Every record's checksum and every chunk's digest is verified as it is read.
class ArchiveReader {
public:
    // Reads only the index's directory, unless the index has to be rebuilt.
    explicit ArchiveReader(const std::filesystem::path& path);
    ~ArchiveReader();
    ArchiveReader(const ArchiveReader&) = delete;
    ArchiveReader& operator=(const ArchiveReader&) = delete;

    std::uint64_t file_bytes() const;
    std::uint64_t stored_chunk_count() const;
    std::uint64_t launch_count() const;

    // Whether the writer got as far as the index.
    bool is_finished() const;
    // Why launches may be missing: an early end of the file, and each gap that the recorder noted, once.
    std::vector<std::string> gaps() const;
    // Empty if the archive has none.
    Provenance provenance() const;

    // In order of their indices. Only a kernel pattern makes it read the launches' records.
    std::vector<LaunchEntry> launches(const Selection& selection = {}) const;
    Launch launch(const LaunchEntry& entry) const;
    // The resources of launch.resources, in that order. Throws Error unless the launch is consistent with them and
    // with itself, so that a back end can rely on it.
    std::vector<Resource> checked_resources(const Launch& launch) const;

    // What probes found in a launch of a replayed archive, in the order of the file.
    std::vector<StageDump> stage_dumps(std::uint64_t launch) const;

    // The frames whose presented image was kept, in order.
    std::vector<std::uint64_t> presented_frames() const;
    // Its shape has been checked against its size.
    std::optional<PresentedImage> presented_image(std::uint64_t frame) const;

    std::vector<ModuleId> modules() const;
    Module module(ModuleId id) const;
    Resource resource(ResourceId id) const;

    // In the order of the file, as are the launches by their offsets.
    std::vector<std::pair<std::uint64_t, Transfer>> transfers() const;
    std::vector<std::pair<std::uint64_t, ResourceId>> releases() const;

    std::vector<ChunkId> chunks_of(const Content& content) const;
    bool has_chunk(ChunkId id) const;
    // `bytes` must have the chunk's size.
    void read_chunk(ChunkId id, MutableByteView bytes) const;
    // The payload of a chunk's record, still packed: its checksum is verified, but not its digest. Not for constant
    // ids.
    Bytes stored_chunk(ChunkId id) const;
    // For contents that fit in memory, such as a module's image.
    Bytes read(const Content& content) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace d4r
