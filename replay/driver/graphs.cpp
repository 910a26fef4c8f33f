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

}  // namespace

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
    }
    if (const auto* child = std::get_if<std::shared_ptr<Graph>>(&work)) {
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
    require(parameters.paramArray != nullptr);
    return ValueWork(parameters.paramArray, parameters.paramArray + parameters.count);
}

NodeWork work_from(Call& call, const CUgraphNodeParams& given) {
    switch (given.type) {
        case CU_GRAPH_NODE_TYPE_EMPTY: return std::monostate();
        case CU_GRAPH_NODE_TYPE_KERNEL: return work_from(call, parameters_in<CUDA_KERNEL_NODE_PARAMS_v2>(given));
        case CU_GRAPH_NODE_TYPE_MEMCPY: return parameters_in<CopyNodeParameters>(given).box;
        case CU_GRAPH_NODE_TYPE_MEMSET: return parameters_in<CUDA_MEMSET_NODE_PARAMS>(given);
        case CU_GRAPH_NODE_TYPE_HOST: return parameters_in<CUDA_HOST_NODE_PARAMS>(given);
        case CU_GRAPH_NODE_TYPE_GRAPH: return call.device.graphs.at(parameters_in<CUgraph>(given))->copy();
        case CU_GRAPH_NODE_TYPE_WAIT_EVENT: return parameters_in<EventWaitWork>(given);
        case CU_GRAPH_NODE_TYPE_EVENT_RECORD: return parameters_in<EventRecordWork>(given);
        default:
            reject(CUDA_ERROR_NOT_SUPPORTED,
                   text("CUgraphNodeParams of type {} is not supported; it needs a real driver",
                        static_cast<int>(given.type)));
    }
}

}  // namespace d4r::software
