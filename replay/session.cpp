// The steps of one launch: make room, load, restore, run, compare.
#include "replay/session.h"

namespace d4r::replay {
namespace {

using compare::LaunchVerdict;

bool has_addresses(const Resource& resource) {
    return resource.kind != ResourceKind::array && resource.size != 0;
}

Plan plan_for(const Launch& launch) {
    Plan plan;
    plan.dispatches.push_back({launch.module, launch.kernel, launch.shape, launch.attributes,
                               launch.function_attributes, launch.arguments, launch.parameters});
    for (const ResourceUse& use : launch.resources) {
        plan.resources.push_back(use.resource);
    }
    plan.objects = launch.objects;
    return plan;
}

// What a launch lacks is damage, unless its recorder has said so.
std::vector<Resource> resources_to_replay(const ArchiveReader& archive, const Launch& launch, bool allow_flawed) {
    if (launch.flaws.empty()) {
        return archive.checked_resources(launch);
    }
    if (launch.module == ModuleId{}) {
        throw Refusal("its module was not recorded");
    }
    if (!allow_flawed) {
        throw Refusal("it was not recorded cleanly; --allow-flawed replays it anyway");
    }
    try {
        return archive.checked_resources(launch);
    } catch (const Error& error) {
        throw Refusal(error.what());
    }
}

}  // namespace

Session::Session(const Workbench& bench, const Schedule& schedule, const compare::Gates& gates, RunListener listener)
    : bench_(bench),
      schedule_(schedule),
      gates_(gates),
      listener_(std::move(listener)),
      compute_capability_(bench.archive.provenance().compute_capability) {}

compare::LaunchResult Session::replay(std::size_t position) {
    compare::LaunchResult result;
    bool device_touched = false;
    try {
        const Launch launch = bench_.archive.launch(schedule_.launches.at(position));
        const std::vector<Resource> resources = resources_to_replay(bench_.archive, launch, gates_.allow_flawed);
        device_touched = true;
        retire_before(position);
        run_and_compare(launch, resources, result);
    } catch (const Refusal& refusal) {
        result.verdict = LaunchVerdict::skipped;
        result.message = refusal.what();
    } catch (const LaunchFault& fault) {
        result.message = fault.what();
        result.faulted = true;
        poisoned_ = fault.poisons_process();
    } catch (const std::bad_alloc&) {
        result.message = "out of memory";
        poisoned_ = true;
    } catch (const std::exception& error) {
        result.message = error.what();
        poisoned_ = device_touched;
    }
    return result;
}

void Session::run_and_compare(const Launch& launch, std::span<const Resource> resources,
                              compare::LaunchResult& result) {
    for (const Resource& resource : resources) {
        evict_overlaps(resource);
    }
    for (const ModuleId module : modules_needed(launch, resources)) {
        load(module);
    }
    std::vector<Resident*> residents;
    std::vector<Placement> placements;
    for (const Resource& resource : resources) {
        residents.push_back(&make_resident(resource));
        if (has_addresses(resource)) {
            placements.push_back(residents.back()->placement());
        }
    }
    const Plan plan = plan_for(launch);
    bench_.backend.prepare(plan);
    for (std::size_t index = 0; index < residents.size(); ++index) {
        residents[index]->restore(launch.resources[index].before, placements);
    }

    PlanOutcome outcome = run(plan, residents);
    result.seconds = outcome.seconds;
    for (Finding& finding : outcome.findings) {
        result.findings.push_back(
            {std::move(finding.kind), finding.line, finding.block, finding.thread, std::move(finding.message)});
    }

    std::vector<compare::ResourceResult> compared;
    LaunchVerdict worst = LaunchVerdict::identical;
    for (std::size_t index = 0; index < residents.size(); ++index) {
        const ResourceUse& use = launch.resources[index];
        const auto difference = residents[index]->compare_with(use.after);
        const LaunchVerdict verdict =
            difference ? compare::judge_resource(resources[index], *difference, gates_) : LaunchVerdict::identical;
        compared.push_back({use, verdict, difference});
        worst = std::max(worst, verdict);
    }
    result.resources = std::move(compared);
    result.verdict = worst;
}

PlanOutcome Session::run(const Plan& plan, std::span<Resident* const> residents) {
    listener_(true);
    try {
        PlanOutcome outcome = bench_.backend.run(plan);
        listener_(false);
        return outcome;
    } catch (...) {
        listener_(false);
        for (Resident* resident : residents) {
            resident->forget_contents();
        }
        throw;
    }
}

void Session::retire_before(std::size_t position) {
    const auto& resources = schedule_.last_resource_uses;
    for (auto use = resources.lower_bound(retired_); use != resources.end() && use->first < position; ++use) {
        destroy(use->second);
    }
    const auto& modules = schedule_.last_module_uses;
    for (auto use = modules.lower_bound(retired_); use != modules.end() && use->first < position; ++use) {
        unload(use->second);
    }
    retired_ = position;
}

// Launches are numbered as they were queued, so one stream may still use an address that another has seen reused.
void Session::evict_overlaps(const Resource& resource) {
    while (has_addresses(resource) && !residents_.contains(resource.id)) {
        const auto above = by_address_.lower_bound(resource.address + resource.size);
        if (above == by_address_.begin()) {
            return;
        }
        const Resource& other = residents_.at(std::prev(above)->second).resource();
        if (other.address + other.size <= resource.address) {
            return;
        }
        if (other.kind == ResourceKind::module_global) {
            unload(other.module);
        } else {
            destroy(other.id);
        }
    }
}

void Session::load(ModuleId module) {
    if (modules_.contains(module)) {
        return;
    }
    if (const auto refused = refused_modules_.find(module); refused != refused_modules_.end()) {
        throw Refusal(refused->second);
    }
    const Module record = bench_.archive.module(module);
    ModuleCode code{module, bench_.archive.read(record.image), {}, record.jit_options};
    for (const LinkInput& input : record.link_inputs) {
        code.link_inputs.push_back({input.type, bench_.archive.read(input.image)});
    }
    if (const auto globals = schedule_.globals.find(module); globals != schedule_.globals.end()) {
        code.globals = globals->second;
    }
    try {
        bench_.backend.load_module(code);
    } catch (const Refusal& refusal) {
        refused_modules_.emplace(module, refusal.what());
        throw;
    }
    modules_.emplace(module, code.globals.empty() ? AddressOffsets{} : address_offsets_in(code, compute_capability_));
}

void Session::unload(ModuleId module) {
    if (modules_.erase(module) == 0) {
        return;
    }
    if (const auto globals = schedule_.globals.find(module); globals != schedule_.globals.end()) {
        for (const Resource& global : globals->second) {
            destroy(global.id);
        }
    }
    bench_.backend.unload_module(module);
}

Resident& Session::make_resident(const Resource& resource) {
    std::span<const std::uint64_t> address_offsets;
    if (resource.kind == ResourceKind::module_global) {
        const AddressOffsets& by_name = modules_.at(resource.module);
        if (const auto found = by_name.find(resource.name); found != by_name.end()) {
            address_offsets = found->second;
        }
    }
    const auto [resident, is_new] = residents_.try_emplace(resource.id, bench_, resource, address_offsets);
    if (is_new && has_addresses(resource)) {
        by_address_.emplace(resource.address, resource.id);
    }
    return resident->second;
}

void Session::destroy(ResourceId resource) {
    const auto resident = residents_.find(resource);
    if (resident == residents_.end()) {
        return;
    }
    if (has_addresses(resident->second.resource())) {
        by_address_.erase(resident->second.resource().address);
    }
    residents_.erase(resident);
    bench_.backend.destroy_resource(resource);
}

}  // namespace d4r::replay
