// Pairs the instructions of a function with those of an edited copy, by what they do and how their values flow.
#pragma once

#include "ptx/syntax.h"

namespace d4r::ptx {

// Names of registers and labels play no part, and the order of instructions only breaks ties. A changed instruction is
// paired with its original where the neighbours in the flow of values show that; one that was split, with the part that
// gives its result. Inserted and removed instructions have no partner.
struct Alignment {
    std::vector<std::uint32_t> edited_of;    // by instruction of the original; no_index where it has no partner
    std::vector<std::uint32_t> original_of;  // the inverse
};

Alignment align(const Module& original_module, const Function& original, const Module& edited_module,
                const Function& edited);

// Equal for two instructions that differ at most in their registers, their labels, and the order of operands that
// commute.
std::uint64_t shape_of(const Module& module, const Instruction& instruction);

// Whether its first two sources may change places.
bool commutes(const Instruction& instruction);
// An unguarded mov from one register to another.
bool is_plain_copy(const Instruction& instruction);

}  // namespace d4r::ptx
