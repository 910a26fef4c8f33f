// Chooses the stages and the two sides for each launch, and puts what they show into its result.
#include "replay/probe/stage_inspector.h"

#include <algorithm>

#include "formats/files.h"
#include "formats/inspect/stage_export.h"
#include "formats/overwriting.h"
#include "replay/probe/auto_stages.h"
#include "replay/probe/stage_comparison.h"
#include "replay/probe/stage_file.h"
#include "replay/session.h"

namespace d4r::replay::probe {
namespace {

// The job whose launches include this one, with its result.
std::pair<const Job&, const JobResult&> job_with(const Launch& launch, std::span<const Job> jobs,
                                                 std::span<const JobResult> results) {
    const auto job =
        std::ranges::find_if(jobs, [&](const Job& each) { return each.excerpt.launches.back().index >= launch.index; });
    return {*job, results[job - jobs.begin()]};
}

// Launches that are compared together have one report, in which a later launch's steps come later.
void merge_into(std::optional<compare::ProbeReport>& whole, compare::ProbeReport part, std::size_t position) {
    constexpr std::uint64_t steps_per_launch = 1 << 24;
    if (!whole) {
        whole = {part.reference, part.replay};
    }
    for (compare::StageOutcome& stage : part.stages) {
        for (compare::StageMismatch& mismatch : stage.mismatches) {
            mismatch.step = std::min<std::uint64_t>(UINT32_MAX, mismatch.step + position * steps_per_launch);
        }
        whole->stages.push_back(std::move(stage));
    }
    whole->notes.insert(whole->notes.end(), part.notes.begin(), part.notes.end());
    whole->changed_result |= part.changed_result;
    whole->error = whole->error.empty() ? part.error : whole->error;
}

class StageInspector final : public Inspector {
public:
    explicit StageInspector(ProbeOptions options) : options_(std::move(options)) {}

    // A debug build's slots are no part of its output.
    void prepare(const Inspection& inspection, Criteria& criteria) override {
        for (const Job& job : options_.set.slots ? inspection.jobs : inspection.jobs.first(0)) {
            for (const Launch& launch : job.excerpt.launches) {
                try {
                    const StagedLaunch staged = stage(inspection, job, launch, options_.set);
                    if (!staged.stages.empty() && job.step->is_native()) {
                        const Slots slots = slots_of(staged, *options_.set.slots);
                        criteria.rules[slots.resource()].ignored.push_back(slots.range());
                    }
                } catch (const Error&) {
                    continue;  // inspect() meets the same error, and reports it
                }
            }
        }
    }

    void inspect(const Inspection& inspection, StageVerdict& verdict) override {
        compare::LaunchResult& result = verdict.launches.front();
        std::size_t position = 0;
        for (const Job& job : inspection.jobs) {
            for (const Launch& launch : job.excerpt.launches) {
                try {
                    inspect_launch(inspection, job, launch, position, verdict);
                } catch (const LaunchFault& fault) {
                    const std::string message = text("with probes: {}", fault.what());
                    if (fault.poisons_process()) {
                        throw LaunchFault(message, true);
                    }
                    merge_into(result.probes, {.error = message}, position);
                } catch (const Error& error) {
                    merge_into(result.probes, {.error = error.what()}, position);
                }
                ++position;
            }
        }
        // A gate allows for differences on the way to the output too.
        if (result.probes && result.probes->first_different() != nullptr && result.tolerance.is_exact()) {
            result.probes->fails = true;
        }
    }

private:
    StagedLaunch stage(const Inspection& inspection, const Job& job, const Launch& launch, const StageSet& set) const {
        StagedLaunch staged{&launch, &job.excerpt, stages_for_kernel(set.stages, launch.kernel, nullptr)};
        if (staged.specs.empty() && !options_.auto_stages) {
            return staged;
        }
        staged.module = find_kernel_source(job.device->code_of(launch.module, {}), launch.kernel,
                                           inspection.setup.archive.provenance().compute_capability)
                            .module;
        const ptx::Module& module = staged.module;
        const ptx::Function& kernel = *module.find_kernel(launch.kernel);
        if (const std::optional<ptx::Problem> problem = ptx::first_problem(module, kernel)) {
            fail("line {}: {}", problem->line, problem->message);
        }
        staged.specs = stages_for_kernel(set.stages, launch.kernel, options_.auto_stages ? &kernel : nullptr);
        staged.stages = place_stages(module, kernel, staged.specs);
        return staged;
    }

    static Slots slots_of(const StagedLaunch& staged, const SlotLayout& layout) {
        if (staged.stages.size() != 1) {
            fail("slots hold one stage at a time, and it has {}; choose one with --stage", staged.stages.size());
        }
        return {layout, *staged.launch, *staged.excerpt, staged.stages[0].form};
    }

