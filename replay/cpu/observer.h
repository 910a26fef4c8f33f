// The hook through which probes and searches watch a kernel run, one PTX instruction at a time.
#pragma once

#include "ptx/syntax.h"
#include "replay/cpu/access.h"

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
    // Replaces a result that the instruction has just written.
    void set_value(ptx::RegisterIndex index, unsigned lane, std::uint64_t bits) const;
};

// One lane's access to memory or to a surface, just before it happens.
struct MemoryAccess {
    Dimensions block;
    const Warp& warp;
    unsigned lane;
    ptx::Space space;       // never generic; global for a surface
    std::uint64_t address;  // within that space; 0 for a surface
    ByteView bytes;
    Intent intent;
    unsigned channel_bytes = 0;  // of a formatted surface access
};

// An observed kernel is decoded apart, so the usual one pays nothing. Calls come from every thread of the run; those
// for one block come from one thread, in an order that does not depend on the thread count. An exception ends the run.
class Observer {
public:
    virtual ~Observer() = default;

    virtual void before(const Execution&) {}
    // Not called for branches and exits. Lanes that had to wait for others arrive here when they go on.
    virtual void after(const Execution&) {}
    // For the lanes that the guard turns away.
    virtual void skipped(const Execution&) {}
    // If not, the three above are not called, and the kernel runs at its usual speed.
    virtual bool watches_instructions() const { return true; }

    // Whether accesses of this kind to an allocation, to shared or to local memory should take the slow path, on which
    // accessed() is called. It may be called for others too. A texture fetch is no access.
    virtual bool watches(ByteView /*memory*/, Intent) const { return false; }
    virtual void accessed(const MemoryAccess&) {}
    // A call has copied an argument or a result from one frame to another.
    virtual void passed(ByteView /*to*/, ByteView /*from*/) {}

    // Just before the fault is thrown. Several blocks may have one.
    virtual void faulted(Dimensions /*block*/, unsigned /*thread*/) {}
};

}  // namespace d4r::cpu
