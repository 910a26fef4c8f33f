// What a porter wants to know of a kernel before reading it.
#pragma once

#include <map>

#include "ptx/analysis/phases.h"

namespace d4r::ptx {

struct RegisterCounts {
    std::uint64_t named = 0;
    std::uint64_t peak_live = 0;
};

// Instructions, barriers and memory are those of the kernel and all that it calls; the rest is the kernel's own.
struct KernelStatistics {
    std::uint64_t instructions = 0;
    std::map<Family, std::uint64_t> by_family;
    std::map<std::string, std::uint64_t> by_mnemonic;
    std::map<Type, RegisterCounts> registers;  // by declared type; each has a peak of its own
    // The most 32-bit words that are live at once, predicates apart, and the line where that is first so.
    std::uint64_t peak_live_words = 0;
    std::uint32_t peak_line = 0;
    std::uint64_t shared_bytes = 0;  // static
    bool has_dynamic_shared = false;
    std::uint64_t local_bytes = 0;
    std::uint64_t block_barriers = 0;
    std::uint64_t warp_barriers = 0;
    std::vector<MatrixPhase> phases;
};

// A kernel with problems has its instructions counted, those that could not be read as Family::invalid, and no more.
KernelStatistics measure_kernel(const Module& module, const Function& kernel);

}  // namespace d4r::ptx
