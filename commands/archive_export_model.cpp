// d4r-archive export-model: one frame as a model directory.
#include <set>

#include "commands/archive_command.h"
#include "commands/cache_folder.h"
#include "commands/translation_options.h"
#include "formats/overwriting.h"
#include "replay/engine/export_model.h"

namespace d4r {
namespace {

constexpr const char* export_model_footer =
    R"(Writes each stage's weights, argument template, bindings and compiled shader, and an
engine.json that replays them. The folder holds the captured program's weights.

Examples:
  d4r-archive export-model run.d4r -o model
  d4r-archive export-model run.d4r -o model --engine engine.json --stage-map stages.json)";

void declare_export_model(Command command, replay::ExportRequest& model) {
    const auto frame = [&model](const std::string& word) {
        const NumberRanges frames(word, "--frame");
        model.frame = frames.last();
        if (frames.ranges().front().first != model.frame) {
            fail("--frame {}: expected one frame", word);
        }
    };
    const auto kernel = [&model](const std::string& pattern) { model.kernel = {pattern, "--kernel"}; };
    command.option("-o,--output", "FOLDER", model.folder, "Where to write");
    command.option("--frame", "N", frame, "The frame to take (default: the archive's second, or its only one)");
    command.option("--kernel", "REGEX", kernel, "Only kernels whose name contains a match");
    command.option("--engine", "FILE", model.engine, "The manifest whose kernels are compiled into the model");
    command.option("--weights", "LIST", model.weights,
                   "KERNEL:OFFSET[:BYTES] or KERNEL:none, with commas between: where a kernel's weights are (default: "
                   "what it points to and nothing changes)");
    command.option("--stage-map", "FILE", model.stage_map,
                   R"(Write d4r's rr.txt too. The file names each stage's kernel: {"enc0": "encoder0"})");
    declare_translation_choices(command, model.translation);
    command.flag("--recorded-code", model.keeps_recorded_code, "Leave stages that have no shader as PTX, untranslated");
    command.flag("--overwrite", model.overwrite, "Write into a folder that is not empty");
}

int report_model(const replay::ExportRequest& request, const replay::ExportedModel& model) {
    say(text("wrote {} of frame {} to {}", counted(model.stages, "stage"), model.frame, request.folder));
    if (model.translated != 0) {
        say(text("translated {} from PTX ({})", counted(model.translated, "stage"),
                 replay::mode_name(request.translation.relaxed)));
    }
    std::string stages;
    for (const std::string& stage : model.without_shader) {
        stages += (stages.empty() ? "" : ", ") + stage;
    }
    if (!stages.empty()) {
        say("these have no shader yet, and replay as recorded: " + stages);
    }
    for (const std::string& warning : model.warnings) {
        say(warning);
    }
    say(text("warning: {} holds the captured program's weights ({}) and code; do not publish it unless they are yours",
             request.folder, byte_count_text(model.weight_bytes)));
    return exit_pass;
}

class ExportModelCommand : public ArchiveCommand {
public:
    Command declare(Command parent) override {
        Command command =
            subcommand(parent, "export-model", "Writes a model directory from one frame", export_model_footer);
        declare_export_model(command, request_);
        regeneration.declare(command);
        return command;
    }

    int run() override {
        protect_input(request_.engine, "the engine");
        protect_input(request_.stage_map, "the stage map");
        request_.cache_folder = cache_folder();
        const auto full = regeneration.open(path, {.frames = {text("{}", frame()), "--frame"}});
        Progress progress;
        request_.progress = shown_on(progress, "stages");
        const replay::ExportedModel model = replay::export_model(ArchiveReader(full->path()), request_);
        progress.clear();
        return report_model(request_, model);
    }

private:
    // The one that will be exported, so that no other has to be regenerated.
    std::uint64_t frame() const {
        std::set<std::uint64_t> frames;
        for (const LaunchEntry& entry : ArchiveReader(path).launches()) {
            frames.insert(std::max<std::uint64_t>(entry.frame, 1));
        }
        return request_.frame != 0 ? request_.frame
               : frames.empty()    ? 1
                                   : *std::next(frames.begin(), frames.size() > 1 ? 1 : 0);
    }

    replay::ExportRequest request_;
};

}  // namespace

std::unique_ptr<ArchiveCommand> make_export_model_command() {
    return std::make_unique<ExportModelCommand>();
}

}  // namespace d4r
