// d4r-archive: looks into an archive, checks it, and takes it apart.
#include "commands/cache_folder.h"
#include "commands/command_line.h"
#include "formats/archive/verify.h"
#include "formats/inspect/extract.h"
#include "formats/inspect/summary.h"
#include "formats/names.h"
#include "formats/output/terminal.h"
#include "replay/engine/export_model.h"

namespace d4r {
namespace {

constexpr const char* archive_footer = R"(Examples:
  d4r-archive info run.d4r
  d4r-archive verify run.d4r
  d4r-archive extract run.d4r --launch 12 -o dump
  d4r-archive export-model run.d4r -o model)";

constexpr const char* info_footer = R"(A selection lists its launches, and one launch is shown in detail.

Examples:
  d4r-archive info run.d4r --json
  d4r-archive info run.d4r --frames 3
  d4r-archive info run.d4r --launch 12)";

constexpr const char* verify_footer =
    R"(Exit status: 0 if the archive is sound and complete, 1 if it is damaged or incomplete,
2 if the file cannot be opened as an archive.

Example:
  d4r-archive verify run.d4r)";

constexpr const char* extract_footer =
    R"(Without --arguments, --buffers, --images or --modules it writes all four. Each launch
gets a folder, whose launch.json describes its resources and names their files.

Examples:
  d4r-archive extract run.d4r --frames 3 --kernel encode -o dump
  d4r-archive extract run.d4r --modules -o code)";

constexpr const char* export_model_footer =
    R"(Writes each stage's weights, argument template, bindings and compiled shader, and an
engine.json that replays them. The folder holds the captured program's weights.

Examples:
  d4r-archive export-model run.d4r -o model
  d4r-archive export-model run.d4r -o model --engine engine.json --stage-map stages.json)";

struct ArchiveArguments {
    std::string path;
    Selection selection;
    bool json = false;
    bool list = false;
    bool allow_incomplete = false;
    std::string folder = "extracted";
    inspect::ExtractParts parts;
    replay::ExportRequest model;
};

std::vector<LaunchEntry> selected_launches(const ArchiveReader& archive, const Selection& selection) {
    std::vector<LaunchEntry> launches = archive.launches(selection);
    if (launches.empty()) {
        fail("the selection matches none of its {}", counted(archive.launch_count(), "launch", "launches"));
    }
    return launches;
}

int run_info(const ArchiveArguments& arguments) {
    const ArchiveReader archive(arguments.path);
    std::optional<std::vector<LaunchEntry>> listed;
    if (!arguments.selection.is_everything()) {
        listed = selected_launches(archive, arguments.selection);
    } else if (arguments.list) {
        listed = archive.launches();
    }
    print(stdout, (arguments.json ? inspect::info_json : inspect::info_text)(arguments.path, archive, listed));
    return exit_pass;
}

int run_verify(const ArchiveArguments& arguments) {
    Progress progress;
    const Verification result = verify_archive(
        arguments.path, [&progress](std::uint64_t done, std::uint64_t total) { progress.show("chunks", done, total); });
    progress.clear();
    const std::string path = printable(arguments.path);
    if (!result.damage.empty()) {
        constexpr std::size_t most_listed = 50;
        for (const std::string& damage : std::span(result.damage).first(std::min(result.damage.size(), most_listed))) {
            print(stdout, text("{}\n", printable(damage)));
        }
        print(stdout, text("FAIL: {} is damaged ({})\n", path, counted(result.damage.size(), "fault")));
        return exit_fail;
    }
    const std::string sound = text("{} and {} ({} expanded) are sound", counted(result.launches, "launch", "launches"),
                                   counted(result.chunks, "chunk"), byte_count_text(result.expanded_bytes));
    const std::vector<std::string> shortcomings = inspect::Summary(ArchiveReader(arguments.path)).shortcomings();
    for (const std::string& reason : shortcomings) {
        print(stdout, text("The archive is incomplete: {}.\n", printable(reason)));
    }
    if (!shortcomings.empty() && !arguments.allow_incomplete) {
        print(stdout, text("FAIL: {} is incomplete, but its {}; --allow-incomplete accepts that\n", path, sound));
        return exit_fail;
    }
    print(stdout, text("PASS: {}: {}\n", path, sound));
    return exit_pass;
}

