// Ordinary memory in place of graphs' allocation nodes. The driver backs a node's addresses only while it runs the
// graph itself, and a graph that is being recorded runs kernel by kernel.
#pragma once

#include <list>

#include "capture/recorder/session.h"

namespace d4r::capture {

// One allocation. As the driver does with graphs' memory, it is kept for later graphs until the program trims it.
struct GraphBlock {
    ResourcePointer buffer;
    bool is_allocated = false;   // a launch has allocated it, and nothing has freed it since
    CUevent last_use = nullptr;  // null until it is used
};
using GraphBlockPointer = std::shared_ptr<GraphBlock>;

// The blocks that a graph allocates or frees, and whether a launch leaves each allocated.
using GraphBlocks = std::map<GraphBlockPointer, bool>;

// An empty node that stands for an allocation or a free.
struct StandInNode {
    CUgraph graph = nullptr;
    CUgraphNodeType type{};
    CUDA_MEM_ALLOC_NODE_PARAMS parameters{};  // of a free, only the address
};

// Not thread-safe: the session's lock guards it. Functions that call the driver throw DriverError.
class GraphMemory {
public:
    // `stream` is the capturing one, in which a block that it has freed can be used again, or null.
    CUdeviceptr allocate(Session& session, CUgraph graph, CUstream stream, std::uint64_t size);
    // Null for any other address.
    GraphBlockPointer find(const Session& session, CUdeviceptr address) const;
    void free_in_graph(CUgraph graph, CUstream stream, const GraphBlockPointer& block);
    // Notes what work that has just been queued in the stream does to the blocks.
    static void note_use(const Driver& driver, const GraphBlocks& blocks, CUstream stream);

    GraphBlocks blocks_of(CUgraph graph) const;
    void forget(CUgraph graph);
    // Takes out the blocks that nothing needs, for the caller to free.
    std::vector<CUdeviceptr> take_spare(Session& session);

    std::unordered_map<CUgraphNode, StandInNode> stand_ins;

private:
    struct Graph {
        GraphBlocks blocks;
        std::list<std::pair<CUstream, GraphBlockPointer>> freed_in_capture;
    };

    GraphBlockPointer find_reusable(const Session& session, Graph& graph, CUstream stream, std::uint64_t size);

    std::map<CUdeviceptr, GraphBlockPointer> blocks_;
    std::unordered_map<CUgraph, Graph> graphs_;
};

}  // namespace d4r::capture
