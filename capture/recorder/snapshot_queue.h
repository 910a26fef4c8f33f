// Queues one launch's snapshots in its stream, within the memory that the recorder may use.
#pragma once

#include "capture/recorder/scan_batch.h"
#include "capture/recorder/session.h"

namespace d4r::capture {

// For the launch's hook alone, while its activity is open. A snapshot that cannot be taken says why in its `failure`.
class SnapshotQueue {
public:
    // The launch must have its reach.
    SnapshotQueue(Session& session, PendingLaunch& pending);

    // Its scans may wait for others to join them, so catch_up() must follow before the launch.
    void take_before(const ResourcePointer& resource);
    // For a resource that may turn out not to be in reach.
    void take_before_in_case(const ResourcePointer& resource);
    // For all that have been taken before, and that the launch can write.
    void take_after(Origin origin);

    // Waits for the stream, with a bound, and harvests what has been queued. False from the first time that it is held.
    bool catch_up();

private:
    struct Request {
        SnapshotPair& pair;
        Snapshot& snapshot;
        std::shared_ptr<const Targets> targets;
    };

    // Where the kernel finds a piece. With neither, the piece is first copied to the workspace.
    struct Source {
        CUdeviceptr address = 0;
        const ImageObject* surface = nullptr;
    };

    void take(SnapshotPair& pair, Snapshot& snapshot, const std::shared_ptr<Track>& track, Origin origin);
    // False, with nothing added to the snapshot, where the device cannot or need not do it.
    bool scan(const Request& request);
    void scan_piece(const Request& request, std::uint64_t offset, std::uint64_t size, Source source);
    void launch_scans();
    void drop_scans(const ScanBatch& batch, const std::string& reason);
    CUdeviceptr take_copy_space(std::uint64_t size);
    void copy(const Request& request);
    void copy_piece(const Request& request, std::uint64_t offset, std::uint64_t size, CUdeviceptr source);
    Piece& add_piece(const Request& request, std::uint64_t offset, std::uint64_t size, std::vector<PoolBlock> staging);

    const ImageObject* surface_over(const LiveResource& array) const;
    bool may_be_written(const LiveResource& resource) const;
    bool is_readable_in_place(const LiveResource& resource, Tracker& tracker) const;
    void take_workspace();
    const PoolBlock& bounce_buffer();
    bool prepare_workspace(std::uint64_t copy_bytes);
    bool reserve_device_memory(std::shared_ptr<PoolBlock>& block, std::uint64_t size);
    std::vector<PoolBlock> take_staging(std::uint64_t unit_bytes, std::uint64_t count = 1);

    Session& session_;
    PendingLaunch& pending_;
    RecordingContext& context_;
    std::shared_ptr<const Targets> targets_;
    std::shared_ptr<Workspace> workspace_;
    ScanBatch batch_;
    std::uint64_t copy_bytes_taken_ = 0;  // of the workspace's copy
    bool is_held_ = false;
    bool is_after_launch_ = false;
    std::vector<std::shared_ptr<Piece>> in_flight_;
    std::vector<std::shared_ptr<Piece>> harvested_;
};

}  // namespace d4r::capture
