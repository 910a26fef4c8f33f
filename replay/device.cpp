// The steps of one plan: make room, load, restore, run, read back.
#include "replay/device.h"

#include <algorithm>

#include "replay/stand_ins.h"

namespace d4r::replay {
namespace {

bool has_addresses(const Resource& resource) {
    return resource.kind != ResourceKind::array && resource.size != 0;
}

}  // namespace

Dispatch dispatch_for(const Launch& launch) {
    return {launch.module,    launch.kernel,    launch.shape, launch.attributes, launch.function_attributes,
            launch.arguments, launch.parameters};
}

Work work_for(const Launch& launch, std::span<const Resource> resources) {
    Work work{.resources = {resources.begin(), resources.end()}, .recorded = {dispatch_for(launch)}};
    work.plan.dispatches = work.recorded;
    for (const Resource& resource : resources) {
        work.plan.resources.push_back(resource.id);
    }
    work.plan.objects = launch.objects;
    return work;
}

Device::Device(std::unique_ptr<Backend> backend, const ArchiveReader& archive, const Schedule& schedule,
               WorkerPool& workers, RunListener listener)
    : backend_(std::move(backend)),
      capabilities_(backend_->capabilities()),
      archive_(archive),
      schedule_(schedule),
      workers_(workers),
      listener_(std::move(listener)),
      compute_capability_(archive.provenance().compute_capability),
      stand_ins_(std::make_shared<StandIns>(compute_capability_)) {}

void Device::retire_before(std::size_t position) {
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

// A module global is a variable of the replacement that declares it, and plain memory to one that does not.
Resource Device::form_of(const Resource& resource, const Work& work) const {
    if (resource.kind != ResourceKind::module_global) {
        return resource;
    }
    Resource form = resource;
    for (const auto& [id, code] : work.modules) {
        for (const Resource& global : code->globals) {
            if (global.id == resource.id) {
                form.module = id;
                form.name = global.name;
                return form;
            }
        }
    }
    for (const Dispatch& dispatch : work.plan.dispatches) {
        if (!work.modules.contains(dispatch.module)) {
            return resource;
        }
    }
    const auto resident = residents_.find(resource.id);
    return resident != residents_.end() && resident->second.resource() == resource
               ? resource
               : Resource{.id = resource.id, .size = resource.size, .address = resource.address};
}

void Device::prepare(const Work& given) {
    const Work& work = stand_ins_->lower(given, [this](ModuleId module) { return code_of(module, {}); });
    work_ = &work;
    std::vector<Resource> forms;
    for (const Resource& resource : work.resources) {
        const Resource& form = forms.emplace_back(form_of(resource, work));
        const auto resident = residents_.find(form.id);
        if (resident != residents_.end() && resident->second.resource() != form) {
            destroy(form.id);
        }
        evict_overlaps(form);
    }
    for (const Dispatch& dispatch : work.plan.dispatches) {
        load(dispatch.module, work);
    }
    for (const Resource& form : forms) {
        if (form.kind == ResourceKind::module_global) {
            load(form.module, work);
        }
        make_resident(form);
    }
    backend_->prepare(work.plan);
}

// Returns the states with those of the stand-ins.
Snapshots Device::put(Snapshots states) {
    stand_ins_->add_states(states);
    std::vector<Placement> placements;
    for (const Resource& resource : work_->resources) {
        if (has_addresses(resource)) {
            placements.push_back(residents_.at(resource.id).placement());
        }
    }
    for (const Resource& resource : work_->resources) {
        residents_.at(resource.id).put(states.at(resource.id), placements);
    }
    return states;
}

void Device::run_kernels(unsigned runs, const std::function<void()>& call) {
    listener_(runs);
    try {
        call();
        listener_(0);
    } catch (...) {
        listener_(0);
        for (const Resource& resource : work_->resources) {
            residents_.at(resource.id).forget_contents();
        }
        throw;
    }
}

PlanOutcome Device::run(Snapshots& states, const Snapshots& likely) {
    Snapshots all = put(states);
    PlanOutcome outcome;
    run_kernels(1, [&] { outcome = backend_->run(work_->plan); });
    for (const Resource& resource : work_->resources) {
        Snapshot& state = all.at(resource.id);
        const auto hint = likely.find(resource.id);
        state = residents_.at(resource.id).fetch(hint == likely.end() ? state : hint->second);
    }
    stand_ins_->fold_states(all);
    states = std::move(all);
    return outcome;
}

std::vector<PlanOutcome> Device::time(const Snapshots& states, unsigned runs) {
    std::vector<PlanOutcome> outcomes;
    const auto time_runs = [&](unsigned count) {
        put(states);
        // A back end may make one more run, to see what it must restore.
        run_kernels(count + 1, [&] { outcomes = backend_->time(work_->plan, count); });
        for (Snapshots likely; outcomes.size() < count;) {
            Snapshots after = states;
            outcomes.push_back(run(after, likely));
            likely = std::move(after);
        }
    };
    if (capabilities_.slows_at_rest) {
        warm_up_.then_run(runs, time_runs);
    } else {
        time_runs(runs);
    }
    return outcomes;
}

std::vector<std::string> Device::suspects(const Dispatch& dispatch) {
    std::vector<std::string> found = stand_ins_->suspects();
    std::ranges::move(backend_->suspects(dispatch.module, dispatch.kernel), std::back_inserter(found));
    return found;
}

Footprint Device::trace(const Snapshots& states) {
    const Snapshots all = put(states);
    Footprint footprint;
    run_kernels(1, [&] { footprint = backend_->trace(work_->plan); });
    for (const Resource& resource : work_->resources) {
        residents_.at(resource.id).fetch(all.at(resource.id));
    }
    stand_ins_->fold_footprint(footprint);
    return footprint;
}

// Launches are numbered as they were queued, so one stream may still use an address that another has seen reused.
void Device::evict_overlaps(const Resource& resource) {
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

ModuleCode Device::code_of(ModuleId module, const Work& work) const {
    ModuleCode code;
    if (const auto replacement = work.modules.find(module); replacement != work.modules.end()) {
        code = *replacement->second;
        code.id = module;
        for (Resource& global : code.globals) {
            global.module = module;
        }
    } else {
        const Module record = archive_.module(module);
        code = {module, archive_.read(record.image), {}, record.jit_options};
        for (const LinkInput& input : record.link_inputs) {
            code.link_inputs.push_back({input.type, archive_.read(input.image)});
        }
        if (const auto globals = schedule_.globals.find(module); globals != schedule_.globals.end()) {
            code.globals = globals->second;
        }
    }
    return code;
}

void Device::load(ModuleId module, const Work& work) {
    if (modules_.contains(module)) {
        return;
    }
    if (const auto refused = refused_modules_.find(module); refused != refused_modules_.end()) {
        throw Refusal(refused->second);
    }
    const ModuleCode code = code_of(module, work);
    try {
        backend_->load_module(code);
    } catch (const Refusal& refusal) {
        refused_modules_.emplace(module, refusal.what());
        throw;
    }
    modules_.emplace(module, code.globals.empty() ? AddressOffsets{} : address_offsets_in(code, compute_capability_));
}

void Device::unload(ModuleId module) {
    std::vector<ResourceId> globals;
    for (const auto& [id, resident] : residents_) {
        if (resident.resource().kind == ResourceKind::module_global && resident.resource().module == module) {
            globals.push_back(id);
        }
    }
    for (const ResourceId global : globals) {
        destroy(global);
    }
    if (modules_.erase(module) != 0) {
        backend_->unload_module(module);
    }
}

void Device::make_resident(const Resource& resource) {
    if (residents_.contains(resource.id)) {
        return;
    }
    if (const auto above = by_address_.lower_bound(resource.address + resource.size);
        has_addresses(resource) && above != by_address_.begin()) {
        const Resource& other = residents_.at(std::prev(above)->second).resource();
        if (other.address + other.size > resource.address) {
            throw Refusal(text("resources {} and {} have the same addresses, so one plan cannot reach both",
                               raw(other.id), raw(resource.id)));
        }
    }
    std::span<const std::uint64_t> address_offsets;
    if (resource.kind == ResourceKind::module_global) {
        const AddressOffsets& by_name = modules_.at(resource.module);
        if (const auto found = by_name.find(resource.name); found != by_name.end()) {
            address_offsets = found->second;
        }
    }
    residents_.try_emplace(resource.id, *backend_, workers_, resource, address_offsets);
    if (has_addresses(resource)) {
        by_address_.emplace(resource.address, resource.id);
    }
}

void Device::destroy(ResourceId resource) {
    for (const ResourceId copy : stand_ins_->forget(resource)) {
        destroy(copy);
    }
    const auto resident = residents_.find(resource);
    if (resident == residents_.end()) {
        return;
    }
    if (has_addresses(resident->second.resource())) {
        by_address_.erase(resident->second.resource().address);
    }
    residents_.erase(resident);
    backend_->destroy_resource(resource);
}

}  // namespace d4r::replay
