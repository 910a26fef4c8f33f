// Runs work with probes in one of its dispatches, on any back end that takes PTX, and reads back what they logged.
//
// A back end needs nothing for this. It is handed an instrumented module, with one more module global as a resource.
#pragma once

#include "ptx/instrument.h"
#include "replay/probe/log_buffer.h"

namespace d4r::replay::probe {

// One visit of one thread to one point.
struct Visit {
    std::uint32_t point = 0;
    std::uint32_t execution = 1;
    std::span<const std::uint32_t> words;  // the point's registers: one word each, or low and high
};

// What each thread of the chosen blocks logged.
class ProbeLog {
public:
    struct PointForm {
        std::uint32_t words = 0;
        bool has_execution_word = false;
        ptx::Executions executions;
    };

    ProbeLog() = default;
    ProbeLog(std::vector<PointForm> points, std::vector<std::uint32_t> logs, std::uint32_t threads_per_block,
             std::uint32_t words_per_thread);

    // In the order of execution. `block` counts the chosen ones from 0. The words are valid as long as this log.
    std::vector<Visit> visits(std::size_t block, std::uint32_t thread) const;

private:
    std::vector<PointForm> points_;
    std::vector<std::uint32_t> logs_;
    std::uint32_t threads_per_block_ = 0;
    std::uint32_t words_per_thread_ = 0;
};

struct ProbedRun {
    ProbeLog log;
    Snapshots after;
    double compile_seconds = 0;  // instrumenting and loading
    double run_seconds = 0;
};

struct KernelSource {
    ptx::Module module;
    std::optional<std::size_t> link_input;  // that holds the kernel, if the module was linked
};

// Throws Refusal if the code has no PTX for the kernel.
KernelSource find_kernel_source(const ModuleCode& code, const std::string& kernel, std::uint32_t compute_capability);

// The archive, the device and the work must outlive it.
class Prober {
public:
    // Throws Refusal if the dispatch's kernel has no PTX.
    Prober(const ArchiveReader& archive, Device& device, const Work& work, std::size_t dispatch = 0);
    ~Prober();
    Prober(const Prober&) = delete;
    Prober& operator=(const Prober&) = delete;

    const ptx::ProbedKernel& kernel() const { return *kernel_; }

    struct Room {
        std::uint32_t words_per_thread = 0;  // a first guess; 0: enough to visit each point once
        std::uint64_t limit_bytes = std::uint64_t{1} << 29;
    };

    // `states` has all of the work's resources. Runs the whole grid, and again with more room if a log was cut short.
    // The module is compiled again only for other points or a larger buffer. Afterwards the device must be prepared
    // anew for any other work. Throws LogOverflow.
    ProbedRun run(std::span<const ptx::ProbePoint> points, std::span<const Dimensions> blocks, const Snapshots& states,
                  Room room);

private:
    void load(std::span<const ptx::ProbePoint> points, std::uint64_t words);
    void unload();

    Device& device_;
    const Work& work_;
    std::size_t dispatch_;
    ModuleCode code_;
    std::optional<std::size_t> link_input_;
    ptx::Module module_;
    std::unique_ptr<ptx::ProbedKernel> kernel_;
    std::vector<ptx::ProbePoint> loaded_points_;
    std::optional<Work> probed_;
};

}  // namespace d4r::replay::probe
