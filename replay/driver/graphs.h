// Graphs, the work that their nodes hold, and the capture of streams into them.
#pragma once

#include <variant>

#include "formats/driver/graph_api.h"
#include "formats/driver/graph_order.h"
#include "replay/driver/call.h"

namespace d4r::software {

struct KernelWork {
    CUfunction function = nullptr;
    LaunchShape shape;
    Bytes arguments;
};

template <typename Parameters>
struct SemaphoreWork {
    std::vector<CUexternalSemaphore> semaphores;
    std::vector<Parameters> parameters;
};
using SignalWork = SemaphoreWork<CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS>;
using WaitWork = SemaphoreWork<CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS>;
using ValueWork = std::vector<CUstreamBatchMemOpParams>;

struct EventWaitWork {
    CUevent event = nullptr;
};

struct EventRecordWork {
    CUevent event = nullptr;
};

struct FreeWork {
    CUdeviceptr address = 0;
};

// In the order of CUgraphNodeType.
using NodeWork = std::variant<KernelWork, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, CUDA_HOST_NODE_PARAMS,
                              std::shared_ptr<Graph>, std::monostate, EventWaitWork, EventRecordWork, SignalWork,
                              WaitWork, CUDA_MEM_ALLOC_NODE_PARAMS, FreeWork, ValueWork>;

struct Node {
    NodeWork work;
    Graph* graph = nullptr;
    std::vector<CUgraphNode> dependencies;
    CUgraphNode original = nullptr;  // in a copy of a graph
    bool is_enabled = true;
    std::vector<void*> argument_pointers;  // what the last query of a kernel gave out

    CUgraphNode handle() { return reinterpret_cast<CUgraphNode>(this); }
    bool depends_on(CUgraphNode other) const;
    // Only work of its own type. A kernel keeps its attributes.
    void set_work(NodeWork replacement);
};

// An instantiated graph is a copy whose nodes have no handles.
struct Graph {
    std::vector<std::shared_ptr<Node>> nodes;
    std::vector<Fence> last_launch;
    bool is_borrowed = false;  // a node or a capture owns it, so the program cannot destroy it

    std::vector<NodeOutline> outline() const;
    std::shared_ptr<Graph> copy() const;
};

struct StreamCapture {
    std::uint64_t id = 0;
    CUgraph graph = nullptr;
    CUstreamCaptureMode mode{};
    const ThreadState* thread = nullptr;
    std::vector<std::shared_ptr<Stream>> streams;  // the first began it
    bool is_invalidated = false;
};

// An allocation or a free.
bool is_memory_work(const NodeWork& work);
// For a clone or a child node, which CUDA refuses to make of a graph with such work.
std::shared_ptr<Graph> clone_of(const Call& call, CUgraph graph);

CUgraphNode add_node(Call& call, CUgraph graph, std::vector<CUgraphNode> dependencies, NodeWork work);
// Gives the graph, its children and all their nodes handles, or takes them away.
CUgraph register_graph(Device& device, const std::shared_ptr<Graph>& graph);
void unregister_graph(Device& device, Graph& graph);

// If the stream is being captured, adds the work to its graph and says so.
bool captures(Call& call, CUstream stream, NodeWork work);
// Both say whether they have dealt with the call: within a capture, events only carry edges between streams.
bool captures_event_record(Call& call, CUstream stream, Event& event);
bool captures_event_wait(Call& call, CUstream stream, const Event& event);

// What the driver's parameters stand for, checked.
NodeWork work_from(Call& call, const CUDA_KERNEL_NODE_PARAMS_v2& parameters);
NodeWork work_from(Call& call, const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS& parameters);
NodeWork work_from(Call& call, const CUDA_EXT_SEM_WAIT_NODE_PARAMS& parameters);
NodeWork work_from(Call& call, const CUDA_BATCH_MEM_OP_NODE_PARAMS& parameters);
NodeWork work_from(Call& call, const FreeWork& work);
NodeWork work_from(Call& call, const CUgraphNodeParams& parameters);

// Each queues its work and returns at once. They stand beside the entry points that do the same in a stream.
void queue(Call& call, CUstream stream, const KernelWork& work);
void queue(Call& call, CUstream stream, const CUDA_MEMCPY3D& work);
void queue(Call& call, CUstream stream, const CUDA_MEMSET_NODE_PARAMS& work);
void queue(Call& call, CUstream stream, const CUDA_HOST_NODE_PARAMS& work);
void queue(Call& call, CUstream stream, const EventWaitWork& work);
void queue(Call& call, CUstream stream, const EventRecordWork& work);
void queue(Call& call, CUstream stream, const SignalWork& work);
void queue(Call& call, CUstream stream, const WaitWork& work);
void queue(Call& call, CUstream stream, const ValueWork& work);

template <typename Work>
void capture_or_queue(Call& call, CUstream stream, const Work& work) {
    if (!captures(call, stream, work)) {
        queue(call, stream, work);
    }
}

}  // namespace d4r::software
