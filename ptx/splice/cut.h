// Works out what a cut removes from a kernel, what stays, and which registers cross it.
#pragma once

#include "ptx/places.h"

namespace d4r::ptx::splice {

// A register where it is first read, or last written, by the code that a call replaces.
struct Crossing {
    RegisterIndex reg = 0;
    Type type = Type::none;  // as that instruction takes it
    std::uint32_t instruction = 0;
};

// The orders depend on the instructions' order alone, so kernels that differ in register numbers get one signature.
struct Cut {
    std::uint32_t entry = 0;               // the call stands before this instruction
    std::optional<std::uint32_t> exit;     // where the kernel goes on; a tail never returns to it
    std::vector<std::uint32_t> moved;      // the instructions whose work the callee does, ascending
    std::vector<std::uint32_t> removed;    // those that leave the kernel, or their place in it
    std::vector<std::uint32_t> kept;       // those of a range that later code depends on; they follow the call
    std::vector<VariableIndex> variables;  // that the moved code names, other than parameters, by first mention
    std::vector<Crossing> inputs;          // by first read
    std::vector<Crossing> outputs;         // by last write
};

// The nearest place that does not part a call from the stores of its arguments or the loads of its results: before the
// stores if `place` is before the call, and else after the loads. A place is the instruction that follows it.
std::uint32_t outside_calls(const Function& kernel, std::uint32_t place);

// All that a thread could do from this instruction on. Code that threads also reach round it stays in the kernel.
// Throws Error if threads would have to work together there.
Cut cut_tail(const Module& module, const Function& kernel, std::uint32_t entry);

// Throws Error unless threads enter the range only at its start, and leave it only at its end.
Cut cut_range(const Module& module, const Function& kernel, InstructionRange range);

}  // namespace d4r::ptx::splice
