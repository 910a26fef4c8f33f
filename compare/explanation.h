// What --explain found: the store that wrote a byte, and the instructions that made its value.
#pragma once

#include "compare/first_divergence.h"

namespace d4r::compare {

// One thread's execution of one instruction.
struct ExplanationStep {
    unsigned depth = 0;
    PtxLine instruction;
    SourcePlace source;
    Dimensions block;
    Dimensions thread;
    std::uint32_t thread_number = 0;
    std::uint32_t execution = 1;
    std::string name;  // a register's, or "stored"
    ValueType type = ValueType::b32;
    std::uint64_t value = 0;
    std::string memory;                 // what it read or wrote: "shared address 0x440", "offset 96 of resource 3"
    std::vector<std::string> operands;  // "%r4 = 17": those that are no step of their own, such as addresses
    std::vector<std::size_t> inputs;    // among the steps
    bool has_more = false;              // inputs beyond the depth
};

struct Explanation {
    std::string archive;
    std::string place;  // "pixel (12, 34), channel r, of resource 7"
    std::uint64_t launch = 0;
    std::uint64_t frame = 0;
    std::string kernel;
    std::string numerics;
    std::vector<ExplanationStep> steps;  // by depth, from the store on
    std::vector<std::string> notes;
};

std::string explanation_text(const Explanation& explanation);
std::string explanation_json(const Explanation& explanation);

}  // namespace d4r::compare
