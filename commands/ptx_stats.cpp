// d4r-ptx stats: what each kernel is made of, and where it can run.
#include <algorithm>
#include <set>

#include "commands/ptx_input.h"
#include "commands/regeneration_options.h"
#include "formats/output/terminal.h"
#include "replay/census/kernel_report.h"

namespace d4r {
namespace {

constexpr const char* stats_footer =
    R"(With an archive, each kernel's first launch is also run on the CPU to count what it executes.

Examples:
  d4r-ptx stats encode.ptx
  d4r-ptx stats run.d4r --kernel encode --frames 3-5 --json)";

struct StatsArguments {
    PtxInput input;
    bool json = false;
    bool is_static = false;
    std::optional<NumberRanges> frames;
};

// Those of the chosen frames, or else the first of each kernel.
Selection launches_to_count(const ArchiveReader& archive, const StatsArguments& arguments,
                            const std::vector<replay::KernelCensus>& kernels) {
    std::set<std::string_view> wanted;
    for (const replay::KernelCensus& census : kernels) {
        wanted.insert(census.kernel->name);
    }
    // No launch has the last number there is, and a list may not be empty.
    std::string list = text("{}", UINT64_MAX);
    for (const LaunchEntry& entry : archive.launches({.frames = arguments.frames.value_or(NumberRanges())})) {
        if (wanted.empty()) {
            break;
        }
        const std::string kernel = archive.launch(entry).kernel;
        if (arguments.frames ? wanted.contains(kernel) : wanted.erase(kernel) != 0) {
            list += text(",{}", entry.index);
        }
    }
    return {.launches = {list, "launches"}};
}

void add_executed_counts(const StatsArguments& arguments, std::vector<replay::KernelCensus>& kernels) {
    const Selection launches = launches_to_count(ArchiveReader(arguments.input.path()), arguments, kernels);
    const std::unique_ptr<replay::FullArchive> full =
        RegenerationOptions("d4r-ptx").open(arguments.input.path(), launches);
    const ArchiveReader archive(full->path());
    Progress progress;
    std::map<std::string, replay::ExecutedCounts> counts = replay::count_executed(
        archive, launches, [&](std::uint64_t done, std::uint64_t total) { progress.show("launches", done, total); });
    if (counts.empty() && arguments.frames) {
        fail("{}: --frames holds no launch of the chosen kernels", arguments.input.path());
    }
    for (replay::KernelCensus& census : kernels) {
        census.executed = counts[std::string(census.kernel->name)];
    }
}

int run_stats(const StatsArguments& arguments) {
    const std::vector<InputModule> modules = arguments.input.load();
    if (arguments.frames && (!arguments.input.is_archive() || arguments.is_static)) {
        fail("--frames chooses launches to run, so it needs an archive and does not go with --static");
    }
    std::vector<replay::KernelCensus> kernels;
    for (const InputModule& input : modules) {
        for (replay::KernelCensus& census : replay::take_census(input.module, input.kernels)) {
            census.origin = input.source.origin;
            kernels.push_back(std::move(census));
        }
    }
    if (arguments.input.is_archive() && !arguments.is_static) {
        add_executed_counts(arguments, kernels);
    }
    if (arguments.json) {
        print(stdout,
              Json::object({{"schema", 1}, {"kernels", Json::array_of(kernels, replay::census_json)}}).document());
        return exit_pass;
    }
    for (const replay::KernelCensus& census : kernels) {
        print(stdout, (&census == kernels.data() ? "" : "\n") + replay::census_text(census));
    }
    return exit_pass;
}

}  // namespace

PtxSubcommand declare_ptx_stats(Command parent) {
    const auto arguments = std::make_shared<StatsArguments>();
    Command command =
        parent.subcommand("stats", "Says what each kernel is made of, and where it can run", stats_footer);
    arguments->input.declare(command);
    command.flag("--json", arguments->json, "Print JSON");
    command.flag("--static", arguments->is_static, "Run nothing, even with an archive");
    command.option(
        "--frames", "LIST", [arguments](const std::string& list) { arguments->frames.emplace(list, "--frames"); },
        "Count every launch of these frames, such as 3-5,8");
    return {command, [arguments] { return run_stats(*arguments); }};
}

}  // namespace d4r
