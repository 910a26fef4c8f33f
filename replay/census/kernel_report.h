// A kernel's statistics, for people and as JSON.
#pragma once

#include "formats/output/json.h"
#include "ptx/analysis/statistics.h"
#include "replay/census/executed.h"

namespace d4r::replay {

struct BackendFitness {
    std::string backend;
    std::string obstacle;  // empty if it runs the kernel as it is
};

struct KernelCensus {
    const ptx::Module* module = nullptr;
    const ptx::Function* kernel = nullptr;
    std::string origin;  // of its module within the file
    ptx::KernelStatistics statistics;
    std::vector<BackendFitness> backends;
    std::optional<ExecutedCounts> executed;
};

// Of the kernels of one module, which must outlive the result. Nothing is run.
std::vector<KernelCensus> take_census(const ptx::Module& module, std::span<const ptx::FunctionIndex> kernels);

std::string census_text(const KernelCensus& census);
Json census_json(const KernelCensus& census);

}  // namespace d4r::replay
