// d4r-replay: replays an archive, and says whether the results are the recorded ones.
#include "replay/replay.h"

#include <unistd.h>

#include <filesystem>

#include "commands/backends.h"
#include "commands/command_line.h"
#include "commands/watch.h"
#include "formats/files.h"
#include "formats/names.h"
#include "formats/output/terminal.h"
#include "replay/child_process.h"
#include "replay/engine/scaffold.h"

namespace d4r {
namespace {

constexpr const char* replay_footer =
    R"(Exit status: 0 if it passes; 1 for a difference, a failed gate, a kernel fault or a finding of --check;
2 if the job could not be done, or could be done only in part.

Examples:
  d4r-replay run.d4r
  d4r-replay run.d4r --backend cpu --frames 3-5 --kernel encode --json report.json
  d4r-replay run.d4r --launch 12 --check
  d4r-replay run.d4r --scaffold encode
  d4r-replay run.d4r --engine engine.json --require-native --chained
  d4r-replay day.d4r night.d4r --engine new.json --baseline old.json)";

struct ReplayArguments {
    replay::ReplayOptions options;
    std::vector<std::string> archives;
    std::string backend;
    std::string device;
    std::string baseline;
    std::string scaffold;
    std::string driver;
    std::string numerics;
    std::string json;
    std::optional<double> timeout;
    bool all = false;
    bool watch = false;
};

void declare_engine_options(Command command, ReplayArguments& arguments) {
    replay::ReplayOptions& options = arguments.options;
    command.option("--engine", "FILE", options.engine,
                   "Replace kernels with your own: a manifest, a model directory or a folder of .hsaco files");
    command.option("--scaffold", "KERNEL", arguments.scaffold,
                   "Replay nothing, but write an empty shader for this kernel (or a HIP or CUDA kernel, by --backend) "
                   "and a manifest (engine.json, or --engine)");
    command.flag("--require-native", options.gates.require_native,
                 "Fail if the engine leaves any launch to the fallback");
    command.option("--device", "[BACKEND=]N|NAME,...", arguments.device,
                   "The GPU, by its index from 0 or a part of its name; for one back end, or for all");
    command.flag("--chained", options.chained,
                 "Feed replayed results to later launches and frames (default: each starts from its recorded state)");
    command.option("--reference", "recorded|cpu|cuda|ARCHIVE", options.reference,
                   "Compare with the recording (the default), with the recorded kernels run again on a back end, or "
                   "with another archive of the same launches");
    command.flag("--poison", options.poison,
                 "First scramble the bytes that the recorded kernel writes without reading, so that a kernel that "
                 "writes nothing cannot pass");
    command.option("--repeat", "N", options.repeat, "Run each launch N times, and fail it if the results vary");
    command.option("-o,--output", "FILE", options.output, "Write the replayed run as an archive");
    command.flag("--time", options.time, "Time each stage warm, and list its registers, shared memory and spills");
    command.option("--time-runs", "N", options.timed_runs,
                   "Timed runs of each launch (default: 3 to 31, by its length)");
    command.option("--baseline", "FILE", arguments.baseline,
                   "Judge and time --engine against this other engine, in one before-and-after table");
    command.flag("--watch", arguments.watch, "Replay again whenever the engine's manifest or one of its files changes");
}

void declare(Command command, ReplayArguments& arguments) {
    replay::ReplayOptions& options = arguments.options;
    command.positional("ARCHIVE", arguments.archives, "One or more recordings that d4r-capture wrote");
    command.choice("--backend", {"cpu", "cuda", "vulkan", "hip"}, arguments.backend,
                   "Where the recorded kernels run (default: cuda if a driver is present, else cpu). vulkan and hip "
                   "run only an engine's kernels, and leave the rest to the default");
    command.option("--driver", "system|cpu|PATH", arguments.driver,
                   "The libcuda of the cuda back end: the system's, the software driver, or a library such as ZLUDA's");
    command.selection(options.selection);
    command.option("--min-psnr", "DB", options.gates.min_psnr,
                   "Let images differ down to this PSNR; buffers too, where the engine gives their types (default: "
                   "everything must be identical)");
    declare_engine_options(command, arguments);
    command.option("--json", "FILE", arguments.json, "Write the report as JSON too; with -, in place of the table");
    command.flag("--all", arguments.all, "List every launch, even if there are more than 100");
    command.flag("--check", options.check,
                 "On cpu, find what hardware hides: stray and misaligned accesses, reads of unwritten shared memory, "
                 "shared-memory races and divergent barriers");
    command.choice("--numerics", replay::numerics_names(), arguments.numerics,
                   "On cpu, whose arithmetic to reproduce (default: the recorded device's)");
    command.option("--timeout", "SECONDS", arguments.timeout,
                   "Stop and fail a kernel that runs longer (default: no limit)");
    command.option("--threads", "N", options.threads, "Threads to use (default: one for each processor)");
    command.flag("--allow-flawed", options.gates.allow_flawed,
                 "Replay and judge launches marked as raced or incomplete");
    command.flag("--allow-skipped", options.gates.allow_skipped, "Pass although launches were refused or flawed");
    command.flag("--allow-incomplete", options.gates.allow_incomplete,
                 "Pass although the archive is cut short or has gaps");
    command.flag("--allow-empty", options.gates.allow_empty, "Pass although no launch was compared");
    command.flag("--allow-unchecked-caps", options.gates.allow_unchecked_caps,
                 "Pass although the device does not tell a figure that the engine caps");
}

// An option that only one back end has chooses that one, unless the reference or the engine may need it.
std::vector<std::string> fallbacks_for(const ReplayArguments& arguments) {
    const replay::ReplayOptions& options = arguments.options;
    const bool is_named = arguments.backend == "cpu" || arguments.backend == "cuda";
    if (!is_named && !arguments.backend.empty() && options.engine.empty()) {
        fail("the {} back end runs only an engine's kernels; name one with --engine", arguments.backend);
    }
    const bool has_driver = !arguments.driver.empty();
    const bool driver_is_spoken_for = options.reference == "cuda" || (is_named && !options.engine.empty());
    const bool wants_cuda = arguments.backend == "cuda" || (has_driver && !driver_is_spoken_for);
    const bool wants_cpu =
        arguments.backend == "cpu" || options.check || (!arguments.numerics.empty() && options.reference != "cpu");
    if (wants_cuda && wants_cpu) {
        fail("--driver belongs to --backend cuda, and --check and --numerics to --backend cpu; choose one of the two");
    }
    if (wants_cuda || wants_cpu) {
        return {wants_cuda ? "cuda" : "cpu"};
    }
    return {"cuda", "cpu"};
}

void choose_reference(const ReplayArguments& arguments, replay::ReplayOptions& options) {
    using compare::ReferenceKind;
    if (!arguments.baseline.empty()) {
        if (!options.reference.empty()) {
            fail("--baseline is the reference; leave out --reference");
        }
        options.reference_kind = ReferenceKind::engine;
        options.reference = arguments.baseline;
        options.make_baseline = engine_factory(arguments.baseline);
        options.time = true;
    } else if (options.reference == "cpu" || options.reference == "cuda") {
        options.reference_kind = ReferenceKind::backend;
    } else if (options.reference == "recorded" || options.reference.empty()) {
        options.reference.clear();
    } else {
        options.reference_kind = ReferenceKind::archive;
    }
}

bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other) {
    std::error_code problem;
    return !one.empty() && !other.empty() &&
           (std::filesystem::equivalent(one, other, problem) ||
            std::filesystem::absolute(one).lexically_normal() == std::filesystem::absolute(other).lexically_normal());
}

