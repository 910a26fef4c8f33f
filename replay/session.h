// Replays launches on one back end, in this process, keeping their modules and resources resident between them.
#pragma once

#include "compare/report.h"
#include "replay/resident.h"
#include "replay/schedule.h"

namespace d4r::replay {

class Session {
public:
    // Called with true just before a kernel starts, and with false once it has ended.
    using RunListener = std::function<void(bool running)>;

    Session(const Workbench& bench, const Schedule& schedule, const compare::Gates& gates, RunListener listener);

    // Positions must rise from call to call. Every failure becomes the launch's verdict. The result does not name the
    // launch.
    compare::LaunchResult replay(std::size_t position);
    // If so, the state of the back end is in doubt, and no more launches may be replayed in this process.
    bool is_poisoned() const { return poisoned_; }

private:
    void run_and_compare(const Launch& launch, std::span<const Resource> resources, compare::LaunchResult& result);
    PlanOutcome run(const Plan& plan, std::span<Resident* const> residents);
    void retire_before(std::size_t position);
    void evict_overlaps(const Resource& resource);
    void load(ModuleId module);
    void unload(ModuleId module);
    Resident& make_resident(const Resource& resource);
    void destroy(ResourceId resource);

    const Workbench& bench_;
    const Schedule& schedule_;
    const compare::Gates& gates_;
    RunListener listener_;
    std::uint32_t compute_capability_;
    std::size_t retired_ = 0;
    bool poisoned_ = false;
    std::map<ModuleId, AddressOffsets> modules_;
    std::map<ModuleId, std::string> refused_modules_;
    std::map<ResourceId, Resident> residents_;
    std::map<DeviceAddress, ResourceId> by_address_;
};

}  // namespace d4r::replay
