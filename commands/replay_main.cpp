// d4r-replay: replays an archive, and says whether the results are the recorded ones.
#include "replay/replay.h"

#include <unistd.h>

#include <filesystem>

#include "commands/command_line.h"
#include "formats/files.h"
#include "formats/names.h"
#include "formats/output/terminal.h"
#include "replay/child_process.h"
#include "replay/cpu_backend/backend.h"
#include "replay/cuda/backend.h"

namespace d4r {
namespace {

constexpr const char* replay_footer =
    R"(Exit status: 0 if it passes; 1 for a difference, a kernel fault or a finding of --check;
2 if the job could not be done, or could be done only in part.

Examples:
  d4r-replay run.d4r
  d4r-replay run.d4r --backend cpu --frames 3-5 --kernel encode --json report.json
  d4r-replay run.d4r --launch 12 --check)";

struct ReplayArguments {
    replay::ReplayOptions options;
    std::string backend;
    std::string driver;
    std::string numerics;
    std::string json;
    std::optional<double> timeout;
    bool all = false;
};

void declare(Command command, ReplayArguments& arguments) {
    replay::ReplayOptions& options = arguments.options;
    command.positional("ARCHIVE", options.archive, "A recording that d4r-capture wrote");
    command.choice("--backend", {"cpu", "cuda"}, arguments.backend,
                   "Where the kernels run (default: cuda if a driver is present, else cpu)");
    command.option("--driver", "system|cpu|PATH", arguments.driver,
                   "The libcuda of the cuda back end: the system's, the software driver, or a library such as ZLUDA's");
    command.selection(options.selection);
    command.option(
        "--min-psnr", "DB", options.gates.min_psnr,
        "Let images differ down to this PSNR; buffers must still be identical (default: everything must be)");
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
}

// An option that only one back end has chooses that one.
std::vector<replay::BackendChoice> backends_for(const ReplayArguments& arguments) {
    const bool wants_cuda = arguments.backend == "cuda" || !arguments.driver.empty();
    const bool wants_cpu = arguments.backend == "cpu" || arguments.options.check || !arguments.numerics.empty();
    if (wants_cuda && wants_cpu) {
        fail("--driver belongs to --backend cuda, and --check and --numerics to --backend cpu; choose one of the two");
    }
    std::vector<replay::BackendChoice> backends;
    if (!wants_cpu) {
        backends.push_back({"cuda", replay::make_cuda_backend});
    }
    if (!wants_cuda) {
        backends.push_back({"cpu", replay::make_cpu_backend});
    }
    return backends;
}

replay::ReplayOptions options_from(const ReplayArguments& arguments) {
    replay::ReplayOptions options = arguments.options;
    options.backends = backends_for(arguments);
    if (!arguments.driver.empty()) {
        options.driver = arguments.driver;
    }
    const std::vector<std::string>& names = replay::numerics_names();
    if (const auto name = std::find(names.begin(), names.end(), arguments.numerics); name != names.end()) {
        options.numerics = static_cast<cpu::Numerics>(name - names.begin());
    }
    constexpr double longest_seconds = 1e8;
    options.timeout = std::chrono::ceil<std::chrono::milliseconds>(
        std::chrono::duration<double>(std::min(arguments.timeout.value_or(0), longest_seconds)));
    constexpr unsigned most_threads = 1024;
    if (options.threads > most_threads) {
        fail("--threads {}: expected at most {}", options.threads, most_threads);
    }
    std::error_code ignored;
    if (std::filesystem::equivalent(arguments.json, options.archive, ignored)) {
        fail("--json {} would overwrite the archive; name another file", arguments.json);
    }
    return options;
}

int run_replay(const ReplayArguments& arguments) {
    replay::ReplayOptions options = options_from(arguments);
    Progress progress;
    options.progress = [&progress](std::uint64_t done, std::uint64_t total) { progress.show("launches", done, total); };
    if (options.backends.size() > 1) {
        options.announce = [](const std::string& line) { print(stderr, text("d4r-replay: {}\n", printable(line))); };
    }
    const compare::Report report = replay::replay(options);
    progress.clear();

    const bool with_table = arguments.json != "-" && report.failure.empty();
    if (with_table) {
        print(stdout, compare::text_report(report, {takes_colour(stdout), arguments.all}));
        std::fflush(stdout);
    }
    // Written whatever the verdict, so that an earlier run's pass is never left standing.
    if (arguments.json == "-") {
        print(stdout, compare::json_report(report));
    } else if (!arguments.json.empty()) {
        write_file(arguments.json, bytes_of(compare::json_report(report)));
    }
    const compare::Judgement judgement = compare::judge(report);
    if (judgement.verdict != compare::RunVerdict::error) {
        return judgement.verdict == compare::RunVerdict::pass ? exit_pass : exit_fail;
    }
    // A terminal already shows the reason as the table's last line.
    if (!with_table || isatty(STDOUT_FILENO) == 0) {
        fail("{}", judgement.reason);
    }
    return exit_error;
}

}  // namespace
}  // namespace d4r

int main(int argument_count, char** arguments) {
    d4r::CommandLine line(
        "d4r-replay",
        "Replays each recorded launch from its recorded state, and compares the result with the recording.",
        d4r::replay_footer);
    d4r::ReplayArguments parsed;
    parsed.options.restart = d4r::replay::restarter(arguments);
    d4r::declare(line.command(), parsed);
    return line.run(argument_count, arguments, [&parsed] { return d4r::run_replay(parsed); });
}
