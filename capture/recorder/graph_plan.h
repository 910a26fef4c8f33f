// What an instantiated graph does, as steps that one stream can run. The driver tells nothing of an instantiated graph,
// so the plan is read from the program's graph at instantiation, and kept up with every update.
#pragma once

#include <variant>

#include "capture/recorder/session.h"
#include "formats/driver/graph_api.h"

namespace d4r::capture {

struct KernelStep {
    CUfunction function = nullptr;  // or a CUkernel
    CUcontext context = nullptr;    // null if it is not known
    std::string name;
    LaunchShape shape;
    std::vector<Bytes> values;   // of the parameters, if they were given one by one
    std::optional<Bytes> block;  // if they were given through `extra`
    std::vector<CUlaunchAttribute> attributes;
};

struct EventStep {
    CUevent event = nullptr;
    bool waits = false;
};

template <typename Parameters>
struct SemaphoreStep {
    std::vector<CUexternalSemaphore> semaphores;
    std::vector<Parameters> parameters;
};
using SignalStep = SemaphoreStep<CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS>;
using WaitStep = SemaphoreStep<CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS>;

struct ValueStep {
    std::vector<CUstreamBatchMemOpParams> operations;
    unsigned flags = 0;
};

struct GraphStep;
using GraphPlan = std::vector<GraphStep>;

using GraphWork = std::variant<std::monostate, KernelStep, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS,
                               CUDA_HOST_NODE_PARAMS, EventStep, SignalStep, WaitStep, ValueStep, GraphPlan>;

struct GraphStep {
    CUgraphNode node = nullptr;  // in the graph that was instantiated: updates go on naming that one
    std::size_t pairing = 0;     // its place in pairing_order()
    bool is_enabled = true;
    GraphWork work;
};

// Those that take the session need its lock. They throw Error, with the reason, for what cannot run outside a graph.
GraphPlan read_plan(Session& session, CUgraph graph);
// Without attributes, which only a node has.
GraphWork work_of(Session& session, const CUDA_KERNEL_NODE_PARAMS_v2& parameters);
GraphWork work_of(Session& session, const CUgraphNodeParams& parameters);
GraphWork work_of(const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS& parameters);
GraphWork work_of(const CUDA_EXT_SEM_WAIT_NODE_PARAMS& parameters);
GraphWork work_of(const CUDA_BATCH_MEM_OP_NODE_PARAMS& parameters);

// Gives an updated plan the nodes of the one that it replaces, and leaves disabled what was disabled.
void inherit_nodes(GraphPlan& updated, const GraphPlan& earlier);

}  // namespace d4r::capture
