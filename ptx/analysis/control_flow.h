// A function's basic blocks and the edges between them.
#pragma once

#include "ptx/syntax.h"

namespace d4r::ptx {

using BlockIndex = std::uint32_t;

struct BasicBlock {
    std::uint32_t begin = 0;  // instructions [begin, end)
    std::uint32_t end = 0;
    std::vector<BlockIndex> successors;
    std::vector<BlockIndex> predecessors;
};

// Blocks stand in text order. The first is the entry. The last is empty and stands for the function's end: ret, exit
// and trap lead to it. Calls do not end a block.
struct ControlFlow {
    std::vector<BasicBlock> blocks;
    std::vector<BlockIndex> block_of;  // by instruction, with one more entry for the end
};

ControlFlow build_control_flow(const Function& function);

// The blocks that the entry reaches, each before its successors except along the back edges of loops.
std::vector<BlockIndex> reverse_postorder(const ControlFlow& flow);

// By block; no_index for the entry and for blocks that it does not reach.
std::vector<BlockIndex> immediate_dominators(const ControlFlow& flow);

// By block: where its paths meet again. no_index for the end and for blocks that never reach it.
std::vector<BlockIndex> immediate_post_dominators(const ControlFlow& flow);

}  // namespace d4r::ptx
