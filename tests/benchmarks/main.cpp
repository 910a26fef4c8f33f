// Runs the benchmarks, prints the table of ratios, and exits with 1 if a target is missed.
#include <cstdio>
#include <map>

#include "formats/text.h"
#include "tests/benchmarks/ratios.h"

namespace d4r::benchmarks {
namespace {

std::vector<const Ratio*>& all_ratios() {
    static std::vector<const Ratio*> ratios;
    return ratios;
}

// Prints only the best repetition of each benchmark, since other work on the machine can only add time.
class BestReporter : public benchmark::ConsoleReporter {
public:
    BestReporter() : ConsoleReporter(OO_None) {}

    void ReportRuns(const std::vector<Run>& runs) override {
        const Run* best = nullptr;
        for (const Run& run : runs) {
            if (run.run_type == Run::RT_Iteration && (best == nullptr || cost_of(run) < cost_of(*best))) {
                best = &run;
            }
        }
        if (best == nullptr) {
            return;
        }
        ConsoleReporter::ReportRuns({*best});
        // One that was skipped has no time.
        if (cost_of(*best) > 0) {
            costs_[best->run_name.function_name + (best->run_name.args.empty() ? "" : "/" + best->run_name.args)] =
                cost_of(*best);
        }
    }

    bool print_ratios() const {
        bool all_met = true;
        std::puts(text("\n{:<68} {:>8}  target", "", "ratio").c_str());
        for (const Ratio* ratio : all_ratios()) {
            if (!costs_.contains(ratio->measured) || !costs_.contains(ratio->baseline)) {
                std::puts(text("{:<68} {:>8}", ratio->description, "not run").c_str());
                continue;
            }
            const double value = costs_.at(ratio->measured) / costs_.at(ratio->baseline);
            std::string line = text("{:<68} {:>8.3f}", ratio->description, value);
            if (ratio->bound != Bound::none) {
                const bool at_most = ratio->bound == Bound::at_most;
                const bool met = at_most ? value <= ratio->target : value >= ratio->target;
                line += text("  at {} {}: {}", at_most ? "most" : "least", ratio->target, met ? "met" : "MISSED");
                all_met &= met;
            }
            std::puts(line.c_str());
        }
        return all_met;
    }

private:
    static double cost_of(const Run& run) {
        const double seconds = run.run_name.time_type.empty() ? run.cpu_accumulated_time : run.real_accumulated_time;
        const auto work = run.counters.find("work");
        return seconds / static_cast<double>(std::max<benchmark::IterationCount>(run.iterations, 1)) /
               (work == run.counters.end() ? 1 : work->second.value);
    }

    std::map<std::string, double> costs_ = {{"", 1}};
};

}  // namespace

Ratio::Ratio(std::string what, std::string measured_name, std::string baseline_name, Bound kind, double goal)
    : description(std::move(what)),
      measured(std::move(measured_name)),
      baseline(std::move(baseline_name)),
      bound(kind),
      target(goal) {
    all_ratios().push_back(this);
}

void best_of_several(benchmark::internal::Benchmark* benchmark) {
    benchmark->Repetitions(5)->MinTime(0.05)->Unit(benchmark::kMillisecond);
}

}  // namespace d4r::benchmarks

int main(int count, char** arguments) {
    benchmark::Initialize(&count, arguments);
    if (benchmark::ReportUnrecognizedArguments(count, arguments)) {
        return 2;
    }
    d4r::benchmarks::BestReporter reporter;
    benchmark::RunSpecifiedBenchmarks(&reporter);
    return reporter.print_ratios() ? 0 : 1;
}
