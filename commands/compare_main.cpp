// d4r-compare: compares two recordings, folders or files as they are, or joins the reports of a replay's shards.
#include <algorithm>
#include <charconv>

#include "commands/gate_options.h"
#include "commands/lean_compare.h"
#include "commands/report_options.h"
#include "compare/ci/merge.h"
#include "compare/sources/comparison.h"
#include "formats/output/terminal.h"

namespace d4r {
namespace {

constexpr const char* compare_footer =
    R"(Exit status: 0 if it passes; 1 for a difference, a failed gate or a launch with no partner;
2 if the job could not be done, or could be done only in part.

Examples:
  d4r-compare run.d4r replayed.d4r
  d4r-compare nvidia-dump/ radeon-dump/ --type e4m3 --max-ulps 1 --gate 'sharpen:min-psnr=45'
  d4r-compare cuda-frames/ vulkan-frames/ --size 2560x1440 --psnr rgb --min-psnr 45 --frame-offset -1
  d4r-compare expected.exr actual.rgba16f --size 1280x720 --ignore channels=a --json -
  d4r-compare --merge shard-*.json --junit report.xml --markdown summary.md)";

struct CompareArguments {
    std::vector<std::string> paths;
    compare::ComparisonOptions options;
    RawLayout layout;
    ReportOptions reports{"d4r-compare"};
    mutable LeanCompare lean{"d4r-compare"};  // keeps what it regenerates
    bool merges = false;
};

std::int64_t frame_offset_in(const std::string& value) {
    std::int32_t offset = 0;
    const char* end = value.data() + value.size();
    const auto [stop, error] = std::from_chars(value.data() + (value.starts_with('+') ? 1 : 0), end, offset);
    if (error != std::errc{} || stop != end) {
        fail("--frame-offset '{}': expected a whole number, such as 1 or -1", value);
    }
    return offset;
}

void declare_compare_arguments(Command command, CompareArguments& arguments) {
    compare::ComparisonOptions& options = arguments.options;
    RawLayout& layout = arguments.layout;
    command.positional("PATH", arguments.paths,
                       "The reference, and then the other side: archives, d4r's dump folders, frame folders, or PNG, "
                       "EXR, .npy or raw files");
    command.selection(options.selection);
    command.option(
        "--frame-offset", "N", [&options](const std::string& value) { options.frame_offset = frame_offset_in(value); },
        "Pair each frame of the reference with the one N later; 1 if the other side is a frame late");
    command.option(
        "--size", "WxH", [&layout](const std::string& value) { layout.set_size(value, "--size"); }, "Of raw images");
    command.option(
        "--format", "FORMAT", [&layout](const std::string& value) { layout.set_format(value, "--format"); },
        "Of raw images whose names do not tell, such as rgba16f, r32f, rgba8 or rgb10_a2");
    declare_gate_options(command, options.gates);
    command.flag("--allow-unpaired", options.gates.allow_unpaired,
                 "Pass although only one side has some launches or outputs");
    arguments.reports.declare(command);
    arguments.lean.declare(command);
    command.flag("--merge", arguments.merges,
                 "Compare nothing, but join the JSON reports of d4r-replay --shard, and fail if one is missing");
    command.threads(options.threads);
}

int run_merge(const CompareArguments& arguments) {
    const compare::Gates& gates = arguments.options.gates;
    const bool allows = gates.allow_flawed || gates.allow_skipped || gates.allow_incomplete || gates.allow_empty ||
                        gates.allow_unpaired;
    if (!gates.is_exact() || allows || !gates.by_kernel.empty() || !gates.rules.empty() ||
        gates.psnr != compare::PsnrDefinition{} || !arguments.options.selection.is_everything()) {
        fail("--merge keeps the shards' own verdicts; give gates and selections to d4r-replay");
    }
    const compare::Merged merged = compare::merge_reports(arguments.paths);
    const std::string table = merged.table + compare::verdict_line(merged.judgement, {takes_colour(stdout)});
    return arguments.reports.deliver_json(merged.json, merged.judgement, table);
}

compare::Report compare_paths(const CompareArguments& arguments) {
    compare::ComparisonOptions options = arguments.options;
    Progress progress;
    const auto showing = [&progress](const char* activity) {
        return [&progress, activity](std::uint64_t done, std::uint64_t total) { progress.show(activity, done, total); };
    };
    options.progress = showing("compared");
    options.witness = arguments.reports.witness();
    const auto has_type = [](const compare::GivenRule& rule) { return rule.type.has_value(); };
    const compare::FileHints hints{arguments.layout, std::ranges::any_of(options.gates.rules, has_type)};
    std::vector<std::unique_ptr<compare::Source>> sources;
    try {
        for (const std::string& path : arguments.paths) {
            auto lean = arguments.lean.open(path, options, sources.empty());
            sources.push_back(lean ? std::move(lean) : compare::open_source(path, hints, showing("imported")));
            for (const std::string& file : sources.back()->files) {
                protect_input(file, "a frame");
            }
        }
    } catch (const Error& error) {
        compare::Report report = compare::empty_comparison(arguments.paths[0], arguments.paths[1], options);
        report.failure = error.what();
        return report;
    }
    return compare::compare_sources(*sources[0], *sources[1], options);
}

int run_compare(const CompareArguments& arguments) {
    for (const std::string& path : arguments.paths) {
        protect_input(path, "an input");
    }
    arguments.reports.prepare_files();
    if (arguments.merges) {
        return run_merge(arguments);
    }
    if (arguments.paths.size() != 2) {
        fail("expected two paths, the reference and the other side, but got {}; see --help", arguments.paths.size());
    }
    const compare::Report report = compare_paths(arguments);
    const compare::TextStyle style{takes_colour(stdout), arguments.reports.lists_all()};
    return arguments.reports.deliver({&report, 1}, report.failure.empty() ? compare::text_report(report, style) : "");
}

}  // namespace
}  // namespace d4r

int main(int argument_count, char** arguments) {
    d4r::CommandLine line("d4r-compare", "Compares two recordings, folders of dumps or frames, or images.",
                          d4r::compare_footer);
    d4r::CompareArguments parsed;
    d4r::declare_compare_arguments(line.command(), parsed);
    return line.run(argument_count, arguments, [&parsed] { return d4r::run_compare(parsed); });
}
