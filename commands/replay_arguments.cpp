// Declares the options of d4r-replay, and turns them into those of a replay.
#include "commands/replay_arguments.h"

#include <algorithm>

#include "commands/backends.h"
#include "commands/cache_folder.h"
#include "commands/gate_options.h"
#include "commands/translation_options.h"
#include "formats/archive/recognition.h"
#include "replay/shards.h"

namespace d4r {
namespace {

void declare_engine_options(Command command, ReplayArguments& arguments) {
    replay::ReplayOptions& options = arguments.options;
    command.section("Your own kernels");
    command.option("--engine", "FILE", options.engine,
                   "Replace kernels with your own: a manifest, a model directory or a folder of .hsaco files");
    command.option("--scaffold", "KERNEL", arguments.scaffold,
                   "Replay nothing, but write an empty shader for this kernel (or a HIP or CUDA kernel, by --backend) "
                   "and a manifest (engine.json, or --engine)");
    command.flag("--require-native", options.gates.require_native,
                 "Fail if the engine leaves any launch to the fallback");
    command.option("--baseline", "FILE", arguments.baseline,
                   "Judge and time --engine against this other engine, in one before-and-after table");
    command.flag("--watch", arguments.watch, "Replay again whenever the engine's manifest or one of its files changes");
    command.section("How to replay");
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
}

// An option that only one back end has chooses that one, unless the reference or the engine may need it.
std::vector<std::string> fallbacks_for(const ReplayArguments& arguments) {
    const replay::ReplayOptions& options = arguments.options;
    if (arguments.backend == "vulkan" && !options.check) {
        return {"vulkan"};
    }
    if (arguments.relaxed != replay::Relaxations{}) {
        fail("--relax belongs to --backend vulkan{}", options.check ? ", and --check to --backend cpu" : "");
    }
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
    constexpr unsigned most_timed_runs = 10000;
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
    protect_input(options.engine, "the engine");
    protect_input(arguments.baseline, "the engine");
    protect_input(has_reference_archive ? options.reference : "", "the archive");
    protect_input(arguments.driver.find('/') != std::string::npos ? arguments.driver : "", "the driver");
    for (const std::string& archive : arguments.archives) {
        if (archive != arguments.archives.front() && archive.ends_with(".json") && !is_archive(archive)) {
            fail("{0} is not an archive; did you mean --engine {0}?", archive);
        }
        protect_input(archive, "the archive");
    }
    arguments.reports.prepare_files(options.output);
}

}  // namespace

void declare_replay_arguments(Command command, ReplayArguments& arguments) {
    replay::ReplayOptions& options = arguments.options;
    command.positional("ARCHIVE", arguments.archives, "One or more recordings that d4r-capture wrote");
    command.choice("--backend", {"cpu", "cuda", "vulkan", "hip"}, arguments.backend,
                   "Where the recorded kernels run (default: cuda if a driver is present, else cpu). vulkan "
                   "translates their PTX. hip runs only an engine's kernels, and leaves the rest to the default");
    command.option("--driver", "system|cpu|PATH", arguments.driver,
                   "The libcuda of the cuda back end: the system's, the software driver, or a library such as ZLUDA's");
    command.option("--device", "[BACKEND=]N|NAME,...", arguments.device,
                   "The GPU, by its index from 0 or a part of its name; for one back end, or for all");
    command.choice("--numerics", replay::numerics_names(), arguments.numerics,
                   "On cpu and vulkan, whose arithmetic to reproduce (default: the recorded device's)");
    declare_relaxations(command, arguments.relaxed);
    command.option("--timeout", "SECONDS", arguments.timeout,
                   "Stop and fail a kernel that runs longer (default: no limit)");
    command.threads(options.threads);
    command.selection(options.selection);
    command.option(
        "--shard", "I/N", [&options](const std::string& value) { options.shard = replay::parse_shard(value); },
        "Replay only this part of the selection, counted from 1; d4r-compare --merge joins the reports");
    declare_gate_options(command, options.gates);
    command.flag("--allow-unchecked-caps", options.gates.allow_unchecked_caps,
                 "Pass although the device does not tell a figure that the engine caps");
    declare_engine_options(command, arguments);
    command.section("Finding a fault");
    command.flag("--check", options.check,
                 "On cpu, find what hardware hides: stray and misaligned accesses, reads of unwritten shared memory, "
                 "shared-memory races and divergent barriers");
    for (const std::unique_ptr<ReplayFeature>& feature : arguments.features) {
        feature->declare(command);
    }
    arguments.reports.declare(command);
}

replay::ReplayOptions replay_options_from(const ReplayArguments& arguments) {
    replay::ReplayOptions options = arguments.options;
    options.backends = all_backends(arguments.relaxed);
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
    for (const std::unique_ptr<ReplayFeature>& feature : arguments.features) {
        feature->prepare(options);
    }
    check_usage(arguments, options);
    return options;
}

}  // namespace d4r
