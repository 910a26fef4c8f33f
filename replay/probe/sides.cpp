// PTX is instrumented, an engine's source is compiled with its probes, and an archive is read.
#include "replay/probe/sides.h"

#include <algorithm>
#include <set>

#include "ptx/analysis/alignment.h"
#include "replay/probe/native_stages.h"

namespace d4r::replay::probe {
namespace {

// A stage's line is one of the recorded PTX, so in an edited copy the stage goes where that instruction has gone.
class MovedLines {
public:
    MovedLines(const StagedLaunch& staged, const ptx::Module& copy, const ptx::Function& kernel)
        : staged_(staged), copy_(copy), kernel_(kernel) {}

    StageSpec spec_in_copy(std::size_t index) {
        StageSpec spec = staged_.specs[index];
        if (!ptx::line_named(spec.place) || copy_.source == staged_.module.source) {
            return spec;
        }
        const ptx::ProbePoint& point = staged_.stages[index].point;
        const ptx::Function& recorded = staged_.module.functions[point.function];
        const ptx::Function& edited = counterpart_of(recorded);
        const auto [known, is_new] = alignments_.try_emplace(point.function);
        if (is_new) {
            known->second = ptx::align(staged_.module, recorded, copy_, edited);
        }
        const std::uint32_t partner = known->second.edited_of.at(point.place.instruction);
        if (partner == ptx::no_index) {
            fail("stage {}: it lacks the instruction of line {}", spec.name, staged_.stages[index].form.line);
        }
        spec.place = text("{} line {}", point.place.after ? "after" : "before", edited.instructions[partner].line);
        return spec;
    }

private:
    const ptx::Function& counterpart_of(const ptx::Function& recorded) const {
        if (recorded.is_kernel) {
            return kernel_;
        }
        const ptx::Function* const found = copy_.find_function(recorded.name);
        if (found == nullptr || found->instructions.empty()) {
            fail("it has no function {}", recorded.name);
        }
        return *found;
    }

    const StagedLaunch& staged_;
    const ptx::Module& copy_;
    const ptx::Function& kernel_;
    std::map<ptx::FunctionIndex, ptx::Alignment> alignments_;
};

class PtxSide : public Side {
public:
    PtxSide(const ArchiveReader& archive, Device& device, Work work, std::string name, const StagedLaunch& staged)
        : work_(std::move(work)), prober_(archive, device, work_), name_(std::move(name)), stages_(staged.stages) {}

    void start_from(Snapshots start, Snapshots end) {
        start_ = std::move(start);
        end_ = std::move(end);
    }

    // An edited copy has its own lines and registers, and may have lost a stage altogether.
    void place_anew(const StagedLaunch& staged) {
        const ptx::Module& module = prober_.kernel().module();
        const ptx::Function& kernel = module.functions[prober_.kernel().kernel()];
        MovedLines lines(staged, module, kernel);
        stages_.clear();
        for (std::size_t index = 0; index < staged.specs.size(); ++index) {
            try {
                const StageSpec spec = lines.spec_in_copy(index);
                PlacedStage stage = place_stages(module, kernel, std::span(&spec, 1))[0];
                const StageDump& recorded = staged.stages[index].form;
                const auto bits = [](const StageRegister& each) { return layout_of(each.type).bits(); };
                if (!std::ranges::equal(stage.form.registers, recorded.registers, {}, bits, bits)) {
                    fail("stage {} has other registers there", recorded.name);
                }
                stage.form.registers = recorded.registers;
                stage.form.matrix = recorded.matrix;
                stages_.push_back(std::move(stage));
            } catch (const Error& error) {
                lacking_[index] = text("{}: {}", name_, error.what());
            }
        }
    }

    std::string name() const override { return name_; }
    const Snapshots& unprobed() const override { return end_; }

    Dumps dump(std::span<const Dimensions> blocks, std::uint64_t limit_bytes) override {
        Dumps dumps = dump_stages(prober_, stages_, blocks, work_.plan.dispatches[0].shape.block, start_, limit_bytes);
        for (const auto& [index, reason] : lacking_) {
            dumps.stages.insert(dumps.stages.begin() + static_cast<std::ptrdiff_t>(index), std::nullopt);
            dumps.notes.push_back(reason);
        }
        return dumps;
    }

private:
    Work work_;
    Prober prober_;
    std::string name_;
    std::vector<PlacedStage> stages_;
    std::map<std::size_t, std::string> lacking_;
    Snapshots start_;
    Snapshots end_;
};

std::string name_of_job(const Job& job) {
    return job.step->is_native() ? text("{} on {}", job.step->coverage.entry, job.step->backend) : job.step->backend;
}

class NativeSide : public Side {
public:
    NativeSide(Engine& engine, const Job& job, const JobResult& result, const StagedLaunch& staged)
        : engine_(engine), job_(job), result_(result), staged_(staged) {}

    std::string name() const override { return name_of_job(job_); }
    const Snapshots& unprobed() const override { return result_.end; }

