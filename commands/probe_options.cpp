// Collects stages from the command line, and refuses a run in which none of them was dumped.
#include "commands/probe_options.h"

#include <algorithm>
#include <set>

#include "formats/files.h"
#include "formats/overwriting.h"
#include "replay/engine/describe.h"
#include "replay/probe/probed_run.h"
#include "replay/probe/stage_file.h"
#include "replay/probe/stage_inspector.h"

namespace d4r {
namespace {

using namespace replay::probe;

// Gives an error in an option's value the option's name.
template <typename Take>
std::function<void(const std::string&)> named_taker(std::string_view option, Take take) {
    return [option, take](const std::string& value) {
        try {
            take(value);
        } catch (const Error& error) {
            fail("{} {}: {}", option, value, error.what());
        }
    };
}

class ProbeFeature final : public ReplayFeature {
public:
    void declare(Command command) override {
        const auto add_probe = [this](const std::string& value) {
            probes_.push_back(parse_probe(value, probes_.size() + 1));
        };
        command.repeated_option("--probe", "[NAME=]PLACE[:REGISTERS[:EXECUTIONS]]", named_taker("--probe", add_probe),
                                "Dump registers at a PTX line, a label or a counted instruction, such as "
                                "'after mma 3:%r10-%r13:last', and compare them with the reference's");
        command.option("--stages", "FILE", file_, "The same for the stages of a stage file");
        command.flag("--auto-stages", auto_stages_,
                     "The same for stages at each kernel's mma phases, barriers and last stores");
        command.option("--stage", "NAME,...", only_, "Of the stage file, only these stages");
        command.option("--blocks", "X[,Y[,Z]];...",
                       named_taker("--blocks", [this](const std::string& value) { blocks_ = parse_blocks(value); }),
                       "The blocks to dump, such as '4,1', '0-3,2;7,7' or 'all' (default: as many as fit)");
        command.option("--slots", "default|KEY=VALUE,...",
                       named_taker("--slots", [this](const std::string& value) { slots_ = parse_slots(value); }),
                       "Compare one stage with a debug build's slots: argument, resource, base, size, row, plane, "
                       "blocks, threads, from");
        command.option("--save-stages", "FILE", saved_file_,
                       "Write the stages, with the proposed ones, as a stage file");
        command.option("--export-stages", "FOLDER", export_folder_, "Write the dumps as .npy files");
    }

    void prepare(replay::ReplayOptions& options) override {
        if (file_.empty() && !only_.empty()) {
            fail("--stage needs --stages");
        }
        protect_input(file_, "the stage file");
        try {
            wanted_ = {file_.empty() ? StageSet() : read_stage_file(file_), auto_stages_, false, export_folder_};
            keep_only_named();
        } catch (const Error& error) {
            file_problem_ = error.what();
            return;
        }
        wanted_.set.stages.insert(wanted_.set.stages.end(), probes_.begin(), probes_.end());
        wanted_.set.blocks = blocks_.empty() ? wanted_.set.blocks : blocks_;
        wanted_.set.slots = slots_ ? slots_ : wanted_.set.slots;
        if (!is_wanted()) {
            if (!blocks_.empty() || slots_ || !saved_file_.empty() || !export_folder_.empty()) {
                fail("--blocks, --slots, --save-stages and --export-stages need --probe, --stages or --auto-stages");
            }
            return;
        }
        if (const std::optional<SlotLayout>& slots = wanted_.set.slots) {
            if (!wanted_.set.blocks.empty()) {
                fail("the slots say which blocks there are; leave out the choice of blocks");
            }
            protect_input(slots->from == "replay" || slots->from == "recording" ? "" : slots->from, "the slots");
        }
        if (std::error_code ignored; !saved_file_.empty() && std::filesystem::exists(saved_file_, ignored)) {
            fail("--save-stages {}: it exists; name another file, or remove it", saved_file_);
        }
        if (std::error_code problem; !export_folder_.empty()) {
            std::filesystem::create_directories(export_folder_, problem);
            if (problem) {
                fail("--export-stages {}: {}", export_folder_, problem.message());
            }
        }
        options.make_inspector = stage_inspector(wanted_);
    }

