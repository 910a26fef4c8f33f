// What a stage costs: its time, and what its kernels take of the device.
#pragma once

#include <string>

#include "compare/rules.h"

namespace d4r::compare {

// What a compiled kernel takes of the device. A figure that the driver or the code object does not give is empty.
struct KernelFigures {
    std::optional<std::uint64_t> registers;         // of one thread; VGPRs on AMD
    std::optional<std::uint64_t> scalar_registers;  // SGPRs
    std::optional<std::uint64_t> shared_bytes;      // of one block, static and dynamic
    std::optional<std::uint64_t> spill_bytes;       // of one thread: local or scratch memory
    std::optional<std::uint64_t> waves_per_simd;
    std::optional<double> occupancy;  // resident warps as a fraction of the most that fit

    friend bool operator==(const KernelFigures&, const KernelFigures&) = default;
};

struct KernelCost {
    std::string kernel;
    KernelFigures figures;
    std::optional<double> seconds;  // its median, where a stage's kernels are timed apart
};

struct StageCost {
    std::vector<double> seconds;  // of each timed run
    std::vector<KernelCost> kernels;
};

struct Timing {
    double median = 0;
    double spread = 0;  // from the lower quartile to the upper one
    double fastest = 0;
    double slowest = 0;
};

// There must be at least one sample.
Timing timing_of(std::vector<double> seconds);

struct CapCheck {
    std::vector<std::string> exceeded;   // "encode takes 96 registers; the cap is 64"
    std::vector<std::string> unchecked;  // "the registers of encode"
};

CapCheck check_caps(const std::vector<KernelCost>& kernels, const FigureCaps& caps);

}  // namespace d4r::compare
