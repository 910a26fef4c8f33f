// The reports for CI. They are made from the JSON report, so that joined shards give the same ones as a single run.
#pragma once

#include "compare/report.h"

namespace d4r::compare {

struct LaunchOutline {
    std::uint64_t index = 0;
    std::uint64_t frame = 0;
    std::string kernel;
    LaunchVerdict verdict = LaunchVerdict::error;
    bool is_wrong = false;
    double seconds = 0;
    std::optional<double> lowest_psnr;
    std::vector<std::string> notes;
};

struct ArchiveOutline {
    std::string name;
    std::vector<std::pair<std::string, std::string>> facts;  // "engine", "device" and so on
    std::string psnr_definition;                             // its name, and in words
    std::string first_divergence;                            // in words; empty without --bisect
    std::vector<std::string> warnings;
    std::vector<LaunchOutline> launches;
};

struct Outline {
    Judgement judgement;
    std::vector<ArchiveOutline> archives;
};

// Throws Error for text that is not a report.
Outline outline_of(const std::string& json);

// One test case for each launch, and one for the verdict, which fails for whatever no launch is to blame for.
std::string junit_report(const Outline& outline);
// Short enough for a job's summary or a comment, however long the run.
std::string markdown_report(const Outline& outline);

}  // namespace d4r::compare
