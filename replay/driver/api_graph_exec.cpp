// Entry points that instantiate graphs, update them and launch them.
#include <algorithm>

#include "replay/driver/graphs.h"

namespace d4r::software {
namespace {

using ChildGraph = std::shared_ptr<Graph>;

std::shared_ptr<Graph> instantiated_at(const Call& call, CUgraphExec handle) {
    return call.device.instantiated_graphs.at(handle, CUDA_ERROR_INVALID_VALUE);
}

Node* find_copy(const Graph& graph, CUgraphNode original) {
    for (const auto& node : graph.nodes) {
        if (node->original == original) {
            return node.get();
        }
        const auto* child = std::get_if<ChildGraph>(&node->work);
        if (Node* found = child == nullptr ? nullptr : find_copy(**child, original)) {
            return found;
        }
    }
    return nullptr;
}

using NodePairs = std::vector<std::pair<Node*, const Node*>>;

struct UpdateOutcome {
    CUgraphExecUpdateResult result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
    CUgraphNode node = nullptr;  // the source's, at fault

    bool failed() const { return result != CU_GRAPH_EXEC_UPDATE_SUCCESS; }
};

// The two must have the same edges and the same types of node.
UpdateOutcome pair_nodes(const Graph& target, const Graph& source, NodePairs& pairs) {
    const std::vector<std::size_t> targets = pairing_order(target.outline());
    const std::vector<std::size_t> sources = pairing_order(source.outline());
    if (targets.size() != sources.size() || target.nodes.size() != source.nodes.size()) {
        return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    }
    std::unordered_map<CUgraphNode, CUgraphNode> partners;
    for (std::size_t place = 0; place < targets.size(); ++place) {
        partners[target.nodes[targets[place]]->handle()] = source.nodes[sources[place]]->handle();
    }
    for (std::size_t place = 0; place < targets.size(); ++place) {
        Node& old = *target.nodes[targets[place]];
        Node& fresh = *source.nodes[sources[place]];
        if (!std::equal(old.dependencies.begin(), old.dependencies.end(), fresh.dependencies.begin(),
                        fresh.dependencies.end(),
                        [&](CUgraphNode before, CUgraphNode now) { return partners.at(before) == now; })) {
            return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, fresh.handle()};
        }
        if (old.work.index() != fresh.work.index()) {
            return {CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, fresh.handle()};
        }
        const auto* kernel = std::get_if<KernelWork>(&old.work);
        if (kernel != nullptr && kernel->shape.cooperative != std::get<KernelWork>(fresh.work).shape.cooperative) {
            return {CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED, fresh.handle()};
        }
        const auto* child = std::get_if<ChildGraph>(&old.work);
        if (child == nullptr) {
            pairs.emplace_back(&old, &fresh);
        } else if (const UpdateOutcome inner = pair_nodes(**child, *std::get<ChildGraph>(fresh.work), pairs);
                   inner.failed()) {
            return inner;
        }
    }
    return {};
}

// Changes nothing if it fails.
UpdateOutcome update_from(const Graph& target, const Graph& source) {
    NodePairs pairs;
    const UpdateOutcome outcome = pair_nodes(target, source, pairs);
    for (std::size_t index = 0; !outcome.failed() && index < pairs.size(); ++index) {
        pairs[index].first->work = pairs[index].second->work;
    }
    return outcome;
}

CUresult set_node(CUgraphExec handle, CUgraphNode original, const std::function<NodeWork(Call&)>& make_work) {
    return serve([&](Call& call) {
        Node& node = required(find_copy(*instantiated_at(call, handle), original));
        NodeWork work = make_work(call);
        require(!is_memory_work(work));
        if (const auto* child = std::get_if<ChildGraph>(&work)) {
            require(!update_from(*required(std::get_if<ChildGraph>(&node.work)), **child).failed());
        } else {
            node.set_work(std::move(work));
        }
    });
}

void queue_nodes(Call& call, CUstream stream, const Graph& graph) {
    for (const std::size_t position : running_order(graph.outline())) {
        if (const Node& node = *graph.nodes[position]; node.is_enabled) {
            std::visit(
                [&]<typename Work>(const Work& work) {
                    if constexpr (std::is_same_v<Work, ChildGraph>) {
                        queue_nodes(call, stream, *work);
                    } else if constexpr (requires { queue(call, stream, work); }) {
                        queue(call, stream, work);
                    }
                },
                node.work);
        }
    }
}

}  // namespace

extern "C" {

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph, unsigned long long /*flags*/) {
    return serve([&](Call& call) {
        const std::shared_ptr<Graph> source = call.device.graphs.at(graph, CUDA_ERROR_INVALID_VALUE);
        require(handle != nullptr && running_order(source->outline()).size() == source->nodes.size());
        *handle = call.device.instantiated_graphs.add(source->copy());
    });
}

CUresult cuGraphInstantiate_v2(CUgraphExec* handle, CUgraph graph, CUgraphNode* /*faulty*/, char* /*log*/,
                               std::size_t /*log_size*/) {
    return cuGraphInstantiateWithFlags(handle, graph, 0);
}

