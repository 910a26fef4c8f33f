// The steps of one stage: plan both sides, find the poison, run the reference, run the replay, compare, repeat.
#include "replay/session.h"

#include "replay/evidence.h"
#include "replay/replayed_archive.h"
#include "replay/variation.h"

namespace d4r::replay {
namespace {

using compare::LaunchResult;
using compare::LaunchVerdict;

constexpr std::uint64_t baseline_id_shift = first_engine_id;

// A failure that leaves every back end fit for other launches.
class StageError : public Error {
public:
    using Error::Error;
};

void add_outcomes(const Stage& stage, const StageResult& replayed, std::vector<LaunchResult>& launches) {
    for (std::size_t index = 0; index < stage.steps.size(); ++index) {
        const JobResult& job = replayed.jobs[index];
        LaunchResult& result = launches[stage.steps[index].first - stage.first];
        result.seconds = job.outcome.seconds;
        result.cost = job.cost;
        result.resets = job.resets;
        for (const Finding& finding : job.outcome.findings) {
            result.findings.push_back({finding.kind, finding.line, finding.block, finding.thread, finding.message});
        }
    }
}

// The launches of another archive that stand for these. Throws Error where they are not the same calls.
Excerpt counterpart_in(const ArchiveReader& other, const Excerpt& whole, bool allow_flawed) {
    const std::uint64_t first = whole.entries.front().index;
    const std::uint64_t last = whole.entries.back().index;
    const std::vector<LaunchEntry> entries = other.launches({.launches = {text("{}-{}", first, last), "--launch"}});
    if (entries.size() != whole.entries.size()) {
        fail("it lacks this launch");
    }
    Excerpt counterpart(other, entries, true);
    counterpart.require_results();
    for (std::size_t index = 0; index < entries.size(); ++index) {
        const Launch& launch = counterpart.launches[index];
        if (launch.kernel != whole.launches[index].kernel) {
            fail("its launch {} is of another kernel, {}", launch.index, launch.kernel);
        }
        for (const Flaw& flaw : launch.flaws) {
            if (!allow_flawed && flaw != flaw_of_run(first, last)) {
                fail("its launch {} is flawed: {}", launch.index, flaw.reason);
            }
        }
    }
    const auto are_alike = [](const Reached& one, const Reached& another) {
        return one.resource.size == another.resource.size && one.resource.shape == another.resource.shape;
    };
    if (!std::equal(whole.resources.begin(), whole.resources.end(), counterpart.resources.begin(),
                    counterpart.resources.end(), are_alike)) {
        fail("its launch {} reaches other buffers or images", first);
    }
    return counterpart;
}

}  // namespace

std::vector<LaunchResult> unfinished(const Stage& stage, LaunchVerdict verdict, const std::string& message,
                                     bool faulted) {
    return std::vector(stage.count, LaunchResult{.verdict = verdict, .message = message, .faulted = faulted});
}

Session::Session(const Setup& setup, Backends&& backends, const RunListener& listener)
    : setup_(setup),
      options_(setup.options),
      workers_(options_.threads),
      states_(setup.archive),
      events_(setup.archive),
      lane_(setup.engine.get(), 0, options_.chained, states_, events_),
      reference_lane_(setup.baseline.get(), baseline_id_shift, options_.chained, states_, events_) {
    inspector_ = options_.make_inspector ? options_.make_inspector() : nullptr;
    if (setup.reference_archive) {
        reference_states_.emplace(*setup.reference_archive);
    }
    for (auto& [name, backend] : backends) {
        devices_.try_emplace(name, std::move(backend), setup.archive, setup.schedule, workers_, listener);
    }
}

StageVerdict Session::replay(const Stage& stage) {
    bool device_touched = false;
    try {
        const Excerpt whole(setup_.archive, setup_.launches_of(stage.first, stage.count), options_.gates.allow_flawed);
        const std::vector<Job> jobs = jobs_for(lane_, stage.steps);
        const std::vector<Job> reference_jobs = jobs_for(reference_lane_, stage.reference_steps);
        device_touched = true;
        for (auto& [name, device] : devices_) {
            device.retire_before(stage.first);
        }
        return run_and_judge(stage, whole, jobs, reference_jobs);
    } catch (const Refusal& refusal) {
        return {unfinished(stage, LaunchVerdict::skipped, refusal.what(), false)};
    } catch (const StageError& error) {
        return {unfinished(stage, LaunchVerdict::error, error.what(), false)};
    } catch (const LaunchFault& fault) {
        poisoned_ = fault.poisons_process();
        StageVerdict verdict{unfinished(stage, LaunchVerdict::error, fault.what(), true)};
        verdict.launches.front().divergence = std::exchange(cause_of_fault_, {});
        return verdict;
    } catch (const std::bad_alloc&) {
        poisoned_ = true;
        return {unfinished(stage, LaunchVerdict::error, "out of memory", false)};
    } catch (const std::exception& error) {
        poisoned_ = device_touched;
        return {unfinished(stage, LaunchVerdict::error, error.what(), false)};
    }
}

std::vector<Job> Session::jobs_for(const Lane& lane, std::span<const Step> steps) {
    std::vector<Job> jobs;
    for (const Step& step : steps) {
        if (!step.obstacle.empty()) {
            throw StageError(step.obstacle);
        }
        Excerpt excerpt(setup_.archive, setup_.launches_of(step.first, step.count), true);
        try {
            jobs.push_back(lane.job_for(step, std::move(excerpt), devices_.at(step.backend)));
        } catch (const Error& error) {
            throw StageError(error.what());
        }
    }
    return jobs;
}

// The user asked for a replacement by name, so one that is refused is not merely skipped.
StageResult Session::run(Lane& lane, std::span<const Job> jobs, const Poison& poison, const Measures& measures) const {
    try {
        return lane.run(jobs, poison, measures);
    } catch (const Refusal& refusal) {
        const auto native =
            std::find_if(jobs.begin(), jobs.end(), [](const Job& job) { return job.step->is_native(); });
        if (native == jobs.end()) {
            throw;
        }
        throw StageError(text("{}: {}", native->step->coverage.entry, refusal.what()));
    }
}

StageVerdict Session::run_and_judge(const Stage& stage, const Excerpt& whole, std::span<const Job> jobs,
                                    std::span<const Job> reference_jobs) {
    StageVerdict verdict{std::vector<LaunchResult>(stage.count)};
    LaunchResult& result = verdict.launches.front();
    Criteria criteria;
    for (const Job& job : jobs) {
        criteria.add(job);
        result.warnings.insert(result.warnings.end(), job.substitution.warnings.begin(),
                               job.substitution.warnings.end());
    }
    criteria.add(options_.gates, whole);
    result.tolerance = criteria.tolerance.value_or(options_.gates.limits());
    for (const Job& job : reference_jobs) {
        criteria.add(job);
    }
    const Inspection inspection{setup_, jobs, reference_jobs,
                                stage.fallback.empty() ? nullptr : &devices_.at(stage.fallback), stage.fallback};
    if (inspector_) {
        inspector_->prepare(inspection, criteria);
    }

    const Poison poison = poison_for(whole, criteria, result);
    Transitions expected = expected_of(whole, reference_jobs, verdict);
    for (auto& [resource, transition] : expected) {
        transition.before = poison.applied_to(resource, transition.before);
    }
    const std::optional<Lane> start = options_.repeat > 1 ? std::optional(lane_) : std::nullopt;
    StageResult replayed;
    try {
        replayed = run(lane_, jobs, poison, {options_.time, options_.timed_runs});
    } catch (const LaunchFault&) {
        cause_of_fault_ = bisect({setup_, workers_, whole, jobs, reference_jobs, expected, criteria, result});
        throw;
    }
    compare_all(whole, expected, replayed, criteria, result);
    const bool repeats_recording = reference_jobs.empty() && !reference_states_ && !options_.chained &&
                                   jobs.size() == 1 && !jobs.front().step->is_native();
    if (result.verdict == LaunchVerdict::different && repeats_recording &&
        setup_.archive.provenance().driver_kind == DriverKind::nvidia) {
        result.suspects = jobs.front().device->suspects(jobs.front().work.plan.dispatches.front());
        if (jobs.front().device->capabilities().driver == DriverKind::nvidia && !start) {
            skip_if_varying(result, replayed.after, [&] { return run(lane_, jobs, poison, {}).after; });
        }
    }
    if (start) {
        result.variation = variation_of(*start, whole, jobs, poison, replayed, criteria);
    }
    add_outcomes(stage, replayed, verdict.launches);
    for (LaunchResult& follower : std::span(verdict.launches).subspan(1)) {
        follower.verdict = result.verdict;
        follower.tolerance = result.tolerance;
        follower.ignored = result.ignored;
    }
    verdict.jobs = std::move(replayed.jobs);
    if (inspector_) {
        inspector_->inspect(inspection, verdict);
    }
    result.divergence =
        bisect({setup_, workers_, whole, jobs, reference_jobs, expected, criteria, result, verdict.jobs});
    return verdict;
}

// The first stage that differs at all, and the first that fails, which is usually the same.
std::optional<compare::FirstDivergence> Session::bisect(const Evidence& evidence) {
    const LaunchResult& result = evidence.result;
    const bool fails = result.verdict >= LaunchVerdict::different || (result.probes && result.probes->fails);
    if (!options_.bisect ||
        (fails ? has_bisected_failure_ : has_bisected_ || result.verdict == LaunchVerdict::identical)) {
        return std::nullopt;
    }
    has_bisected_ = true;
    has_bisected_failure_ = fails;
    try {
        return options_.bisect(evidence);
    } catch (const LaunchFault& fault) {
        poisoned_ = true;
        return compare::FirstDivergence{.notes = {text("A probed run faulted: {}", fault.what())}};
    }
}

Poison Session::poison_for(const Excerpt& whole, const Criteria& criteria, LaunchResult& result) {
    if (!options_.poison) {
        return {};
    }
    const auto refusal = [](const Error& error) {
        return Refusal(text("--poison cannot tell what the recorded kernel writes: {}", error.what()));
    };
    try {
        Poison poison(whole, states_, devices_.at(options_.tracer), criteria.rules);
        result.poisoned_bytes = poison.byte_count();
        return poison;
    } catch (const Refusal& error) {
        throw refusal(error);
    } catch (const LaunchFault& error) {
        throw refusal(error);
    }
}

Session::Transitions Session::expected_of(const Excerpt& whole, std::span<const Job> reference_jobs,
                                          StageVerdict& verdict) {
    if (reference_states_) {
        return expected_by_archive(whole);
    }
    Transitions expected;
    if (reference_jobs.empty()) {
        whole.require_results();
        for (const auto& [resource, use] : whole.resources) {
            expected.emplace(resource.id, Transition{states_.of(use.before), states_.of(use.after)});
        }
        return expected;
    }
    StageResult computed;
    try {
        computed = run(reference_lane_, reference_jobs, {}, {options_.time && setup_.baseline, options_.timed_runs});
    } catch (const LaunchFault& fault) {
        poisoned_ = fault.poisons_process();
        throw StageError(text("the reference did not run to its end: {}", fault.what()));
    } catch (const StageError& error) {
        throw StageError(text("in the reference: {}", error.what()));
    } catch (const Refusal& refusal) {
        throw Refusal(text("in the reference: {}", refusal.what()));
    }
    for (std::size_t index = 0; index < reference_jobs.size(); ++index) {
        const std::size_t place = reference_jobs[index].step->first - reference_jobs.front().step->first;
        verdict.launches[place].reference.emplace().cost = computed.jobs[index].cost;
    }
    verdict.reference_jobs = std::move(computed.jobs);
    for (const auto& [resource, before] : computed.before) {
        expected.emplace(resource, Transition{before, computed.after.at(resource)});
    }
    return expected;
}

Session::Transitions Session::expected_by_archive(const Excerpt& whole) {
    try {
        const Excerpt counterpart = counterpart_in(reference_states_->archive(), whole, options_.gates.allow_flawed);
        Transitions expected;
        for (std::size_t index = 0; index < whole.resources.size(); ++index) {
            const ResourceUse& use = counterpart.resources[index].use;
            expected.emplace(whole.resources[index].resource.id,
                             Transition{reference_states_->of(use.before), reference_states_->of(use.after)});
        }
        return expected;
    } catch (const Error& error) {
        throw StageError(text("the reference {}: {}", options_.reference, error.what()));
    }
}

void Session::compare_all(const Excerpt& whole, const Transitions& expected, const StageResult& replayed,
                          const Criteria& criteria, LaunchResult& result) {
    result.verdict = LaunchVerdict::identical;
    for (const auto& [resource, use] : whole.resources) {
        const Transition& reference = expected.at(resource.id);
        const Transition replay{replayed.before.at(resource.id), replayed.after.at(resource.id)};
        // Another archive may differ from the start, and then no earlier launch has been blamed for that.
        const bool is_explained =
            !reference_states_ || !compared_.insert(resource.id).second || replay.before != states_.of(use.before);
        std::optional<compare::Difference> difference;
        try {
            difference = difference_between(reference, replay, resource, criteria, options_.chained && is_explained,
                                            workers_, options_.gates.wants_ssim(result.tolerance));
        } catch (const Error& error) {
            throw StageError(error.what());
        }
        const LaunchVerdict verdict =
            difference ? compare::judge_resource(resource, *difference, result.tolerance) : LaunchVerdict::identical;
        if (difference && difference->started_apart && !options_.chained) {
            result.warnings.push_back(
                text("Some launches start from other bytes in {} than in the recording.", options_.reference));
        }
        const bool is_output = reference.before != reference.after || replay.before != replay.after;
        result.resources.push_back(
            {use, verdict, std::move(difference), is_output && compare::is_all_zeros(SnapshotState(reference.after))});
        if (options_.witness) {
            options_.witness(options_.archive, whole.entries.front().index, resource, result.resources.back(),
                             {SnapshotState(reference.before), SnapshotState(reference.after),
                              SnapshotState(replay.before), SnapshotState(replay.after)});
        }
        result.verdict = std::max(result.verdict, verdict);
        if (const auto rule = criteria.rules.find(resource.id); rule != criteria.rules.end()) {
            const std::vector<std::string> parts = compare::ignored_parts(resource, rule->second);
            result.ignored.insert(result.ignored.end(), parts.begin(), parts.end());
        }
    }
    if (!result.ignored.empty() && result.verdict == LaunchVerdict::identical && !options_.gates.allow_empty &&
        hides_every_write(whole, expected, criteria)) {
        throw StageError(R"("ignore" and "outputs" leave out all that it writes; mend them, or pass --allow-empty)");
    }
}

// That is, whether a kernel that did nothing would pass, although the reference did something.
bool Session::hides_every_write(const Excerpt& whole, const Transitions& expected, const Criteria& criteria) {
    bool wrote = false;
    for (const auto& [resource, use] : whole.resources) {
        const Transition& reference = expected.at(resource.id);
        if (reference.before != reference.after) {
            if (difference_between(reference, {reference.before, reference.before}, resource, criteria, false,
                                   workers_)) {
                return false;
            }
            wrote = true;
        }
    }
    return wrote;
}

std::string Session::variation_of(const Lane& start, const Excerpt& whole, std::span<const Job> jobs,
                                  const Poison& poison, const StageResult& first, const Criteria& criteria) {
    unsigned varying = 0;
    std::string example;
    for (unsigned repeat = 2; repeat <= options_.repeat; ++repeat) {
        Lane lane = start;
        const StageResult again = run(lane, jobs, poison, {});
        for (const auto& [resource, use] : whole.resources) {
            const Snapshot& before = first.before.at(resource.id);
            const auto difference =
                difference_between({before, first.after.at(resource.id)}, {before, again.after.at(resource.id)},
                                   resource, criteria, false, workers_);
            if (!difference) {
                continue;
            }
            if (varying++ == 0) {
                example =
                    text("run {} by {} of resource {}, first at offset {}", repeat,
                         counted(difference->differing_bytes, "byte"), raw(resource.id), difference->first_offset);
            }
            break;
        }
    }
    return varying == 0 ? ""
                        : text("{} of {} runs {} from the first: {}", varying, options_.repeat,
                               varying == 1 ? "differs" : "differ", example);
}

}  // namespace d4r::replay
