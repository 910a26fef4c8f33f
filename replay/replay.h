// Replays an archive's launches, with the recorded kernels or an engine's, and compares each with a reference.
#pragma once

#include "compare/report.h"
#include "compare/states.h"
#include "formats/selection.h"
#include "replay/inspector.h"
#include "replay/substitution.h"

namespace d4r::replay {

struct Evidence;

struct BackendChoice {
    std::string name;
    BackendFactory make;
};

struct ReplayOptions {
    std::string archive;
    Selection selection;
    compare::Gates gates;
    std::vector<BackendChoice> backends;  // all that there are, in the order in which a process should start them
    std::vector<std::string> fallbacks;   // the first that starts runs the recorded kernels; by default any
    std::map<std::string, std::string> devices;  // by back end; under "", for all others
    std::string driver = "system";
    std::optional<cpu::Numerics> numerics;  // by default those that suit the recording
    unsigned threads = 0;
    bool check = false;
    std::chrono::milliseconds timeout{0};
    std::filesystem::path cache_folder;

    std::string engine;  // its name, for the report
    EngineFactory make_engine;
    std::vector<std::string> other_archives;  // an entry has to match a launch in one of these, if it has none here
    compare::ReferenceKind reference_kind = compare::ReferenceKind::recorded;
    std::string reference;        // the name of the back end or the engine, or the archive's path
    EngineFactory make_baseline;  // for ReferenceKind::engine
    bool chained = false;
    bool poison = false;
    std::string tracer = "cpu";  // the back end that finds what to poison
    unsigned repeat = 1;
    bool time = false;
    unsigned timed_runs = 0;  // 0: as many as suit each stage's length
    std::string output;       // where to write the replayed run as an archive
    compare::Witness witness;
    std::optional<compare::Shard> shard;
    std::size_t archive_position = 0;  // among those of the command line, from 0
    InspectorFactory make_inspector;
    std::function<compare::FirstDivergence(const Evidence&)> bisect;  // see evidence.h

    // If set, it starts the whole command again, for a back end that finds its addresses taken. See restarter().
    std::function<void()> restart;
    // Takes a line that says which back end is used, and why.
    std::function<void(const std::string&)> announce = [](const std::string&) {};
    std::function<void(std::uint64_t done, std::uint64_t total)> progress = [](std::uint64_t, std::uint64_t) {};
};

// The back ends run in a child process, which is replaced after a fault, a crash or a timeout; so the calling process
// must have one thread, and must not have used a GPU. What stops the whole replay is the report's `failure`.
compare::Report replay(const ReplayOptions& options);

// The recorded device's; ada for ZLUDA, which poses as one; for the software driver, those in its device's name.
cpu::Numerics numerics_for(const Provenance& recording);

// In the order of cpu::Numerics.
const std::vector<std::string>& numerics_names();

// Throws Error if the file that an option names for writing is one that the engine read. Those are known only once
// its kernels have been compiled.
void refuse_engine_file(const compare::Report& report, std::string_view option, const std::string& output);

}  // namespace d4r::replay
