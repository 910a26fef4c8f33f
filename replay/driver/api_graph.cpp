// Entry points that make graphs and their nodes, and get and set the nodes' parameters.
#include "replay/driver/graphs.h"

namespace d4r::software {
namespace {

std::vector<CUgraphNode> node_list(const CUgraphNode* nodes, std::size_t count) {
    require(count == 0 || nodes != nullptr);
    return {nodes, nodes + count};
}

// `make_work` takes the call.
CUresult add(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, std::size_t count,
             const std::function<NodeWork(Call&)>& make_work) {
    return serve([&](Call& call) {
        require(node != nullptr);
        *node = add_node(call, graph, node_list(dependencies, count), make_work(call));
    });
}

template <typename Work>
Work& work_in(const Call& call, CUgraphNode node) {
    return required(std::get_if<Work>(&call.device.nodes.at(node, CUDA_ERROR_INVALID_VALUE)->work));
}

template <typename Work>
CUresult get_plain(CUgraphNode node, Work* parameters) {
    return serve([&](Call& call) { required(parameters) = work_in<Work>(call, node); });
}

template <typename Work>
CUresult get_semaphores(CUgraphNode node, auto* parameters) {
    return serve([&](Call& call) {
        Work& work = work_in<Work>(call, node);
        required(parameters) = {work.semaphores.data(), work.parameters.data(),
                                static_cast<unsigned>(work.semaphores.size())};
    });
}

CUresult set_work(CUgraphNode node, const std::function<NodeWork(Call&)>& make_work) {
    return serve([&](Call& call) {
        Node& changed = *call.device.nodes.at(node, CUDA_ERROR_INVALID_VALUE);
        require(!is_memory_work(changed.work) && !std::holds_alternative<std::shared_ptr<Graph>>(changed.work));
        changed.set_work(make_work(call));
    });
}

NodeWork allocation_work(Call& call, CUDA_MEM_ALLOC_NODE_PARAMS& parameters) {
    parameters.dptr = call.device.memory.allocate(MemoryKind::graph, parameters.bytesize, call.context().get()).address;
    return parameters;
}

}  // namespace

extern "C" {

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
    return serve([&](Call& call) {
        require(graph != nullptr && flags == 0);
        *graph = register_graph(call.device, std::make_shared<Graph>());
    });
}

CUresult cuGraphClone(CUgraph* clone, CUgraph graph) {
    return serve([&](Call& call) {
        require(clone != nullptr);
        *clone = register_graph(call.device, clone_of(call, graph));
    });
}

CUresult cuGraphDestroy(CUgraph graph) {
    return serve([&](Call& call) {
        const std::shared_ptr<Graph> destroyed = call.device.graphs.at(graph, CUDA_ERROR_INVALID_VALUE);
        require(!destroyed->is_borrowed);
        unregister_graph(call.device, *destroyed);
    });
}

CUresult cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count) {
    return add(node, graph, after, count, [](Call&) { return std::monostate(); });
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS_v2* parameters) {
    return add(node, graph, after, count, [&](Call& call) { return work_from(call, required(parameters)); });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                              const CUDA_KERNEL_NODE_PARAMS_v1* parameters) {
    return add(node, graph, after, count, [&](Call& call) { return work_from(call, widened(required(parameters))); });
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                              const CUDA_MEMCPY3D* parameters, CUcontext /*context*/) {
    return add(node, graph, after, count, [&](Call&) { return required(parameters); });
}

CUresult cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                              const CUDA_MEMSET_NODE_PARAMS* parameters, CUcontext /*context*/) {
    return add(node, graph, after, count, [&](Call&) { return required(parameters); });
}

CUresult cuGraphAddHostNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                            const CUDA_HOST_NODE_PARAMS* parameters) {
    return add(node, graph, after, count, [&](Call&) { return required(parameters); });
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                                  CUgraph child) {
    return add(node, graph, after, count, [&](Call& call) { return clone_of(call, child); });
}

CUresult cuGraphAddEventRecordNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                                   CUevent event) {
    return add(node, graph, after, count, [&](Call&) { return EventRecordWork{event}; });
}

CUresult cuGraphAddEventWaitNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                                 CUevent event) {
    return add(node, graph, after, count, [&](Call&) { return EventWaitWork{event}; });
}

CUresult cuGraphAddExternalSemaphoresSignalNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                                std::size_t count, const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS* parameters) {
    return add(node, graph, after, count, [&](Call& call) { return work_from(call, required(parameters)); });
}

CUresult cuGraphAddExternalSemaphoresWaitNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                              std::size_t count, const CUDA_EXT_SEM_WAIT_NODE_PARAMS* parameters) {
    return add(node, graph, after, count, [&](Call& call) { return work_from(call, required(parameters)); });
}

CUresult cuGraphAddBatchMemOpNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                                  const CUDA_BATCH_MEM_OP_NODE_PARAMS* parameters) {
    return add(node, graph, after, count, [&](Call& call) { return work_from(call, required(parameters)); });
}

CUresult cuGraphAddMemAllocNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                                CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
    return add(node, graph, after, count, [&](Call& call) { return allocation_work(call, required(parameters)); });
}

CUresult cuGraphAddMemFreeNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                               CUdeviceptr address) {
    return add(node, graph, after, count, [&](Call& call) { return work_from(call, FreeWork{address}); });
}

CUresult cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                        CUgraphNodeParams* parameters) {
    return add(node, graph, after, count, [&](Call& call) {
        return required(parameters).type == CU_GRAPH_NODE_TYPE_MEM_ALLOC
                   ? allocation_work(call, *reinterpret_cast<CUDA_MEM_ALLOC_NODE_PARAMS*>(parameters->reserved1))
                   : work_from(call, *parameters);
    });
}

