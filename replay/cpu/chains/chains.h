// Joins runs of the simplest operations into chains: machine code that keeps their values in vector registers.
//
// A handler for an addition spends nearly all its time on loading, storing and jumping to the next. A chain does none
// of that between its operations. It holds nothing of the kernel's but slots and shift counts.
#pragma once

#include "replay/cpu/chains/assembler.h"
#include "replay/cpu/code.h"

namespace d4r::cpu {

// Whether this processor can run chains, and this process may make memory executable.
bool can_build_chains();

// Follows the decoder through one kernel.
class ChainBuilder {
public:
    explicit ChainBuilder(Code& code) : code_(code) {}

    // Each operation of the open step, as it is appended to the code.
    void note_operation(Primitive primitive, std::size_t inputs);
    // Nothing will read what the row holds now.
    void note_dead(Slot row);
    // Replaces runs among the step's operations, which are the code's last, and moves the others up.
    void close_step(Step& step, std::vector<std::uint32_t>& slot_starts);
    // Makes the chains executable. Throws Error if the system has no memory for that.
    void finish();

private:
    struct Link {
        Primitive primitive = Primitive::none;
        std::uint8_t inputs = 0;
        std::uint32_t end_of_dead = 0;  // into dead_: the rows that have died once it is done
    };

    Operation build_chain(const Operation* operations, std::size_t first, std::size_t end);

    Code& code_;
    Assembler assembler_;
    std::vector<Link> links_;
    std::vector<Slot> dead_;
    std::vector<std::uint32_t> chain_operations_;
};

}  // namespace d4r::cpu
