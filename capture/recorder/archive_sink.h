// Turns what the hooks have gathered into archive records.
#pragma once

#include "capture/recorder/pending_launch.h"
#include "capture/recorder/presented.h"
#include "capture/recorder/run_archive.h"

namespace d4r::capture {

struct PendingTransfer {
    Transfer transfer;
    ResourcePointer destination;
    ResourcePointer source;  // copies only
};

// For the journal's thread, which it does not keep waiting for compression or the disk. Everything here throws Error
// once the archive cannot be written.
class ArchiveSink {
public:
    // Creates the archive.
    explicit ArchiveSink(const Settings& settings) : archive_(settings) {}

    // Pieces of a launch that is still being queued, or has not ended.
    void write_early(const PendingLaunch& pending, const std::vector<std::shared_ptr<Piece>>& pieces);
    // `status` is how the launch's stream ended; CUDA_ERROR_NOT_READY if it never will.
    void write(PendingLaunch& pending, CUresult status, Timeline& timeline);
    void write(const PendingTransfer& pending);
    void write(const PendingPresent& pending, unsigned workers) {
        write_presented(archive_.writer(), pending, workers);
    }
    void write_release(ResourceId resource) { archive_.write_release(resource); }
    void write_gap(const std::string& reason) { archive_.write_gap(reason); }
    // Waits until all is written, and adds the index.
    void finish() { archive_.finish(); }
    // Any thread may ask.
    bool is_idle() const { return states_.is_idle(); }

private:
    // A resource of a launch, whose contents the writing thread will know.
    struct StoredUse {
        ResourcePointer resource;
        std::shared_ptr<SnapshotResult> before;
        std::shared_ptr<SnapshotResult> after;
    };

    std::vector<StoredUse> write_contents(PendingLaunch& pending, bool has_results);
    bool pass_on(Snapshot& snapshot, RecordingContext& context, bool has_arrived);
    void pass_on(Piece& piece, RecordingContext& context);

    RunArchive archive_;
    StateWriter& states_ = archive_.states();
};

}  // namespace d4r::capture
