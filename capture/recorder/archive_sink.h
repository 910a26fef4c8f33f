// Turns what the hooks have gathered into archive records.
#pragma once

#include <set>

#include "capture/recorder/pending_launch.h"
#include "capture/settings.h"
#include "capture/tally.h"
#include "formats/archive/writer.h"
#include "formats/parallel.h"

namespace d4r::capture {

struct PendingTransfer {
    Transfer transfer;
    ResourcePointer destination;
    ResourcePointer source;  // copies only
};

// For the journal's thread alone. Everything here throws Error if the archive cannot be written.
class ArchiveSink {
public:
    // Creates the archive.
    explicit ArchiveSink(const Settings& settings);

    // `status` is how the launch's stream ended; CUDA_ERROR_NOT_READY if it never will.
    void write(PendingLaunch& pending, CUresult status, Timeline& timeline);
    void write(const PendingTransfer& pending);
    void write_release(ResourceId resource);
    void write_gap(const std::string& reason);
    void finish();

private:
    void write_contents(PendingLaunch& pending, bool has_results);
    void declare(const LoadedModule& module);
    void declare(const LiveResource& resource);
    Content store(const LiveResource& resource, ByteView bytes);
    void write_provenance(Provenance device);
    void count(const Launch& launch);
    void publish_tally();

    const Settings& settings_;
    ArchiveClaim claim_;
    ArchiveWriter writer_;
    WorkerPool workers_;
    std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
    Tally tally_;
    std::uint64_t last_frame_ = 0;
    bool has_gap_ = false;
    std::set<ModuleId> modules_;
    std::set<ResourceId> resources_;
};

}  // namespace d4r::capture