int run_extract(const ArchiveArguments& arguments) {
    const ArchiveReader archive(arguments.path);
    inspect::ExtractParts parts = arguments.parts;
    if (!parts.arguments && !parts.buffers && !parts.images && !parts.modules) {
        parts = {true, true, true, true};
    }
    const std::vector<LaunchEntry> launches = selected_launches(archive, arguments.selection);
    Progress progress;
    const inspect::Extracted extracted = inspect::extract(
        archive, launches, parts, arguments.folder,
        [&progress](std::uint64_t done, std::uint64_t total) { progress.show("launches", done, total); });
    progress.clear();
    for (const std::string& gap : archive.gaps()) {
        print(stderr, text("d4r-archive: the archive is incomplete: {}\n", printable(gap)));
    }
    print(stderr, text("d4r-archive: wrote {} ({}) from {} to {}\n", counted(extracted.files, "file"),
                       byte_count_text(extracted.bytes), counted(launches.size(), "launch", "launches"),
                       printable(arguments.folder)));
    return exit_pass;
}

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
    command.flag("--overwrite", model.overwrite, "Write into a folder that is not empty");
}

int run_export_model(const ArchiveArguments& arguments) {
    replay::ExportRequest request = arguments.model;
    request.cache_folder = cache_folder();
    const replay::ExportedModel model = replay::export_model(ArchiveReader(arguments.path), request);
    const auto say = [](const std::string& line) { print(stderr, text("d4r-archive: {}\n", printable(line))); };
    say(text("wrote {} of frame {} to {}", counted(model.stages, "stage"), model.frame, request.folder));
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

int archive_main(int argument_count, char** words) {
    CommandLine line("d4r-archive", "Looks into a recording, checks it, and takes it apart.", archive_footer);
    ArchiveArguments arguments;
    const auto subcommand = [&](const std::string& name, const std::string& description, const std::string& footer) {
        Command command = line.command().subcommand(name, description, footer);
        command.positional("ARCHIVE", arguments.path, "A recording that d4r-capture wrote");
        return command;
    };

    Command info = subcommand("info", "Says what an archive holds, and whether it is complete", info_footer);
    info.flag("--json", arguments.json, "Print JSON");
    info.flag("--list", arguments.list, "List every launch");
    info.selection(arguments.selection);

    Command verify = subcommand("verify", "Checks every checksum, digest and reference", verify_footer);
    verify.flag("--allow-incomplete", arguments.allow_incomplete, "Pass if what the archive does hold is sound");

    Command extract =
        subcommand("extract", "Writes argument blocks, buffers, images and modules as files", extract_footer);
    extract.option("-o,--output", "FOLDER", arguments.folder, "Where to write");
    extract.selection(arguments.selection);
    extract.flag("--arguments", arguments.parts.arguments, "Write argument blocks");
    extract.flag("--buffers", arguments.parts.buffers, "Write buffers and module globals, before and after");
    extract.flag("--images", arguments.parts.images, "Write images as raw texels, before and after");
    extract.flag("--modules", arguments.parts.modules, "Write modules and their PTX");

    Command export_model = subcommand("export-model", "Writes a model directory from one frame", export_model_footer);
    declare_export_model(export_model, arguments.model);

    return line.run(argument_count, words, [&] {
        try {
            if (export_model.was_chosen()) {
                return run_export_model(arguments);
            }
            return (info.was_chosen() ? run_info : verify.was_chosen() ? run_verify : run_extract)(arguments);
        } catch (const Error& error) {
            fail("{}: {}", arguments.path, error.what());
        }
    });
}

}  // namespace
}  // namespace d4r

// NOLINTNEXTLINE(bugprone-exception-escape): CommandLine::run catches what its work throws
int main(int argument_count, char** arguments) {
    return d4r::archive_main(argument_count, arguments);
}
