// Adds, copies and registers nodes.
#include "replay/driver/graphs.h"

#include <algorithm>

namespace d4r::software {
namespace {

bool holds_wait(const NodeWork& work) {
    const auto* values = std::get_if<ValueWork>(&work);
    return values != nullptr ? std::any_of(values->begin(), values->end(),
                                           [](const CUstreamBatchMemOpParams& one) {
                                               return one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 ||
                                                      one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64;
                                           })
                             : std::holds_alternative<WaitWork>(work);
}

template <typename Work>
Work semaphore_work(const auto& given) {
    require(given.numExtSems != 0 && given.extSemArray != nullptr && given.paramsArray != nullptr);
    return {{given.extSemArray, given.extSemArray + given.numExtSems},
            {given.paramsArray, given.paramsArray + given.numExtSems}};
}

void check_node_work(const NodeWork& work) {
    if (const auto* clear = std::get_if<CUDA_MEMSET_NODE_PARAMS>(&work)) {
        require(clear->elementSize == 1 || clear->elementSize == 2 || clear->elementSize == 4);
    } else if (const auto* host = std::get_if<CUDA_HOST_NODE_PARAMS>(&work)) {
        require(host->fn != nullptr);
    }
}

}  // namespace

bool Node::depends_on(CUgraphNode other) const {
    return std::find(dependencies.begin(), dependencies.end(), other) != dependencies.end();
}

void Node::set_work(NodeWork replacement) {
    require(replacement.index() == work.index());
    check_node_work(replacement);
    if (auto* kernel = std::get_if<KernelWork>(&replacement)) {
        kernel->shape.cooperative = std::get<KernelWork>(work).shape.cooperative;
    }
    work = std::move(replacement);
}

bool is_memory_work(const NodeWork& work) {
    return std::holds_alternative<CUDA_MEM_ALLOC_NODE_PARAMS>(work) || std::holds_alternative<FreeWork>(work);
}

std::shared_ptr<Graph> clone_of(const Call& call, CUgraph graph) {
    const std::shared_ptr<Graph> original = call.device.graphs.at(graph, CUDA_ERROR_INVALID_VALUE);
    for (const auto& node : original->nodes) {
        require(!is_memory_work(node->work), CUDA_ERROR_NOT_SUPPORTED);
    }
    return original->copy();
}

std::vector<NodeOutline> Graph::outline() const {
    std::unordered_map<CUgraphNode, std::size_t> positions;
    for (const auto& node : nodes) {
        positions.emplace(node->handle(), positions.size());
    }
    std::vector<NodeOutline> outlines;
    for (const auto& node : nodes) {
        NodeOutline& added = outlines.emplace_back(NodeOutline{.may_wait = holds_wait(node->work)});
        for (CUgraphNode dependency : node->dependencies) {
            added.dependencies.push_back(positions.at(dependency));
        }
    }
    return outlines;
}

std::shared_ptr<Graph> Graph::copy() const {
    auto result = std::make_shared<Graph>();
    for (const auto& node : nodes) {
        Node copied{.work = node->work, .graph = result.get(), .original = node->handle()};
        if (auto* child = std::get_if<std::shared_ptr<Graph>>(&copied.work)) {
            *child = (*child)->copy();
            (*child)->is_borrowed = true;
        }
        result->nodes.push_back(std::make_shared<Node>(std::move(copied)));
    }
    const std::vector<NodeOutline> outlines = outline();
    for (std::size_t position = 0; position < nodes.size(); ++position) {
        for (const std::size_t dependency : outlines[position].dependencies) {
            result->nodes[position]->dependencies.push_back(result->nodes[dependency]->handle());
        }
    }
    return result;
}

CUgraph register_graph(Device& device, const std::shared_ptr<Graph>& graph) {
    for (const auto& node : graph->nodes) {
        device.nodes.add(node);
        if (const auto* child = std::get_if<std::shared_ptr<Graph>>(&node->work)) {
            register_graph(device, *child);
        }
    }
    return device.graphs.add(graph);
}

void unregister_graph(Device& device, Graph& graph) {
    for (const auto& node : graph.nodes) {
        device.nodes.remove(node->handle());
        if (const auto* child = std::get_if<std::shared_ptr<Graph>>(&node->work)) {
            unregister_graph(device, **child);
        }
    }
    device.graphs.remove(reinterpret_cast<CUgraph>(&graph));
}

CUgraphNode add_node(Call& call, CUgraph graph_handle, std::vector<CUgraphNode> dependencies, NodeWork work) {
    const std::shared_ptr<Graph> graph = call.device.graphs.at(graph_handle, CUDA_ERROR_INVALID_VALUE);
    for (CUgraphNode dependency : dependencies) {
        require(call.device.nodes.at(dependency, CUDA_ERROR_INVALID_VALUE)->graph == graph.get());
        require(std::count(dependencies.begin(), dependencies.end(), dependency) == 1);
    }
    check_node_work(work);
    if (const auto* freed = std::get_if<FreeWork>(&work)) {
        for (const auto& node : graph->nodes) {
            const auto* earlier = std::get_if<FreeWork>(&node->work);
            require(earlier == nullptr || earlier->address != freed->address);
        }
    }
    if (const auto* child = std::get_if<std::shared_ptr<Graph>>(&work)) {
        (*child)->is_borrowed = true;
        register_graph(call.device, *child);
    }
    return call.device.nodes.add(
        graph->nodes.emplace_back(std::make_shared<Node>(Node{std::move(work), graph.get(), std::move(dependencies)})));
}

NodeWork work_from(Call& /*call*/, const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS& parameters) {
    return semaphore_work<SignalWork>(parameters);
}

NodeWork work_from(Call& /*call*/, const CUDA_EXT_SEM_WAIT_NODE_PARAMS& parameters) {
    return semaphore_work<WaitWork>(parameters);
}

NodeWork work_from(Call& /*call*/, const CUDA_BATCH_MEM_OP_NODE_PARAMS& parameters) {
    require(parameters.paramArray != nullptr && parameters.count < 256);
    return ValueWork(parameters.paramArray, parameters.paramArray + parameters.count);
}

NodeWork work_from(Call& call, const FreeWork& work) {
    const Allocation& freed = required(call.device.memory.find(work.address));
    require(freed.kind == MemoryKind::graph && freed.address == work.address);
    return work;
}

NodeWork work_from(Call& call, const CUgraphNodeParams& given) {
    switch (given.type) {
        case CU_GRAPH_NODE_TYPE_EMPTY: return std::monostate();
        case CU_GRAPH_NODE_TYPE_KERNEL: return work_from(call, parameters_in<CUDA_KERNEL_NODE_PARAMS_v2>(given));
        case CU_GRAPH_NODE_TYPE_MEMCPY: return parameters_in<CopyNodeParameters>(given).box;
        case CU_GRAPH_NODE_TYPE_MEMSET: return parameters_in<CUDA_MEMSET_NODE_PARAMS>(given);
        case CU_GRAPH_NODE_TYPE_HOST: return parameters_in<CUDA_HOST_NODE_PARAMS>(given);
        case CU_GRAPH_NODE_TYPE_GRAPH: return clone_of(call, parameters_in<CUgraph>(given));
        case CU_GRAPH_NODE_TYPE_WAIT_EVENT: return parameters_in<EventWaitWork>(given);
        case CU_GRAPH_NODE_TYPE_EVENT_RECORD: return parameters_in<EventRecordWork>(given);
        case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
            return work_from(call, parameters_in<CUDA_EXT_SEM_SIGNAL_NODE_PARAMS>(given));
        case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
            return work_from(call, parameters_in<CUDA_EXT_SEM_WAIT_NODE_PARAMS>(given));
        case CU_GRAPH_NODE_TYPE_MEM_FREE: return work_from(call, parameters_in<FreeWork>(given));
        case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
            return work_from(call, parameters_in<CUDA_BATCH_MEM_OP_NODE_PARAMS>(given));
        case CU_GRAPH_NODE_TYPE_MEM_ALLOC: throw Status{CUDA_ERROR_INVALID_VALUE};  // It can only be added.
        default:
            reject(CUDA_ERROR_NOT_SUPPORTED,
                   text("CUgraphNodeParams of type {} is not supported; it needs a real driver",
                        static_cast<int>(given.type)));
    }
}

}  // namespace d4r::software
