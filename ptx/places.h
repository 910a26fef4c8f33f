// Places in a function as people name them: by line, by label, or by counting instructions of a kind.
#pragma once

#include "ptx/syntax.h"

namespace d4r::ptx {

// Just before or just after an instruction. Only a thread that runs on past it comes to the place after it.
struct Place {
    std::uint32_t instruction = 0;
    bool after = false;

    // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 that an ordering is compared with for a pointer
    friend auto operator<=>(const Place&, const Place&) = default;
};

// Instructions [begin, end).
struct InstructionRange {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
};

// Keywords and mnemonics are read in any letter case, and "the" and "number" are ignored.
//
//     812, line 812               after the instruction on that line; before the next one, if it has none
//     $L__BB0_4, label $L__BB0_4  before the instruction that follows the label
//     mma 12, the 12th mma, the third bar.warp.sync, the last st.global
//                                 after that instruction, counting in the text from 1. An instruction counts if it has
//                                 the opcode and all the modifiers that are named; "barrier" stands for bar and barrier
//     before ..., after ...       with any of the above
//     start, end                  before the first instruction; before the last ret or exit
//
// Throws Error, with what the function does have.
Place find_place(const Module& module, const Function& function, std::string_view description);

// "PLACE to PLACE", both instructions included unless "before" or "after" leaves one out. "mma 1 to 536" is short for
// "mma 1 to mma 536". One place alone is one instruction.
InstructionRange find_range(const Module& module, const Function& function, std::string_view description);

// The PTX line that the description names, if that is how it names a place: it may lie in another function.
std::optional<std::uint32_t> line_named(std::string_view description);

// The instructions that count as "mma" or "bar.warp.sync" in a description.
std::vector<std::uint32_t> instructions_of_kind(const Function& function, std::string_view kind);

// "after mma 12": a description that find_place takes, and that survives edits to instructions of other kinds.
std::string describe_place(const Function& function, Place place);

}  // namespace d4r::ptx
