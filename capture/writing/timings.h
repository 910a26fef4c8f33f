// Adds up where a recording's time goes, for --timings.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace d4r::capture {

enum class Cost {
    in_hooks,
    waiting_for_stream,
    waiting_for_writers,
    allocating,
    queueing_scans,
    queueing_copies,
    finding_reach,
    marking_streams,
    finishing,
    loading_scan_kernel,
    storing_chunks,
    writing_records,
    count,
};

// Charges its own lifetime. Any thread may make one.
class Stopwatch {
public:
    explicit Stopwatch(Cost cost) : cost_(cost) {}
    ~Stopwatch();
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;

private:
    Cost cost_;
    std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

// One line for each cost, over the whole process.
std::vector<std::string> timing_lines(std::chrono::nanoseconds writing_file);

}  // namespace d4r::capture
