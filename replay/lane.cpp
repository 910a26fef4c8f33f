// Turns an engine's answer into work for a device, and runs that between the chain's states.
#include "replay/lane.h"

#include <algorithm>

namespace d4r::replay {
namespace {

void shift_ids(Substitution& substitution, std::uint64_t shift) {
    const auto move_up = [shift]<typename Id>(Id& id) { id = raw(id) < first_engine_id ? id : Id{raw(id) + shift}; };
    for (EngineResource& own : substitution.resources) {
        move_up(own.resource.id);
    }
    for (ResourceId& resource : substitution.plan.resources) {
        move_up(resource);
    }
    for (ImageObject& object : substitution.plan.objects) {
        move_up(object.resource);
    }
    for (Dispatch& dispatch : substitution.plan.dispatches) {
        move_up(dispatch.module);
        if (!dispatch.native) {
            continue;
        }
        for (std::vector<Site>* sites : {&dispatch.native->sites, &dispatch.native->push_sites}) {
            for (Site& site : *sites) {
                move_up(site.resource);
            }
        }
        for (Binding& binding : dispatch.native->bindings) {
            move_up(binding.resource);
        }
    }
}

const Resource& resource_in(const Job& job, ResourceId id) {
    if (const Reached* reached = job.excerpt.find(id)) {
        return reached->resource;
    }
    for (const EngineResource& own : job.substitution.resources) {
        if (own.resource.id == id) {
            return own.resource;
        }
    }
    fail("{} needs resource {}, which its launches do not reach", job.step->coverage.entry, raw(id));
}

// The first run of a plan may compile or fill caches, so it is never among these.
std::vector<PlanOutcome> timed_runs(Device& device, const Snapshots& states, unsigned runs) {
    constexpr unsigned fewest_runs = 3;
    constexpr unsigned most_runs = 31;
    constexpr double seconds_to_spend = 0.05;
    if (runs != 0) {
        return device.time(states, runs);
    }
    std::vector<PlanOutcome> outcomes = device.time(states, fewest_runs);
    const double affordable = seconds_to_spend / outcomes.back().seconds.value_or(seconds_to_spend);
    if (affordable >= 2 * fewest_runs) {
        return device.time(states, static_cast<unsigned>(std::min<double>(affordable, most_runs)));
    }
    return outcomes;
}

compare::StageCost cost_of(const Job& job, const Snapshots& states, const Measures& measures) {
    const std::vector<Dispatch>& dispatches = job.work.plan.dispatches;
    compare::StageCost cost;
    std::vector<std::vector<double>> dispatch_seconds(dispatches.size());
    if (measures.time) {
        for (const PlanOutcome& outcome : timed_runs(*job.device, states, measures.runs)) {
            if (outcome.seconds) {
                cost.seconds.push_back(*outcome.seconds);
            }
            for (std::size_t index = 0; index < std::min(dispatches.size(), outcome.dispatch_seconds.size()); ++index) {
                dispatch_seconds[index].push_back(outcome.dispatch_seconds[index]);
            }
        }
    }
    const std::vector<KernelFigures> figures = job.device->figures();
    if (figures.empty() && !job.step->coverage.figures.empty()) {
        for (const auto& [kernel, known] : job.step->coverage.figures) {
            cost.kernels.push_back({kernel, known});
        }
        return cost;
    }
    for (std::size_t index = 0; index < dispatches.size(); ++index) {
        compare::KernelCost& kernel = cost.kernels.emplace_back(compare::KernelCost{dispatches[index].kernel});
        if (kernel.kernel == "main") {
            kernel.kernel = dispatches.size() == 1 ? job.step->coverage.entry : text("dispatch {}", index + 1);
        }
        if (index < figures.size()) {
            kernel.figures = figures[index];
        }
        if (!dispatch_seconds[index].empty()) {
            kernel.seconds = compare::timing_of(dispatch_seconds[index]).median;
        }
    }
    return cost;
}

}  // namespace

Lane::Lane(Engine* engine, std::uint64_t id_shift, bool chained, RecordedStates& states, Events& events)
    : engine_(engine), id_shift_(id_shift), chained_(chained), states_(&states), chain_(states, events) {}

Job Lane::job_for(const Step& step, Excerpt excerpt, Device& device) const {
    Job job{&step, std::move(excerpt), &device};
    if (!step.is_native()) {
        std::vector<Resource> resources;
        for (const Reached& reached : job.excerpt.resources) {
            resources.push_back(reached.resource);
        }
        job.work = work_for(job.excerpt.launches.front(), resources);
        return job;
    }
    job.substitution = engine_->substitute(job.excerpt.launches, step.backend, device.capabilities());
    shift_ids(job.substitution, id_shift_);
    job.work.plan = std::move(job.substitution.plan);
    std::ranges::transform(job.excerpt.launches, std::back_inserter(job.work.recorded), dispatch_for);
    for (std::shared_ptr<const ModuleCode>& code : job.substitution.modules) {
        const ModuleId id{raw(code->id) + id_shift_};
        job.work.modules.emplace(id, std::move(code));
    }
    job.substitution.modules.clear();
    for (const ResourceId resource : job.work.plan.resources) {
        job.work.resources.push_back(resource_in(job, resource));
    }
    return job;
}

StageResult Lane::run(std::span<const Job> jobs, const Poison& poison, const Measures& measures) {
    if (!chained_) {
        chain_.forget_drift();
    }
    StageResult stage;
    for (const Job& job : jobs) {
        JobResult& result = stage.jobs.emplace_back();
        result.before = chain_.enter(job.excerpt);
        Snapshots start = result.before;
        for (auto& [resource, state] : start) {
            if (!stage.before.contains(resource)) {
                state = poison.applied_to(resource, state);
                stage.before.emplace(resource, state);
            }
        }
        run_job(job, std::move(start), measures, result);
        if (chained_ || &job != &jobs.back()) {
            chain_.leave(job.excerpt, result.after);
        }
        result.resets = chain_.take_resets();
        for (const auto& [resource, state] : result.after) {
            stage.after.insert_or_assign(resource, state);
        }
    }
    return stage;
}

const Snapshot& Lane::state_of(const EngineResource& own) {
    const auto [known, is_new] = own_.try_emplace(own.resource.id);
    if (is_new || known->second.contents != own.contents) {
        SnapshotEditor editor(Snapshot::zeros(own.resource.size));
        if (own.contents) {
            editor.write(0, *own.contents);
        }
        known->second = {own.contents, editor.finish()};
    }
    return known->second.state;
}

void Lane::run_job(const Job& job, Snapshots states, const Measures& measures, JobResult& result) {
    const Substitution& substitution = job.substitution;
    const Snapshots uncovered = states;
    for (const Overlay& overlay : substitution.overlays) {
        SnapshotEditor editor(states.at(resource_in(job, overlay.resource).id));
        editor.write(overlay.offset, *overlay.contents);
        states.at(overlay.resource) = editor.finish();
    }
    for (const EngineResource& own : substitution.resources) {
        states.emplace(own.resource.id, state_of(own));
    }
    Snapshots likely;
    for (const auto& [resource, use] : job.excerpt.resources) {
        likely.emplace(resource.id, states_->of(use.after));
    }

    job.device->prepare(job.work);
    result.after = states;
    result.outcome = job.device->run(result.after, likely);
    result.start = states;
    result.end = result.after;
    if (measures.time || job.step->coverage.caps.any()) {
        result.cost = cost_of(job, states, measures);
    }

    for (const EngineResource& own : substitution.resources) {
        const auto state = result.after.extract(own.resource.id);
        if (state && own.lasting) {
            own_.at(own.resource.id).state = state.mapped();
        } else if (state && own.is_weights && state.mapped() != states.at(own.resource.id)) {
            throw LaunchFault("it wrote into the file that replaces its weights", false);
        }
    }
    for (const Overlay& overlay : substitution.overlays) {
        SnapshotEditor original(uncovered.at(overlay.resource));
        SnapshotEditor editor(result.after.at(overlay.resource));
        editor.copy_from(original, overlay.offset, overlay.offset, overlay.contents->size());
        result.after.at(overlay.resource) = editor.finish();
    }
}

}  // namespace d4r::replay
