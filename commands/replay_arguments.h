// The command line of d4r-replay, and the way in for a feature that has options of its own.
#pragma once

#include "commands/report_options.h"
#include "replay/relaxations.h"
#include "replay/replay.h"

namespace d4r {

struct ReplayArguments;

// Each lives in a file of its own, and is listed in replay_main.cpp.
class ReplayFeature {
public:
    virtual ~ReplayFeature() = default;

    virtual void declare(Command command) = 0;
    // After parsing, once the other options are settled. Throws Error for bad usage.
    virtual void prepare(replay::ReplayOptions& /*options*/) {}
    // For an option that does another job in place of the replay: does it, and gives the exit status.
    virtual std::optional<int> take_over(const ReplayArguments& /*arguments*/,
                                         const replay::ReplayOptions& /*options*/) {
        return std::nullopt;
    }
    // After each archive's replay, and before any report is written. `options` name that archive.
    virtual void finish(const replay::ReplayOptions& /*options*/, compare::Report& /*report*/) {}
};

struct ReplayArguments {
    replay::ReplayOptions options;
    ReportOptions reports{"d4r-replay"};
    std::vector<std::unique_ptr<ReplayFeature>> features;
    std::vector<std::string> archives;
    std::string backend;
    std::string device;
    std::string baseline;
    std::string scaffold;
    std::string driver;
    std::string numerics;
    replay::Relaxations relaxed;
    std::optional<double> timeout;
    bool watch = false;
};

void declare_replay_arguments(Command command, ReplayArguments& arguments);

// Throws Error for options that do not go together.
replay::ReplayOptions replay_options_from(const ReplayArguments& arguments);

}  // namespace d4r