CUresult cuGraphInstantiate(CUgraphExec* handle, CUgraph graph, CUgraphNode* faulty, char* log, std::size_t log_size) {
    return cuGraphInstantiate_v2(handle, graph, faulty, log, log_size);
}

CUresult cuGraphInstantiateWithParams(CUgraphExec* handle, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
    if (parameters == nullptr) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    const CUresult result = cuGraphInstantiateWithFlags(handle, graph, parameters->flags);
    parameters->hErrNode_out = nullptr;
    parameters->result_out = static_cast<decltype(parameters->result_out)>(result == CUDA_SUCCESS ? 0 : 1);
    return result;
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
    return serve([&](Call& call) {
        instantiated_at(call, handle);
        call.device.instantiated_graphs.remove(handle);
    });
}

CUresult cuGraphUpload(CUgraphExec handle, CUstream stream) {
    return serve([&](Call& call) {
        instantiated_at(call, handle);
        call.stream(stream);
    });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream) {
    return serve([&](Call& call) {
        const std::shared_ptr<Graph> graph = instantiated_at(call, handle);
        call.submit(stream, {.after = graph->last_launch});
        queue_nodes(call, stream, *graph);
        graph->last_launch = {call.submit(stream, {})};
    });
}

CUresult cuGraphExecUpdate(CUgraphExec handle, CUgraph graph, CUgraphNode* faulty, CUgraphExecUpdateResult* outcome) {
    return serve([&](Call& call) {
        const UpdateOutcome update =
            update_from(*instantiated_at(call, handle), *call.device.graphs.at(graph, CUDA_ERROR_INVALID_VALUE));
        store_if_wanted(faulty, update.node);
        store_if_wanted(outcome, update.result);
        require(!update.failed(), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    });
}

CUresult cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo* outcome) {
    if (outcome == nullptr) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    outcome->errorFromNode = nullptr;
    return cuGraphExecUpdate(handle, graph, &outcome->errorNode, &outcome->result);
}

CUresult cuGraphExecNodeSetParams(CUgraphExec handle, CUgraphNode node, CUgraphNodeParams* parameters) {
    return set_node(handle, node, [&](Call& call) { return work_from(call, required(parameters)); });
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec handle, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS_v2* parameters) {
    return set_node(handle, node, [&](Call& call) { return work_from(call, required(parameters)); });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS_v1* parameters) {
    return set_node(handle, node, [&](Call& call) { return work_from(call, widened(required(parameters))); });
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec handle, CUgraphNode node, const CUDA_MEMCPY3D* parameters,
                                        CUcontext /*context*/) {
    return set_node(handle, node, [&](Call&) { return required(parameters); });
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec handle, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* parameters,
                                        CUcontext /*context*/) {
    return set_node(handle, node, [&](Call&) { return required(parameters); });
}

CUresult cuGraphExecHostNodeSetParams(CUgraphExec handle, CUgraphNode node, const CUDA_HOST_NODE_PARAMS* parameters) {
    return set_node(handle, node, [&](Call&) { return required(parameters); });
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec handle, CUgraphNode node, CUgraph child) {
    return set_node(handle, node, [&](Call& call) { return call.device.graphs.at(child, CUDA_ERROR_INVALID_VALUE); });
}

CUresult cuGraphExecEventRecordNodeSetEvent(CUgraphExec handle, CUgraphNode node, CUevent event) {
    return set_node(handle, node, [&](Call&) { return EventRecordWork{event}; });
}

CUresult cuGraphExecEventWaitNodeSetEvent(CUgraphExec handle, CUgraphNode node, CUevent event) {
    return set_node(handle, node, [&](Call&) { return EventWaitWork{event}; });
}

CUresult cuGraphExecExternalSemaphoresSignalNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                                          const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS* parameters) {
    return set_node(handle, node, [&](Call& call) { return work_from(call, required(parameters)); });
}

CUresult cuGraphExecExternalSemaphoresWaitNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                                        const CUDA_EXT_SEM_WAIT_NODE_PARAMS* parameters) {
    return set_node(handle, node, [&](Call& call) { return work_from(call, required(parameters)); });
}

CUresult cuGraphExecBatchMemOpNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                            const CUDA_BATCH_MEM_OP_NODE_PARAMS* parameters) {
    return set_node(handle, node, [&](Call& call) { return work_from(call, required(parameters)); });
}

CUresult cuGraphNodeSetEnabled(CUgraphExec handle, CUgraphNode original, unsigned is_enabled) {
    return serve([&](Call& call) {
        Node& node = required(find_copy(*instantiated_at(call, handle), original));
        require(node.work.index() <= CU_GRAPH_NODE_TYPE_MEMSET);
        node.is_enabled = is_enabled != 0;
    });
}

CUresult cuGraphNodeGetEnabled(CUgraphExec handle, CUgraphNode original, unsigned* is_enabled) {
    return serve([&](Call& call) {
        required(is_enabled) = required(find_copy(*instantiated_at(call, handle), original)).is_enabled ? 1 : 0;
    });
}

}  // extern "C"

}  // namespace d4r::software
