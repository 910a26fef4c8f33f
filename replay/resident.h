// One resource on a back end: puts it into a recorded state, and compares it with one.
#pragma once

#include "compare/difference.h"
#include "formats/archive/reader.h"
#include "formats/parallel.h"
#include "replay/loader_words.h"

namespace d4r::replay {

struct Workbench {
    const ArchiveReader& archive;
    Backend& backend;
    WorkerPool& workers;
};

// Knows the id of every chunk that the device holds. A chunk is expanded only if the device lacks it, and compared
// byte by byte only if its id shows that it differs.
class Resident {
public:
    // Creates the resource; its owner destroys it. `address_offsets` are the words that the loader filled.
    Resident(const Workbench& bench, const Resource& resource, std::span<const std::uint64_t> address_offsets);

    const Resource& resource() const { return resource_; }
    Placement placement() const { return {resource_.address, resource_.size, address_}; }

    void restore(const Content& state, std::span<const Placement> placements);
    // After a run from the state that was restored last. Nothing if the device now holds exactly `expected`.
    std::optional<compare::Difference> compare_with(const Content& expected);
    // After a run that did not finish.
    void forget_contents();

private:
    // Where `actual` is empty, the device's chunk is the one that its id names in the archive.
    compare::Difference compare_chunk(std::uint64_t index, ChunkId expected, ByteView actual) const;

    const Workbench& bench_;
    Resource resource_;
    DeviceAddress address_;
    LoaderWords loader_words_;
    std::vector<ChunkId> held_;
    std::optional<Content> held_content_;  // if held_ is known to be a recorded state
    std::vector<ChunkId> restored_;
    Content restored_content_;
};

}  // namespace d4r::replay
