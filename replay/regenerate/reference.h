// Runs recorded launches for their results, on back ends in a child process that a kernel may bring down.
#pragma once

#include "formats/archive/copier.h"
#include "replay/child_process.h"
#include "replay/device.h"
#include "replay/replay.h"

namespace d4r::replay {

struct ReferenceOptions {
    std::vector<BackendChoice> backends;  // in the order in which a launch is tried on them
    std::string driver = "system";
    std::string device;
    std::optional<cpu::Numerics> numerics;  // by default those that suit the recording
    unsigned threads = 0;
    std::chrono::milliseconds timeout{0};
    std::filesystem::path cache_folder;
    std::function<void()> restart;  // as in ReplayOptions
    std::function<void(const std::string&)> announce = [](const std::string&) {};
    ProgressListener progress = [](std::uint64_t, std::uint64_t) {};
};

// What earlier processes found out, at the cost of their lives.
struct Casualties {
    std::map<std::string, std::string> backends;                            // why each does not start
    std::map<std::pair<std::string, std::uint64_t>, std::string> launches;  // by back end and index
};

// Launches must come in the order of their indices.
class ReferenceRunner {
public:
    // Says what is wrong with a run's results; nothing if they will do.
    using Check = std::function<std::optional<std::string>(const Snapshots& after)>;

    ReferenceRunner(const ArchiveReader& archive, const Schedule& schedule, const ReferenceOptions& options,
                    const Casualties& casualties, const ChildProcess::Send& send);

    // The first back end that starts. Throws Error if none does.
    std::pair<std::string, Capabilities> first_backend();
    // Tries the back ends in turn. Throws Error, with each one's reason, if none gives results that will do.
    Snapshots run(const Launch& launch, const Snapshots& before, const Check& check = {});
    Footprint trace(const Launch& launch, const Snapshots& before);

    WorkerPool& workers() { return workers_; }
    // These reach the listeners in the parent.
    void progress(std::uint64_t done, std::uint64_t total) const;
    void announce(const std::string& line) const;

private:
    Device* device(const BackendChoice& choice);
    void attempt(const Launch& launch, const std::function<std::optional<std::string>(Device&)>& use);

    const ArchiveReader& archive_;
    const Schedule& schedule_;
    const ReferenceOptions& options_;
    Casualties casualties_;
    const ChildProcess::Send& send_;
    WorkerPool workers_;
    std::map<std::string, Device> devices_;
    Work work_;
};

// Calls `work` in a child process, and again from its start in a new one whenever a kernel spoils that; the launch
// then fails without being run. `launches` are those that it may run. The calling process must have one thread, and
// must not have used a GPU. Gives what `work` returns, and throws Error with what it throws.
std::string with_reference(const ArchiveReader& archive, std::span<const LaunchEntry> launches,
                           const ReferenceOptions& options, const std::function<std::string(ReferenceRunner&)>& work);

// Stores a state whose chunks are in memory or in the copier's source.
Content store_snapshot(ArchiveCopier& copier, const Snapshot& state, std::uint32_t element_bytes);

}  // namespace d4r::replay