// Running in full order satisfies every kind of edge.
CUresult cuGraphAddNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, const CUgraphEdgeData* /*edges*/,
                           std::size_t count, CUgraphNodeParams* parameters) {
    return cuGraphAddNode(node, graph, after, count, parameters);
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
    return serve([&](Call& call) {
        required(type) =
            static_cast<CUgraphNodeType>(call.device.nodes.at(node, CUDA_ERROR_INVALID_VALUE)->work.index());
    });
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2* parameters) {
    return serve([&](Call& call) {
        KernelWork& work = work_in<KernelWork>(call, node);
        const std::shared_ptr<Function> function = call.device.function_or_kernel(work.function);
        std::vector<void*>& pointers = call.device.nodes.at(node)->argument_pointers;
        pointers.clear();
        for (const Parameter& parameter : function->info.parameters) {
            pointers.push_back(work.arguments.data() + parameter.offset);
        }
        const auto& [grid, block, shared_bytes, cooperative] = work.shape;
        // As NVIDIA's driver does, it names the function even where the node was given a CUkernel.
        required(parameters) = {reinterpret_cast<CUfunction>(function.get()),
                                grid.x,
                                grid.y,
                                grid.z,
                                block.x,
                                block.y,
                                block.z,
                                shared_bytes,
                                pointers.data()};
    });
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1* parameters) {
    CUDA_KERNEL_NODE_PARAMS_v2 wide{};
    const CUresult result = cuGraphKernelNodeGetParams_v2(node, parameters == nullptr ? nullptr : &wide);
    if (result == CUDA_SUCCESS && parameters != nullptr) {
        std::memcpy(parameters, &wide, sizeof *parameters);
    }
    return result;
}

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2* parameters) {
    return set_work(node, [&](Call& call) { return work_from(call, required(parameters)); });
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1* parameters) {
    const CUDA_KERNEL_NODE_PARAMS_v2 wide = parameters == nullptr ? CUDA_KERNEL_NODE_PARAMS_v2{} : widened(*parameters);
    return cuGraphKernelNodeSetParams_v2(node, &wide);
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID attribute, CUkernelNodeAttrValue* value) {
    return serve([&](Call& call) {
        const KernelWork& work = work_in<KernelWork>(call, node);
        required(value) = {};
        value->cooperative = attribute == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && work.shape.cooperative ? 1 : 0;
    });
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* parameters) {
    return get_plain(node, parameters);
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* parameters) {
    return get_plain(node, parameters);
}

CUresult cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS* parameters) {
    return get_plain(node, parameters);
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
    return get_plain(node, parameters);
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* address) {
    return serve([&](Call& call) { required(address) = work_in<FreeWork>(call, node).address; });
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* child) {
    return serve([&](Call& call) {
        required(child) = reinterpret_cast<CUgraph>(work_in<std::shared_ptr<Graph>>(call, node).get());
    });
}

CUresult cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent* event) {
    return serve([&](Call& call) { required(event) = work_in<EventRecordWork>(call, node).event; });
}

CUresult cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent* event) {
    return serve([&](Call& call) { required(event) = work_in<EventWaitWork>(call, node).event; });
}

CUresult cuGraphExternalSemaphoresSignalNodeGetParams(CUgraphNode node, CUDA_EXT_SEM_SIGNAL_NODE_PARAMS* parameters) {
    return get_semaphores<SignalWork>(node, parameters);
}

CUresult cuGraphExternalSemaphoresWaitNodeGetParams(CUgraphNode node, CUDA_EXT_SEM_WAIT_NODE_PARAMS* parameters) {
    return get_semaphores<WaitWork>(node, parameters);
}

CUresult cuGraphBatchMemOpNodeGetParams(CUgraphNode node, CUDA_BATCH_MEM_OP_NODE_PARAMS* parameters) {
    return serve([&](Call& call) {
        ValueWork& work = work_in<ValueWork>(call, node);
        required(parameters) = {.count = static_cast<unsigned>(work.size()), .paramArray = work.data()};
    });
}

CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D* parameters) {
    return set_work(node, [&](Call&) { return required(parameters); });
}

CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* parameters) {
    return set_work(node, [&](Call&) { return required(parameters); });
}

CUresult cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS* parameters) {
    return set_work(node, [&](Call&) { return required(parameters); });
}

CUresult cuGraphEventRecordNodeSetEvent(CUgraphNode node, CUevent event) {
    return set_work(node, [&](Call&) { return EventRecordWork{event}; });
}

CUresult cuGraphEventWaitNodeSetEvent(CUgraphNode node, CUevent event) {
    return set_work(node, [&](Call&) { return EventWaitWork{event}; });
}

CUresult cuGraphExternalSemaphoresSignalNodeSetParams(CUgraphNode node,
                                                      const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS* parameters) {
    return set_work(node, [&](Call& call) { return work_from(call, required(parameters)); });
}

CUresult cuGraphExternalSemaphoresWaitNodeSetParams(CUgraphNode node, const CUDA_EXT_SEM_WAIT_NODE_PARAMS* parameters) {
    return set_work(node, [&](Call& call) { return work_from(call, required(parameters)); });
}

CUresult cuGraphBatchMemOpNodeSetParams(CUgraphNode node, const CUDA_BATCH_MEM_OP_NODE_PARAMS* parameters) {
    return set_work(node, [&](Call& call) { return work_from(call, required(parameters)); });
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams* parameters) {
    return set_work(node, [&](Call& call) { return work_from(call, required(parameters)); });
}

// A graph's memory lasts as long as its context.
CUresult cuDeviceGraphMemTrim(CUdevice device) {
    return serve([&](Call&) { require_device(device); });
}

}  // extern "C"

}  // namespace d4r::software
