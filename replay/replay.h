// Replays an archive's launches, each from its recorded state, and compares each with its recorded result.
#pragma once

#include "compare/report.h"
#include "formats/selection.h"
#include "replay/backend.h"

namespace d4r::replay {

struct BackendChoice {
    std::string name;
    BackendFactory make;
};

struct ReplayOptions {
    std::string archive;
    Selection selection;
    compare::Gates gates;
    std::vector<BackendChoice> backends;  // the first that starts is used
    std::string driver = "system";
    std::optional<cpu::Numerics> numerics;  // by default those that suit the recording
    unsigned threads = 0;
    bool check = false;
    std::chrono::milliseconds timeout{0};

    // If set, it starts the whole command again, for a back end that finds its addresses taken. See restarter().
    std::function<void()> restart;
    // Takes a line that says which back end is used, and why.
    std::function<void(const std::string&)> announce = [](const std::string&) {};
    std::function<void(std::uint64_t done, std::uint64_t total)> progress = [](std::uint64_t, std::uint64_t) {};
};

// The back end runs in a child process, which is replaced after a fault, a crash or a timeout; so the calling process
// must have one thread, and must not have used a GPU. What stops the whole replay is the report's `failure`.
compare::Report replay(const ReplayOptions& options);

// The recorded device's; ada for ZLUDA, which poses as one; hopper for the software driver.
cpu::Numerics numerics_for(const Provenance& recording);

// In the order of cpu::Numerics.
const std::vector<std::string>& numerics_names();

}  // namespace d4r::replay