    Dumps dump(std::span<const Dimensions> blocks, std::uint64_t limit_bytes) override {
        // Its records are larger than those of instrumented PTX, and Vulkan may bind no more than 128 MB.
        constexpr std::uint64_t largest_log = 1 << 27;
        std::optional<Dumps> dumps = dump_native_stages(engine_, job_, staged_.stages, blocks, staged_.launch->shape,
                                                        result_.start, std::max(limit_bytes, largest_log));
        if (dumps) {
            return std::move(*dumps);
        }
        return {std::vector<std::optional<StageDump>>(staged_.stages.size()),
                result_.end,
                {text("{} has no D4R_PROBE; docs/probes.md shows how to add one", job_.step->coverage.entry)}};
    }

private:
    Engine& engine_;
    const Job& job_;
    const JobResult& result_;
    const StagedLaunch& staged_;
};

class SavedSide : public Side {
public:
    SavedSide(std::string name, std::vector<std::optional<StageDump>> dumps, Dimensions grid)
        : name_(std::move(name)), dumps_(std::move(dumps)), grid_(grid) {}

    std::string name() const override { return name_; }
    const Snapshots& unprobed() const override { return nothing_; }

    Dumps dump(std::span<const Dimensions> blocks, std::uint64_t /*limit_bytes*/) override {
        const std::vector<std::uint32_t> table = block_table(blocks, grid_);
        Dumps chosen{dumps_};
        for (std::optional<StageDump>& stage : chosen.stages) {
            if (stage) {
                std::erase_if(stage->samples, [&](const StageSample& sample) {
                    const std::uint64_t number = block_number(sample.block, grid_);
                    return number >= table.size() || table[number] == 0;
                });
            }
        }
        return chosen;
    }

private:
    std::string name_;
    std::vector<std::optional<StageDump>> dumps_;
    Dimensions grid_;
    Snapshots nothing_;
};

}  // namespace

std::unique_ptr<Side> side_of_job(const ArchiveReader& archive, Engine* engine, const Job& job, const JobResult& result,
                                  const StagedLaunch& staged) {
    constexpr std::uint64_t usual_log = 1 << 24;
    if (job.step->is_native()) {
        const std::vector<Dispatch>& dispatches = job.work.plan.dispatches;
        const bool is_edited_copy =
            dispatches.size() == 1 && job.excerpt.launches.size() == 1 &&
            dispatches[0].shape.grid == staged.launch->shape.grid &&
            dispatches[0].shape.block == staged.launch->shape.block &&
            engine->probed_code(job.work.modules.at(dispatches[0].module)->id, usual_log).is_ptx_file;
        if (!is_edited_copy) {
            return std::make_unique<NativeSide>(*engine, job, result, staged);
        }
    }
    auto side = std::make_unique<PtxSide>(archive, *job.device, job.work, name_of_job(job), staged);
    side->start_from(result.start, result.end);
    if (job.step->is_native()) {
        side->place_anew(staged);
    }
    return side;
}

std::unique_ptr<Side> side_of_recording(const ArchiveReader& archive, Device& device, const std::string& backend,
                                        const StagedLaunch& staged) {
    const Launch& launch = *staged.launch;
    RecordedStates recorded(archive);
    Snapshots start;
    Snapshots end;
    for (const ResourceUse& use : launch.resources) {
        start[use.resource] = recorded.of(use.before);
        end[use.resource] = recorded.of(use.after);
    }
    auto side = std::make_unique<PtxSide>(archive, device, work_for(launch, archive.checked_resources(launch)),
                                          "the recorded kernel on " + backend, staged);
    side->start_from(std::move(start), std::move(end));
    side->is_recording = true;
    return side;
}

std::unique_ptr<Side> side_of_archive(const ArchiveReader& archive, std::string name, const StagedLaunch& staged,
                                      std::vector<Dimensions>& blocks) {
    const Dimensions grid = staged.launch->shape.grid;
    std::vector<std::optional<StageDump>> dumps(staged.stages.size());
    std::set<std::uint64_t> numbers;
    for (StageDump& saved : archive.stage_dumps(staged.launch->index)) {
        const auto stage = std::ranges::find(staged.specs, saved.name, &StageSpec::name);
        if (stage != staged.specs.end() && !saved.is_reference) {
            for (const StageSample& sample : saved.samples) {
                numbers.insert(block_number(sample.block, grid));
            }
            dumps[stage - staged.specs.begin()] = std::move(saved);
        }
    }
    if (numbers.empty()) {
        fail("{} has none of these stages for the launch; save them with the same stages and -o", name);
    }
    for (const std::uint64_t number : blocks.empty() ? numbers : std::set<std::uint64_t>()) {
        blocks.push_back(block_numbered(number, grid));
    }
    return std::make_unique<SavedSide>(std::move(name), std::move(dumps), grid);
}

}  // namespace d4r::replay::probe
