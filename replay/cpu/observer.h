// The hook through which probes and searches watch a kernel run, one PTX instruction at a time.
#pragma once

#include "ptx/syntax.h"
#include "replay/cpu/warp.h"

namespace d4r::cpu {

// One execution of an instruction by some lanes of a warp.
struct Execution {
    const ptx::Function& function;  // as it runs: with the multiply-adds fused
    const ptx::Instruction& instruction;
    Dimensions block;
    LaneMask lanes;  // those that pass the guard
    Warp& warp;
    std::span<const Slot> register_slots;

    // The low 64 bits at most; a predicate reads 0 or 1. Storage is reused, so only a register that is live, or that
    // the instruction has just written, has a meaning.
    std::uint64_t value(ptx::RegisterIndex index, unsigned lane) const;
};

// An observed kernel is decoded apart, so the usual one pays nothing. Calls come from every thread of the run; those
// for one block come from one thread, in an order that does not depend on the thread count. An exception ends the run.
class Observer {
public:
    virtual ~Observer() = default;

    virtual void before(const Execution&) {}
    // Not called for branches and exits. Lanes that had to wait for others arrive here when they go on.
    virtual void after(const Execution&) {}
};

}  // namespace d4r::cpu
