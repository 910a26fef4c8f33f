// What the reports draw from many launches at once: the drift by frame, and the costs and fallbacks by stage.
#pragma once

#include "compare/report.h"

namespace d4r::compare {

// "launch 12 (encode, frame 1)", "the run of launches 5 to 11 (from encode, frame 1)"
std::string launch_title(const LaunchResult& launch);
// "at least 50 dB, at most 2 ulps"
std::string tolerance_text(const Tolerance& tolerance);

// The differences of some launches, taken together.
struct Divergence {
    std::uint64_t launches = 0;  // that are not byte-identical
    std::uint64_t differing_bytes = 0;
    std::optional<double> image_psnr;  // the lowest
    std::optional<double> buffer_psnr;
    std::optional<std::uint64_t> largest_ulps;

    void add(const Report& report, const LaunchResult& launch);
};

struct FrameDrift {
    std::uint64_t frame = 0;
    Divergence divergence;
};

std::vector<FrameDrift> drift_by_frame(const Report& report);

// What one side spent on a stage.
struct SideSummary {
    std::string backend;
    std::string entry;
    std::optional<Timing> timing;     // over the timed runs of all the stage's launches
    std::vector<KernelCost> kernels;  // each with the worst figures that it had
    bool fell_back = false;
};

// The launches of one kernel, or the runs from one kernel to another, that ran in the same way.
struct StageSummary {
    std::string name;
    std::uint64_t count = 0;
    SideSummary replay;
    SideSummary reference;
    LaunchVerdict verdict = LaunchVerdict::identical;  // the worst
    Divergence divergence;
    bool has_ignored = false;
};

// In the order of their first launches.
std::vector<StageSummary> stages_of(const Report& report);

// The largest of each figure, and the least occupancy.
KernelFigures worst_figures(const std::vector<KernelCost>& kernels);

struct Fallback {
    std::string kernel;
    std::string backend;
    std::string reason;
    std::uint64_t launches = 0;
};

std::vector<Fallback> fallbacks_of(const Report& report);

// The tables that follow the launches in a text report. Each is empty where there is nothing to show.
std::string fallback_table(const Report& report);
std::string drift_table(const Report& report);
std::string cost_table(const Report& report);

}  // namespace d4r::compare