void check_usage(const ReplayArguments& arguments, const replay::ReplayOptions& options) {
    const std::initializer_list<std::pair<const char*, bool>> engine_options = {
        {"--require-native", options.gates.require_native},
        {"--baseline", !arguments.baseline.empty()},
        {"--watch", arguments.watch}};
    for (const auto& [name, is_given] : engine_options) {
        if (is_given && options.engine.empty()) {
            fail("{} needs --engine", name);
        }
    }
    constexpr unsigned most_threads = 1024;
    constexpr unsigned most_timed_runs = 10000;
    if (options.threads > most_threads) {
        fail("--threads {}: expected at most {}", options.threads, most_threads);
    }
    if (options.timed_runs > most_timed_runs) {
        fail("--time-runs {}: expected at most {}", options.timed_runs, most_timed_runs);
    }
    if (options.repeat == 0) {
        fail("--repeat 0: expected at least 1");
    }
    const bool has_reference_archive = options.reference_kind == compare::ReferenceKind::archive;
    if (arguments.archives.size() > 1 && (!options.output.empty() || has_reference_archive)) {
        fail("{} goes with one archive only", has_reference_archive ? "--reference ARCHIVE" : "-o");
    }
    std::vector<std::string> inputs = arguments.archives;
    inputs.insert(inputs.end(), {options.engine, arguments.baseline, has_reference_archive ? options.reference : ""});
    for (const auto& [name, path] : {std::pair("--json", arguments.json), std::pair("-o", options.output)}) {
        for (const std::string& input : inputs) {
            if (is_same_file(path, input)) {
                fail("{} {} would overwrite the {}; name another file", name, path,
                     input == options.engine || input == arguments.baseline ? "engine" : "archive");
            }
        }
        inputs.push_back(path);
    }
}

