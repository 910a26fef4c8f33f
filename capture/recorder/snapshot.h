// One resource at one point of a stream, as pieces that arrive in pinned memory.
#pragma once

#include "capture/recorder/trackers.h"

namespace d4r::capture {

// What the pieces of a snapshot add up to.
struct SnapshotResult {
    std::shared_ptr<Track> track;
    Origin origin = Origin::outside;
    bool is_whole = false;  // the journal's thread has passed its last piece on
    Content content;        // the writing thread's
};

// A run of whole chunks, either copied or scanned. It must outlive the work that was queued for it.
struct Piece {
    // Once the stream has passed it: notes its references and changes, and gives back the memory that it did not
    // need. Throws Error if the device's digests are wrong.
    void harvest(RecordingContext& context);

    ResourcePointer resource;
    std::shared_ptr<SnapshotResult> result;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    bool is_last = false;
    std::shared_ptr<const Targets> targets;  // null if it is not searched for references

    // A copy is one block, which starts with `lead` bytes from before the piece. A scan has a slot for each chunk.
    std::vector<PoolBlock> staging;
    std::uint64_t lead = 0;
    std::optional<PoolBlock> report;  // a scan's
    ScanArguments arguments;
    std::vector<std::shared_ptr<PoolBlock>> borrowed;  // the other memory that its work uses

    bool is_harvested = false;
    bool is_passed_on = false;
    std::vector<Reference> references;
    std::vector<SeenChunk> chunks;
};

struct Snapshot {
    std::shared_ptr<SnapshotResult> result;  // null if it was not taken
    std::vector<std::shared_ptr<Piece>> pieces;
    std::string failure;

    // Its pieces must have been harvested.
    std::vector<Reference> references() const;
};

}  // namespace d4r::capture
