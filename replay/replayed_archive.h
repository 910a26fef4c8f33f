// -o: writes a replayed run as an archive of its own.
#pragma once

#include "formats/archive/copier.h"
#include "replay/chain.h"

namespace d4r::replay {

// A resource around one plan, by the ids of its chunks.
struct StateChange {
    ResourceId resource{};
    Bytes before;  // ChunkIds, packed
    Bytes after;
};

// What marks the launches of a run that one plan replaced, since no states exist between them.
Flaw flaw_of_run(std::uint64_t first, std::uint64_t last);

// The file appears under its name only in finish(), and whole.
class ReplayedArchive {
public:
    ReplayedArchive(const std::filesystem::path& path, const ArchiveReader& source, const Provenance& provenance);

    // Each chunk that the source lacks must come before the first change that names it.
    void add_chunk(ByteView bytes) { copier_.add_chunk(bytes); }
    // The launches of one plan.
    void add(std::span<const LaunchEntry> entries, std::span<const StateChange> changes);
    void add(const StageDump& dump) { writer_.write(dump); }
    // It is kept as a flawed launch with no states.
    void add_unreplayed(const LaunchEntry& entry, const std::string& reason);
    void finish();

private:
    PendingFile file_;
    const ArchiveReader& source_;
    ArchiveWriter writer_;
    ArchiveCopier copier_;
};

}  // namespace d4r::replay