replay::ReplayOptions options_from(const ReplayArguments& arguments) {
    replay::ReplayOptions options = arguments.options;
    options.backends = all_backends();
    options.fallbacks = fallbacks_for(arguments);
    options.devices = devices_named(arguments.device);
    options.cache_folder = cache_folder();
    if (!arguments.driver.empty()) {
        options.driver = arguments.driver;
    }
    if (!options.engine.empty()) {
        options.make_engine = engine_factory(options.engine);
    }
    choose_reference(arguments, options);
    options.time = options.time || options.timed_runs != 0;
    const std::vector<std::string>& names = replay::numerics_names();
    if (const auto name = std::find(names.begin(), names.end(), arguments.numerics); name != names.end()) {
        options.numerics = static_cast<cpu::Numerics>(name - names.begin());
    }
    constexpr double longest_seconds = 1e8;
    options.timeout = std::chrono::ceil<std::chrono::milliseconds>(
        std::chrono::duration<double>(std::min(arguments.timeout.value_or(0), longest_seconds)));
    check_usage(arguments, options);
    return options;
}

std::vector<compare::Report> replay_each(const std::vector<std::string>& archives, replay::ReplayOptions options) {
    Progress progress;
    options.progress = [&progress](std::uint64_t done, std::uint64_t total) { progress.show("launches", done, total); };
    std::vector<compare::Report> reports;
    for (const std::string& archive : archives) {
        options.archive = archive;
        options.other_archives = archives;
        std::erase(options.other_archives, archive);
        options.announce = [speaks = options.fallbacks.size() > 1 && reports.empty()](const std::string& line) {
            print(stderr, speaks ? text("d4r-replay: {}\n", printable(line)) : "");
        };
        reports.push_back(replay::replay(options));
    }
    return reports;
}

// Against a baseline, launches are listed only if the table would not say what went wrong.
std::string tables_of(const ReplayArguments& arguments, std::span<const compare::Report> reports) {
    const compare::TextStyle style{takes_colour(stdout), arguments.all};
    std::string tables;
    bool has_any = false;
    for (const compare::Report& report : reports) {
        has_any = has_any || report.failure.empty();
        const bool passes = compare::judge(report).verdict == compare::RunVerdict::pass;
        if (report.failure.empty() && (arguments.baseline.empty() || arguments.all || !passes)) {
            tables += (tables.empty() ? "" : "\n") + compare::text_report(report, style);
        }
    }
    if (has_any && !arguments.baseline.empty()) {
        tables += (tables.empty() ? "" : "\n") + compare::baseline_report(reports);
    }
    if (has_any && (!arguments.baseline.empty() || reports.size() > 1)) {
        tables += '\n' + compare::verdict_line(compare::judge(reports), style);
    }
    return tables;
}

