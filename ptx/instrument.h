// Adds stores to a kernel that log chosen registers at chosen places, without changing what it computes.
#pragma once

#include <map>

#include "ptx/places.h"

namespace d4r::ptx {

// Which of a thread's visits to a place are kept, counted from 1.
struct Executions {
    std::uint32_t first = 1;
    std::uint32_t last = UINT32_MAX;
    bool only_final = false;  // each thread's own last one, whichever that is

    bool is_all() const { return first == 1 && last == UINT32_MAX && !only_final; }
    bool keeps(std::uint32_t visit, std::uint32_t visits) const {
        return only_final ? visit == visits : visit >= first && visit <= last;
    }

    friend bool operator==(const Executions&, const Executions&) = default;
};

// Indices are those of ProbedKernel::function().
struct ProbePoint {
    FunctionIndex function = 0;
    Place place;
    std::vector<RegisterIndex> registers;  // of up to 64 bits; there may be none
    Executions executions;
    bool under_guard = false;  // if so, a thread that the instruction's guard turns away makes no visit

    friend bool operator==(const ProbePoint&, const ProbePoint&) = default;
};

// A kernel and all that it calls, as they run: with the multiply-adds that ptxas fuses written out, if `fused`. These
// are the functions, instruction for instruction and register for register, that a cpu::Observer sees.
class ProbedKernel {
public:
    // The module must outlive this. Throws Error if it lacks the kernel, or if that has a problem.
    ProbedKernel(const Module& module, std::string_view kernel, bool fused);

    const Module& module() const { return module_; }
    FunctionIndex kernel() const { return kernel_; }
    const std::map<FunctionIndex, Function>& functions() const { return functions_; }
    const Function& function(FunctionIndex index) const { return functions_.at(index); }
    // Takes a place in module().functions[index]. Registers need no such step, since they keep their indices.
    Place place_as_run(FunctionIndex index, Place written) const;

private:
    const Module& module_;
    FunctionIndex kernel_;
    std::map<FunctionIndex, Function> functions_;
};

// A store of a product changes what ptxas fuses, and a rounding modifier forbids it to fuse at all. This is the
// mnemonic with that modifier, if the instruction could be fused.
std::optional<std::string> with_explicit_rounding(const Instruction& instruction);

// The instrumented module's one new variable, an array of 32-bit words. The host fills in, from its start:
//   words 0 to 2   the length of the block table; the words of one thread's log; the first log's offset
//   from word 4    the block table: for each block of the grid, x fastest, 0 or its number from 1 among the chosen
// Each thread of each chosen block has a log, in that order. A log's first word says how many more it needed, and
// records follow while they fit: the point's index, the execution if has_execution_word(), and the registers.
inline constexpr std::string_view probe_variable = "d4r_probe_words";
inline constexpr std::uint32_t probe_table_offset = 4;

// Such a point's executions are chosen on the device. Any other logs them all.
bool has_execution_word(const ProbedKernel& kernel, const ProbePoint& point);
// A register of 64 bits takes two.
std::uint32_t value_words(const ProbedKernel& kernel, const ProbePoint& point);

// The whole module as text. Every rounding is explicit in it, so no compiler's fusing depends on the probes.
std::string instrument(const ProbedKernel& kernel, std::span<const ProbePoint> points, std::uint64_t variable_words);

}  // namespace d4r::ptx
