// The ratios between benchmarks that the run ends with, each beside its target.
#pragma once

#include <benchmark/benchmark.h>

#include <string>

namespace d4r::benchmarks {

enum class Bound { at_most, at_least, none };

// Define one at namespace scope. It is the time of one benchmark over that of another, each the best of its
// repetitions: processor time, or wall time for one that says UseRealTime(). A benchmark that sets the counter "work"
// is timed for each unit of it. With no baseline, it is in seconds.
struct Ratio {
    Ratio(std::string description, std::string measured, std::string baseline, Bound bound, double target = 0);

    std::string description;
    std::string measured;
    std::string baseline;
    Bound bound;
    double target;
};

// For BENCHMARK(...)->Apply(best_of_several).
void best_of_several(benchmark::internal::Benchmark* benchmark);

}  // namespace d4r::benchmarks
