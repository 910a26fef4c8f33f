// One side's kernel on the CPU executor, to be run again and again from one state while something watches.
#pragma once

#include "replay/bisect/trace.h"
#include "replay/cpu_backend/backend.h"
#include "replay/device.h"

namespace d4r::replay::bisect {

// What every model of one archive shares.
struct Workshop {
    const ArchiveReader& archive;
    const Schedule& schedule;
    WorkerPool& workers;
    unsigned threads = 0;
    std::chrono::milliseconds timeout{0};
};

// Thrown by an observer that has seen enough.
struct StopRun {};

struct RunEnd {
    std::optional<Snapshots> after;  // unless it faulted or was stopped
    std::string fault;
};

std::byte byte_at(const Snapshots& states, Location location);

// Which blocks write some bytes.
struct Writers {
    RunEnd end;
    std::vector<Dimensions> blocks;  // in launch order
    std::optional<Dimensions> faulting_block;
};

class Model {
public:
    // The work has one dispatch. Throws Refusal if the executor cannot run it.
    Model(const Workshop& workshop, Work work, Snapshots start, cpu::Numerics numerics);

    const Listing& listing() const { return *listing_; }
    const LaunchShape& shape() const { return work_.plan.dispatches.front().shape; }
    const Work& work() const { return work_; }
    const Snapshots& start() const { return start_; }
    cpu::Numerics numerics() const { return numerics_; }
    // If so, a block is watched within a run of the whole grid, whose blocks take their turns on one thread.
    bool needs_whole_grid() const { return needs_whole_grid_; }
    void insist_on_whole_grid() { needs_whole_grid_ = true; }

    // Nothing for memory that is no resource's.
    std::optional<Location> locate(const std::byte* host) const;
    // Where the kernel writes that byte.
    const std::byte* host_of(Location location) const;

    // Runs at least these blocks; all, if none are named.
    RunEnd run(cpu::Observer* observer, std::span<const Dimensions> blocks);
    // Runs the grid at nearly its usual speed; with `first_only`, up to the first write.
    Writers writers_of(std::span<const Location> bytes, bool first_only);

private:
    Work work_;
    Snapshots start_;
    cpu::Numerics numerics_;
    ObservableBackend* backend_ = nullptr;
    std::optional<Device> device_;
    std::optional<Listing> listing_;
    std::map<const std::byte*, ResourceId> ends_;  // also of the copies that stand in for Vulkan views
    bool needs_whole_grid_ = false;
};

// The order of a launch.
bool comes_before(const Dimensions& one, const Dimensions& other);

}  // namespace d4r::replay::bisect