    // A bad stage file is reported as a bad manifest is, so that no earlier pass is left standing.
    std::optional<int> take_over(const ReplayArguments& arguments, const replay::ReplayOptions& options) override {
        if (file_problem_.empty()) {
            return std::nullopt;
        }
        compare::Report report;
        report.archive = arguments.archives.front();
        report.shard = options.shard;
        report.failure = file_problem_;
        return arguments.reports.deliver({&report, 1}, "");
    }

    void finish(const replay::ReplayOptions& options, compare::Report& report) override {
        if (!is_wanted() || !report.failure.empty()) {
            return;
        }
        if (!saved_file_.empty()) {
            save_stages(options);
        }
        if (!report.launches.empty() && !options.gates.allow_empty && !has_dumped(report)) {
            std::optional<compare::ProbeReport>& probes = report.launches.front().probes;
            probes = probes.value_or(compare::ProbeReport());
            if (probes->error.empty()) {
                probes->error =
                    "no stage was dumped in any launch: none is for these kernels, none was reached, or "
                    "the engine emits none; --allow-empty lets that pass";
            }
        }
    }

private:
    bool is_wanted() const { return auto_stages_ || !wanted_.set.stages.empty(); }

    static bool has_dumped(const compare::Report& report) {
        return std::ranges::any_of(report.launches, [](const compare::LaunchResult& launch) {
            return !launch.was_compared() ||
                   (launch.probes &&
                    (!launch.probes->error.empty() ||
                     std::ranges::any_of(launch.probes->stages, [](const compare::StageOutcome& stage) {
                         return stage.values != 0 || stage.verdict == compare::StageVerdict::dumped;
                     })));
        });
    }

    void keep_only_named() {
        std::vector<StageSpec>& stages = wanted_.set.stages;
        const std::vector<std::string> names = split_list(only_, ",");
        for (const std::string& name : names) {
            if (std::ranges::count(stages, name, &StageSpec::name) == 0) {
                fail("--stage {}: {} has no such stage", name, file_);
            }
        }
        std::erase_if(stages, [&](const StageSpec& stage) {
            return !names.empty() && std::ranges::count(names, stage.name) == 0;
        });
    }

    void save_stages(const replay::ReplayOptions& options) {
        const ArchiveReader archive(options.archive);
        for (const LaunchEntry& entry : archive.launches(options.selection)) {
            const Launch launch = archive.launch(entry);
            if (launch.module == ModuleId{} || !saved_kernels_.insert(launch.kernel).second) {
                continue;
            }
            try {
                const Module record = archive.module(launch.module);
                replay::ModuleCode code{record.id, archive.read(record.image)};
                for (const LinkInput& input : record.link_inputs) {
                    code.link_inputs.push_back({input.type, archive.read(input.image)});
                }
                const ptx::Module module =
                    find_kernel_source(code, launch.kernel, archive.provenance().compute_capability).module;
                const ptx::Function* kernel = module.find_kernel(launch.kernel);
                const bool proposes = auto_stages_ && kernel->problems.empty();
                for (StageSpec& stage :
                     stages_for_kernel(wanted_.set.stages, launch.kernel, proposes ? kernel : nullptr)) {
                    stage.kernel = replay::engine::literal_pattern(launch.kernel);
                    saved_.push_back(std::move(stage));
                }
            } catch (const Error&) {
                continue;  // the launch's result says why it has no stages
            }
        }
        if (!saved_.empty()) {
            write_file(saved_file_, bytes_of(stage_file_text(saved_)));
        }
    }

    std::vector<StageSpec> probes_;
    std::string file_;
    std::string file_problem_;
    std::string only_;
    bool auto_stages_ = false;
    std::vector<BlockRange> blocks_;
    std::optional<SlotLayout> slots_;
    std::string saved_file_;
    std::string export_folder_;
    ProbeOptions wanted_;
    std::set<std::string> saved_kernels_;
    std::vector<StageSpec> saved_;
};

}  // namespace

std::unique_ptr<ReplayFeature> make_probe_feature() {
    return std::make_unique<ProbeFeature>();
}

void request_stage_probes(replay::ReplayOptions& options) {
    if (!options.make_inspector && options.make_engine) {
        options.make_inspector = stage_inspector({.engine_stages = true});
    }
}

}  // namespace d4r
