// One back end in this process, with the modules and resources that stay on it from plan to plan.
#pragma once

#include "replay/resident.h"
#include "replay/schedule.h"
#include "replay/warm_up.h"

namespace d4r::replay {

// A plan with all that it needs.
struct Work {
    Plan plan;
    std::vector<Resource> resources;                                // those of the plan, in its order
    std::map<ModuleId, std::shared_ptr<const ModuleCode>> modules;  // those that are not the archive's
    std::vector<Dispatch> recorded;                                 // the launches that the plan stands for
};

class StandIns;

Dispatch dispatch_for(const Launch& launch);

// A recorded launch as it is.
Work work_for(const Launch& launch, std::span<const Resource> resources);

// Called with the number of runs just before kernels start, and with 0 once they have ended.
using RunListener = std::function<void(unsigned runs)>;

class Device {
public:
    Device(std::unique_ptr<Backend> backend, const ArchiveReader& archive, const Schedule& schedule,
           WorkerPool& workers, RunListener listener);

    const Capabilities& capabilities() const { return capabilities_; }

    // Lets go of what no launch from this position of the schedule on needs.
    void retire_before(std::size_t position);

    // What the back end is given for one of the work's modules.
    ModuleCode code_of(ModuleId module, const Work& work) const;
    // Lets go of what no schedule knows of. Neither need be there.
    void forget(ModuleId module) { unload(module); }
    void forget(ResourceId resource) { destroy(resource); }

    // Loads, creates and compiles. The functions below are for the work that was prepared last, which must outlive
    // them; their snapshots have at least its resources.
    void prepare(const Work& given);
    // Replaces the states with those that the run leaves. `likely` need not have them all.
    PlanOutcome run(Snapshots& states, const Snapshots& likely);
    std::vector<PlanOutcome> time(const Snapshots& states, unsigned runs);
    std::vector<KernelFigures> figures() { return backend_->figures(work_->plan); }
    std::vector<std::string> suspects(const Dispatch& dispatch);
    Footprint trace(const Snapshots& states);
    const StandIns& stand_ins() const { return *stand_ins_; }

private:
    Resource form_of(const Resource& resource, const Work& work) const;
    void evict_overlaps(const Resource& resource);
    void load(ModuleId module, const Work& work);
    void unload(ModuleId module);
    void make_resident(const Resource& resource);
    void destroy(ResourceId resource);
    Snapshots put(Snapshots states);
    void run_kernels(unsigned runs, const std::function<void()>& call);

    std::unique_ptr<Backend> backend_;
    Capabilities capabilities_;
    const ArchiveReader& archive_;
    const Schedule& schedule_;
    WorkerPool& workers_;
    RunListener listener_;
    WarmUp warm_up_;
    std::uint32_t compute_capability_;
    std::size_t retired_ = 0;
    std::shared_ptr<StandIns> stand_ins_;
    const Work* work_ = nullptr;  // as the back end has it
    std::map<ModuleId, AddressOffsets> modules_;
    std::map<ModuleId, std::string> refused_modules_;
    std::map<ResourceId, Resident> residents_;
    std::map<DeviceAddress, ResourceId> by_address_;
};

}  // namespace d4r::replay
