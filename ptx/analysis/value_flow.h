// How 64-bit values that could be addresses or handles flow through a kernel and the functions that it calls.
#pragma once

#include "formats/image_access.h"
#include "ptx/syntax.h"

namespace d4r::ptx {

using FlowIndex = std::uint32_t;

// A register's value, or a word of a parameter or a local variable.
struct FlowNode {
    enum class Kind : std::uint8_t {
        opaque,      // computed from `inputs` in a way that leaves no address
        constant,    // a null pointer, at most
        argument,    // `offset` in the argument block
        loaded,      // from memory; may also be any of `inputs`
        variable,    // the address of one
        copy,        // one of `inputs`
        sum,         // inputs[0] + inputs[1]
        difference,  // inputs[0] - inputs[1]
    };

    Kind kind = Kind::opaque;
    bool is_whole_word = false;  // an argument of 8 bytes
    bool is_pointer = false;     // by its declaration, or as the result of cvta
    std::uint32_t offset = 0;
    std::vector<FlowIndex> inputs;
    std::uint32_t line = 0;     // of the instruction that writes it
    bool is_half_word = false;  // an argument of 4 bytes
    bool widens = false;        // opaque, but its low 32 bits are inputs[0], so it may be a 32-bit handle
};

struct FlowUse {
    enum class Kind : std::uint8_t { address, texture, surface, data };

    Kind kind = Kind::data;
    FlowIndex node = 0;
    std::uint32_t line = 0;
    ImageAccess access{false, false, false};
};

struct FlowComparison {
    FlowIndex left = 0;
    FlowIndex right = 0;
    std::uint32_t line = 0;
};

// A function's calls are not told apart: all arguments for one parameter meet in one node.
struct ValueFlow {
    std::vector<FlowNode> nodes;
    std::vector<FlowUse> uses;
    std::vector<FlowComparison> comparisons;
    std::uint32_t escape_line = 0;  // where the argument block's address is first used other than for a plain load
};

ValueFlow build_value_flow(const Module& module, const Function& kernel);

}  // namespace d4r::ptx