int show(const ReplayArguments& arguments, std::span<const compare::Report> reports) {
    const std::string tables = arguments.json == "-" ? "" : tables_of(arguments, reports);
    print(stdout, tables);
    std::fflush(stdout);
    // Written whatever the verdict, so that an earlier run's pass is never left standing.
    if (arguments.json == "-") {
        print(stdout, compare::json_report(reports));
    } else if (!arguments.json.empty()) {
        for (const compare::Report& report : reports) {
            replay::refuse_engine_file(report, "--json", arguments.json);
        }
        write_file(arguments.json, bytes_of(compare::json_report(reports)));
    }
    const compare::Judgement judgement = compare::judge(reports);
    if (judgement.verdict != compare::RunVerdict::error) {
        return judgement.verdict == compare::RunVerdict::pass ? exit_pass : exit_fail;
    }
    // A terminal already shows the reason as the table's last line.
    if (tables.empty() || isatty(STDOUT_FILENO) == 0) {
        print(stderr, text("d4r-replay: {}\n", judgement.reason));
    }
    return exit_error;
}

int run_scaffold(const ReplayArguments& arguments) {
    const replay::ReplayOptions& options = arguments.options;
    const std::string& archive = arguments.archives.front();
    replay::Scaffold scaffold;
    try {
        scaffold =
            replay::write_scaffold(ArchiveReader(archive), {arguments.scaffold, options.selection, arguments.backend,
                                                            options.engine.empty() ? "engine.json" : options.engine});
    } catch (const Error& error) {
        fail("{}: {}", archive, error.what());
    }
    const std::string source = printable(scaffold.source.string());
    const std::string manifest = printable(scaffold.manifest.string());
    if (scaffold.missing_entry.empty()) {
        print(stderr, text("d4r-replay: wrote {} and {}; replay them with --engine {}\n", source, manifest, manifest));
    } else {
        print(stderr, text("d4r-replay: wrote {}; {} exists, so add this to its \"kernels\":\n", source, manifest));
        print(stdout, scaffold.missing_entry);
    }
    return exit_pass;
}

int run_replay(const ReplayArguments& arguments) {
    if (!arguments.scaffold.empty()) {
        return run_scaffold(arguments);
    }
    const replay::ReplayOptions options = options_from(arguments);
    if (!arguments.watch) {
        return show(arguments, replay_each(arguments.archives, options));
    }
    Watch watch;
    watch.add(options.engine);
    watch.add(arguments.baseline);
    while (true) {
        const std::vector<compare::Report> reports = replay_each(arguments.archives, options);
        for (const compare::Report& report : reports) {
            for (const std::string& file : report.engine_files) {
                watch.add(file);
            }
        }
        show(arguments, reports);
        std::fflush(stdout);
        print(stderr, text("d4r-replay: watching {}; Ctrl-C ends it\n", counted(watch.file_count(), "file")));
        print(stderr, text("d4r-replay: {} has changed\n", printable(watch.wait_for_change().string())));
    }
}

}  // namespace
}  // namespace d4r

int main(int argument_count, char** arguments) {
    d4r::CommandLine line(
        "d4r-replay",
        "Replays recorded launches, with their own kernels or with yours, and compares the results with the recording.",
        d4r::replay_footer);
    d4r::ReplayArguments parsed;
    parsed.options.restart = d4r::replay::restarter(arguments);
    d4r::declare(line.command(), parsed);
    return line.run(argument_count, arguments, [&parsed] { return d4r::run_replay(parsed); });
}
