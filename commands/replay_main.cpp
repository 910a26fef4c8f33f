// d4r-replay: replays an archive, and says whether the results are the recorded ones.
#include "commands/bisect_options.h"
#include "commands/lean_replay.h"
#include "commands/probe_options.h"
#include "commands/replay_arguments.h"
#include "commands/watch.h"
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
  d4r-replay run.d4r --shard 2/4 --min-psnr 50 --json shard-2.json
  d4r-replay run.d4r --launch 18 --probe 'after mma 3' --blocks 4,1
  d4r-replay run.d4r --engine edited.json --bisect
  d4r-replay run.d4r --frames 2 --explain 12:100,50,g
  d4r-replay run.d4r --scaffold sharpen
  d4r-replay run.d4r --engine engine.json --require-native --chained
  d4r-replay day.d4r night.d4r --engine new.json --baseline old.json)";

std::vector<compare::Report> replay_each(const ReplayArguments& arguments, replay::ReplayOptions options,
                                         LeanReplay& lean) {
    const std::vector<std::string>& archives = arguments.archives;
    options.witness = arguments.reports.witness();
    Progress progress;
    options.progress = [&progress](std::uint64_t done, std::uint64_t total) { progress.show("launches", done, total); };
    std::vector<compare::Report> reports;
    for (const std::string& archive : archives) {
        options.archive = archive;
        options.archive_position = reports.size();
        options.other_archives = archives;
        std::erase(options.other_archives, archive);
        options.announce = [speaks = options.fallbacks.size() > 1 && reports.empty()](const std::string& line) {
            print(stderr, speaks ? text("d4r-replay: {}\n", printable(line)) : "");
        };
        reports.push_back(lean.replay(options));
        progress.clear();
        for (const std::unique_ptr<ReplayFeature>& feature : arguments.features) {
            feature->finish(options, reports.back());
        }
    }
    return reports;
}

// Against a baseline, launches are listed only if the table would not say what went wrong.
std::string tables_of(const ReplayArguments& arguments, std::span<const compare::Report> reports) {
    const compare::TextStyle style{takes_colour(stdout), arguments.reports.lists_all()};
    std::string tables;
    bool has_any = false;
    for (const compare::Report& report : reports) {
        has_any = has_any || report.failure.empty();
        const bool passes = compare::judge(report).verdict == compare::RunVerdict::pass;
        if (report.failure.empty() && (arguments.baseline.empty() || arguments.reports.lists_all() || !passes)) {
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
    return arguments.reports.deliver(reports,
                                     arguments.reports.uses_standard_output() ? "" : tables_of(arguments, reports));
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

int run_replay(const ReplayArguments& arguments, LeanReplay& lean) {
    if (!arguments.scaffold.empty()) {
        return run_scaffold(arguments);
    }
    const replay::ReplayOptions options = replay_options_from(arguments);
    for (const std::unique_ptr<ReplayFeature>& feature : arguments.features) {
        if (const std::optional<int> status = feature->take_over(arguments, options)) {
            return *status;
        }
    }
    if (!arguments.watch) {
        return show(arguments, replay_each(arguments, options, lean));
    }
    Watch watch;
    watch.add(options.engine);
    watch.add(arguments.baseline);
    while (true) {
        const std::vector<compare::Report> reports = replay_each(arguments, options, lean);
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
    parsed.features.push_back(d4r::make_probe_feature());
    parsed.features.push_back(d4r::make_bisect_options());
    d4r::declare_replay_arguments(line.command(), parsed);
    d4r::LeanReplay lean;
    lean.declare(line.command());
    return line.run(argument_count, arguments, [&] { return d4r::run_replay(parsed, lean); });
}
