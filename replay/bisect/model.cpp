// Gives a kernel a cpu back end of its own, and finds the blocks that write chosen bytes.
#include "replay/bisect/model.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <tuple>

#include "replay/cpu/observer.h"
#include "replay/stand_ins.h"

namespace d4r::replay::bisect {
namespace {

class WriteWatch : public cpu::Observer {
public:
    WriteWatch(std::vector<const std::byte*> bytes, bool first_only)
        : bytes_(std::move(bytes)), first_only_(first_only) {
        std::sort(bytes_.begin(), bytes_.end());
    }

    bool watches_instructions() const override { return false; }
    bool watches(ByteView memory, cpu::Intent intent) const override {
        const auto next = std::lower_bound(bytes_.begin(), bytes_.end(), memory.data());
        return intent != cpu::Intent::read && next != bytes_.end() && *next < memory.data() + memory.size();
    }

    void accessed(const cpu::MemoryAccess& access) override {
        if (watches(access.bytes, access.intent)) {
            const std::lock_guard lock(mutex_);
            writers.insert(access.block);
            if (first_only_) {
                throw StopRun{};
            }
        }
    }

    void faulted(Dimensions block, unsigned /*thread*/) override {
        const std::lock_guard lock(mutex_);
        faulting_block = std::min(faulting_block.value_or(block), block, comes_before);
    }

    std::set<Dimensions, decltype(&comes_before)> writers{comes_before};
    std::optional<Dimensions> faulting_block;

private:
    std::vector<const std::byte*> bytes_;
    bool first_only_;
    std::mutex mutex_;
};

}  // namespace

bool comes_before(const Dimensions& one, const Dimensions& other) {
    return std::tie(one.z, one.y, one.x) < std::tie(other.z, other.y, other.x);
}

std::byte byte_at(const Snapshots& states, Location location) {
    std::byte value{};
    SnapshotEditor(states.at(location.resource)).read(location.offset, {&value, 1});
    return value;
}

Model::Model(const Workshop& workshop, Work work, Snapshots start, cpu::Numerics numerics)
    : work_(std::move(work)), start_(std::move(start)), numerics_(numerics) {
    std::unique_ptr<ObservableBackend> backend = make_observable_backend({.recording = workshop.archive.provenance(),
                                                                          .expected_resources = work_.resources,
                                                                          .numerics = numerics,
                                                                          .threads = workshop.threads,
                                                                          .timeout = workshop.timeout});
    backend_ = backend.get();
    device_.emplace(std::move(backend), workshop.archive, workshop.schedule, workshop.workers, [](unsigned) {});
    device_->prepare(work_);
    const Dispatch& dispatch = work_.plan.dispatches.front();
    listing_.emplace(backend_->ptx_of_module(dispatch.module), dispatch.kernel);
    needs_whole_grid_ = dispatch.shape.cooperative || listing_->blocks_communicate();
    std::vector<ResourceId> resources = work_.plan.resources;
    for (const StandIns::Copy* copy : device_->stand_ins().copies()) {
        resources.push_back(copy->resource.id);
    }
    for (const ResourceId resource : resources) {
        if (const ByteView memory = backend_->memory_of(resource); !memory.empty()) {
            ends_.emplace(memory.data() + memory.size(), resource);
        }
    }
}

std::optional<Location> Model::locate(const std::byte* host) const {
    const auto found = ends_.upper_bound(host);
    const std::byte* const first = found == ends_.end() ? nullptr : backend_->memory_of(found->second).data();
    if (first == nullptr || host < first) {
        return std::nullopt;
    }
    const auto offset = static_cast<std::uint64_t>(host - first);
    for (const StandIns::Copy* copy : device_->stand_ins().copies()) {
        if (copy->resource.id == found->second) {
            return Location{copy->source, copy->stand_in.origin_of(offset)};
        }
    }
    return Location{found->second, offset};
}

const std::byte* Model::host_of(Location location) const {
    for (const StandIns::Copy* copy : device_->stand_ins().copies()) {
        const std::optional<std::uint64_t> place = copy->stand_in.place_of(location.offset);
        if (copy->source == location.resource && copy->is_surface() && place) {
            location = {copy->resource.id, *place};
        }
    }
    return slice(backend_->memory_of(location.resource), location.offset, 1).data();
}

RunEnd Model::run(cpu::Observer* observer, std::span<const Dimensions> blocks) {
    blocks = needs_whole_grid_ ? blocks.first(0) : blocks;
    backend_->observe({observer, {blocks.begin(), blocks.end()}, needs_whole_grid_ || !blocks.empty()});
    try {
        Snapshots states = start_;
        // That also gives the module's unrecorded variables their initial values again.
        device_->prepare(work_);
        device_->run(states, {});
        return {std::move(states)};
    } catch (const LaunchFault& fault) {
        return {.fault = fault.what()};
    } catch (const StopRun&) {
        return {};
    }
}

Writers Model::writers_of(std::span<const Location> bytes, bool first_only) {
    std::vector<const std::byte*> watched;
    for (const Location& location : bytes) {
        watched.push_back(host_of(location));
    }
    WriteWatch watch(std::move(watched), first_only);
    RunEnd end = run(&watch, {});
    return {std::move(end), {watch.writers.begin(), watch.writers.end()}, watch.faulting_block};
}

}  // namespace d4r::replay::bisect
