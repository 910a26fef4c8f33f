// Writing one archive from another: its chunks, and the records around a launch.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <unordered_map>

#include "formats/archive/reader.h"
#include "formats/archive/writer.h"
#include "formats/overwriting.h"

namespace d4r {

// Called as long work goes on.
using ProgressListener = std::function<void(std::uint64_t done, std::uint64_t total)>;

// The hint that ArchiveWriter::store() takes.
std::uint32_t element_bytes_of(const Resource& resource);

// Its threads end with each call, so the process may fork in between.
class ArchiveCopier {
public:
    using ChunkSource = std::function<void(std::uint64_t index, MutableByteView bytes)>;

    ArchiveCopier(const ArchiveReader& source, ArchiveWriter& writer);

    // Stores a content. `read` is asked, on any thread, for the chunks that are new; by default the source is.
    Content store(std::vector<ChunkId> chunks, std::uint64_t size, std::uint32_t element_bytes,
                  const ChunkSource& read = {});
    Content copy(const Content& content, std::uint32_t element_bytes);
    // A chunk that the source lacks, for a later store().
    void add_chunk(ByteView bytes);

    // Writes a launch whose states have been stored, in the place of the source's `entry`. Before it go its module and
    // resources, and the transfers and releases since the last launch that was written, and its frame's presented
    // image.
    void write(const LaunchEntry& entry, const Launch& launch);
    // The same for a launch as it is, with its states and stage dumps.
    void copy_launch(const LaunchEntry& entry);
    // Keeps a launch's place, with no code and no states.
    void write_hollow(const LaunchEntry& entry, Launch launch, Flaw why);
    void copy_gaps();
    // For an archive whose results are not the recorded program's, or that is meant to be small.
    void leave_out_presented_images() { keeps_presented_ = false; }

private:
    void catch_up(const LaunchEntry& next);
    void copy_presented_image(std::uint64_t frame);
    void declare(ModuleId module);
    void declare(ResourceId resource);

    const ArchiveReader& source_;
    ArchiveWriter& writer_;
    std::map<std::uint64_t, Transfer> transfers_;  // by offset
    std::map<std::uint64_t, ResourceId> releases_;
    std::uint64_t offset_ = UINT64_MAX;
    bool keeps_presented_ = true;
    std::set<std::uint64_t> frames_;
    std::set<ModuleId> modules_{ModuleId{}};
    std::set<ResourceId> resources_;
    std::unordered_map<ChunkId, ChunkId, ChunkIdHash> stored_;
};

}  // namespace d4r