    // Null where there is nothing to compare with: the recorded kernel against a recording, which has no stages.
    static std::unique_ptr<Side> reference_side(const Inspection& inspection, const Job& job,
                                                const StagedLaunch& staged, const StageVerdict& verdict,
                                                std::vector<Dimensions>& blocks) {
        const Setup& setup = inspection.setup;
        if (!inspection.reference_jobs.empty()) {
            const auto [other, result] = job_with(*staged.launch, inspection.reference_jobs, verdict.reference_jobs);
            return side_of_job(setup.archive, setup.baseline.get(), other, result, staged);
        }
        if (setup.reference_archive) {
            return side_of_archive(*setup.reference_archive, setup.options.reference, staged, blocks);
        }
        if (job.step->is_native() && inspection.fallback != nullptr) {
            return side_of_recording(setup.archive, *inspection.fallback, inspection.fallback_name, staged);
        }
        return nullptr;
    }

    void inspect_launch(const Inspection& inspection, const Job& job, const Launch& launch, std::size_t position,
                        StageVerdict& verdict) const {
        compare::LaunchResult& result = verdict.launches.front();
        const bool differs = result.verdict != compare::LaunchVerdict::identical;
        StageSet set = options_.set;
        if (set.stages.empty() && options_.engine_stages && differs && !job.step->coverage.stage_file.empty()) {
            set = read_stage_file(job.step->coverage.stage_file);
            set.blocks = options_.set.blocks.empty() ? set.blocks : options_.set.blocks;
        }
        const StagedLaunch staged = stage(inspection, job, launch, set);
        if (staged.stages.empty()) {
            return;
        }
        const Setup& setup = inspection.setup;
        std::vector<Dimensions> blocks =
            set.blocks.empty() ? std::vector<Dimensions>() : blocks_in(set.blocks, launch.shape.grid);
        const JobResult& replayed = job_with(launch, inspection.jobs, verdict.jobs).second;
        const std::unique_ptr<Side> reference = reference_side(inspection, job, staged, verdict, blocks);
        const std::unique_ptr<Side> replay = side_of_job(setup.archive, setup.engine.get(), job, replayed, staged);
        StageFindings findings = set.slots
                                     ? inspect_slots(setup, staged, *set.slots, reference ? *reference : *replay,
                                                     job.step->is_native() ? replay.get() : nullptr, replayed)
                                     : compare_stages(staged, *replay, reference.get(), blocks, differs && reference);
        if (!options_.export_folder.empty()) {
            FileWriter files;
            export_stage_dumps(findings.dumps, options_.export_folder, files);
        }
        if (!setup.options.output.empty()) {
            std::ranges::move(findings.dumps, std::back_inserter(verdict.dumps));
        }
        merge_into(result.probes, std::move(findings.report), position);
    }

    StageFindings inspect_slots(const Setup& setup, const StagedLaunch& staged, const SlotLayout& layout,
                                Side& reference, const Side* native, const JobResult& replayed) const {
        const Slots slots = slots_of(staged, layout);
        std::optional<Bytes> stored;
        std::string source = layout.from;
        if (layout.from == "recording") {
            const Content& after = staged.excerpt->find(slots.resource())->use.after;
            stored = slots.bytes_in(RecordedStates(setup.archive).of(after));
            source = "the recording";
        } else if (layout.from == "replay" || (layout.from.empty() && native != nullptr)) {
            stored = slots.bytes_in(replayed.after.at(slots.resource()));
            source = native != nullptr ? native->name() : "the replay";
        } else if (!layout.from.empty()) {
            stored = slots.bytes_in_file(layout.from);
        }
        StageFindings findings = compare_slots(staged, slots, reference, stored, source);
        if (!options_.export_folder.empty()) {
            const StageDump& produced = findings.dumps.front();
            const std::filesystem::path path = options_.export_folder / (export_stem(produced) + ".slots.bin");
            refuse_to_overwrite(std::array{NamedInput{layout.from, "the file of slots"}}, "", path);
            write_file(path, slots.produce(produced));
        }
        return findings;
    }

    ProbeOptions options_;
};

}  // namespace

std::vector<StageSpec> stages_for_kernel(std::span<const StageSpec> stages, const std::string& kernel,
                                         const ptx::Function* proposed_for) {
    std::vector<StageSpec> own;
    const auto is_new = [&own](const StageSpec& stage) {
        return std::ranges::count(own, stage.name, &StageSpec::name) == 0;
    };
    for (const StageSpec& stage : stages) {
        if (stage.kernel.empty() ||
            KernelPattern(stage.kernel, "kernel", KernelPattern::Extent::whole_name).matches(kernel)) {
            if (!is_new(stage)) {
                fail("two of its stages are named {}", stage.name);
            }
            own.push_back(stage);
        }
    }
    for (StageSpec& stage : proposed_for != nullptr ? propose_stages(*proposed_for) : std::vector<StageSpec>()) {
        if (is_new(stage)) {
            own.push_back(std::move(stage));
        }
    }
    return own;
}

InspectorFactory stage_inspector(ProbeOptions options) {
    return [options = std::move(options)] { return std::make_unique<StageInspector>(options); };
}

}  // namespace d4r::replay::probe
