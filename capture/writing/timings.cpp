// The totals behind the stopwatches.
#include "capture/writing/timings.h"

#include <array>
#include <atomic>

#include "formats/ids.h"
#include "formats/text.h"

namespace d4r::capture {
namespace {

struct CostTotal {
    const char* label;
    std::atomic<std::int64_t> nanoseconds = 0;
    std::atomic<std::uint64_t> times = 0;
};

std::array<CostTotal, raw(Cost::count)> cost_totals{{
    {"the program's threads, recording launches"},
    {"  waiting for their streams"},
    {"  waiting for the writers"},
    {"  allocating and pinning memory"},
    {"  queueing scans"},
    {"  queueing copies"},
    {"  finding reach in arguments"},
    {"recording events, for transfers too"},
    {"waiting at the end"},
    {"loading the scan kernel"},
    {"all workers, storing chunks"},
    {"one thread, storing trees and launches"},
}};

}  // namespace

Stopwatch::~Stopwatch() {
    CostTotal& total = cost_totals[raw(cost_)];
    total.nanoseconds += std::chrono::nanoseconds(std::chrono::steady_clock::now() - began_).count();
    ++total.times;
}

std::vector<std::string> timing_lines(std::chrono::nanoseconds writing_file) {
    const auto line = [](std::int64_t nanoseconds, const char* label) {
        return text("{:10.1f} ms  {}", static_cast<double>(nanoseconds) / 1e6, label);
    };
    std::vector<std::string> lines;
    lines.reserve(cost_totals.size() + 1);
    for (const CostTotal& total : cost_totals) {
        lines.push_back(text("{} ({})", line(total.nanoseconds, total.label), counted(total.times, "time")));
    }
    lines.push_back(line(writing_file.count(), "of those two, writing the file"));
    return lines;
}

}  // namespace d4r::capture
