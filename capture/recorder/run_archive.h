// The archive of one process: its name, its provenance, its tally, and which modules and resources it has been told of.
#pragma once

#include <set>

#include "capture/recorder/modules.h"
#include "capture/settings.h"
#include "capture/tally.h"
#include "capture/writing/state_writer.h"

namespace d4r::capture {

// One thread calls. Everything throws Error once the archive cannot be written.
class RunArchive {
public:
    // Creates the archive.
    explicit RunArchive(const Settings& settings);

    StateWriter& states() { return states_; }
    const StateWriter& states() const { return states_; }
    void write_release(ResourceId resource);
    void write_gap(const std::string& reason);
    // Waits until all is written, and adds the index.
    void finish();

    // These are only for a step of states().in_order(). What a record names must have been declared.
    void describe_device(const Provenance& device);
    void declare(const LoadedModule& module);
    void declare(const LiveResource& resource);
    void write(const Launch& launch);
    ArchiveWriter& writer() { return writer_; }

private:
    void write_provenance(Provenance device);
    void publish_tally();

    const Settings& settings_;
    ArchiveClaim claim_;
    ArchiveWriter writer_;
    std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
    Tally tally_;
    std::uint64_t last_frame_ = 0;
    bool has_gap_ = false;
    std::set<ModuleId> modules_;
    std::set<ResourceId> resources_;
    StateWriter states_;
};

}  // namespace d4r::capture
