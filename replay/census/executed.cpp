// Counts the instructions that recorded launches execute, by running them on the CPU.
#include "replay/census/executed.h"

#include <atomic>
#include <bit>

#include "replay/cpu/observer.h"
#include "replay/cpu_backend/backend.h"
#include "replay/device.h"
#include "replay/excerpt.h"
#include "replay/launch_as_run.h"
#include "replay/replay.h"

namespace d4r::replay {
namespace {

constexpr std::size_t family_count = static_cast<std::size_t>(ptx::Family::control) + 1;

class InstructionCounter : public cpu::Observer {
public:
    void before(const cpu::Execution& execution) override {
        if (!execution.instruction.synthetic && execution.lanes != 0) {
            // Threads of the run work on different blocks, so this keeps most of them off each other's cache lines.
            Tally& tally = tallies_[(execution.block.x + execution.block.y) % tallies_.size()];
            const auto family = static_cast<std::size_t>(execution.instruction.family);
            tally.warps[family].fetch_add(1, std::memory_order_relaxed);
            tally.threads[family].fetch_add(std::popcount(execution.lanes), std::memory_order_relaxed);
        }
    }

    void add_to(ExecutedCounts& counts) const {
        for (const Tally& tally : tallies_) {
            for (std::size_t family = 0; family < family_count; ++family) {
                if (tally.warps[family] != 0) {
                    ExecutedCounts::Pair& pair = counts.by_family[static_cast<ptx::Family>(family)];
                    pair.warps += tally.warps[family];
                    pair.threads += tally.threads[family];
                }
            }
        }
    }

private:
    struct alignas(64) Tally {
        std::array<std::atomic<std::uint64_t>, family_count> warps{};
        std::array<std::atomic<std::uint64_t>, family_count> threads{};
    };

    std::array<Tally, 64> tallies_;
};

}  // namespace

std::map<std::string, ExecutedCounts> count_executed(
    const ArchiveReader& archive, const Selection& selection,
    const std::function<void(std::uint64_t, std::uint64_t)>& progress) {
    const Schedule schedule(archive, selection, false);
    std::unique_ptr<ObservableBackend> owned =
        make_observable_backend({.recording = archive.provenance(), .numerics = numerics_for(archive.provenance())});
    ObservableBackend& backend = *owned;
    WorkerPool workers;
    Device device(std::move(owned), archive, schedule, workers, [](unsigned) {});
    RecordedStates recorded(archive);

    std::map<std::string, ExecutedCounts> kernels;
    for (std::size_t position = 0; position < schedule.launches.size(); ++position) {
        progress(position, schedule.launches.size());
        const Launch launch = launch_as_run(archive, schedule.launches[position]);
        ExecutedCounts& counts = kernels[launch.kernel];
        try {
            const Excerpt excerpt(archive, std::span(schedule.launches).subspan(position, 1), false);
            const Work work = work_for(launch, archive.checked_resources(launch));
            Snapshots states;
            for (const ResourceUse& use : launch.resources) {
                states[use.resource] = recorded.of(use.before);
            }
            InstructionCounter counter;
            backend.observe({&counter});
            device.retire_before(position);
            device.prepare(work);
            device.run(states, {});
            counter.add_to(counts);
            counts.first_shape = counts.launches++ == 0 ? launch.shape : counts.first_shape;
        } catch (const Error& error) {
            counts.obstacle =
                counts.obstacle.empty() ? text("launch {}: {}", launch.index, error.what()) : counts.obstacle;
        }
    }
    return kernels;
}

}  // namespace d4r::replay
