// Entry points that add a graph's edges, and list its nodes and edges.
#include <algorithm>

#include "replay/driver/graphs.h"

namespace d4r::software {
namespace {

using NodeList = std::vector<CUgraphNode>;

// Places that the list does not fill are cleared.
void answer_list(const NodeList& all, CUgraphNode* nodes, std::size_t* count) {
    const std::size_t room = nodes == nullptr ? 0 : required(count);
    const std::size_t given = std::min(room, all.size());
    std::fill_n(std::copy_n(all.begin(), given, nodes), room - given, nullptr);
    required(count) = nodes == nullptr ? all.size() : given;
}

// Running in full order satisfies every kind of edge, so all are of the default kind.
CUresult with_edge_data(CUresult result, const CUgraphNode* nodes, CUgraphEdgeData* edges, const std::size_t* count) {
    if (result == CUDA_SUCCESS && edges != nullptr) {
        if (nodes == nullptr) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        std::fill_n(edges, *count, CUgraphEdgeData{});
    }
    return result;
}

NodeList nodes_where(const Graph& graph, const std::function<bool(const Node&)>& is_wanted) {
    NodeList found;
    for (const auto& node : graph.nodes) {
        if (is_wanted(*node)) {
            found.push_back(node->handle());
        }
    }
    return found;
}

const Graph& graph_at(const Call& call, CUgraph graph) {
    return *call.device.graphs.at(graph, CUDA_ERROR_INVALID_VALUE);
}

Node& node_at(const Call& call, CUgraphNode node) {
    return *call.device.nodes.at(node, CUDA_ERROR_INVALID_VALUE);
}

}  // namespace

extern "C" {

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, std::size_t count) {
    return serve([&](Call& call) {
        const Graph* owner = &graph_at(call, graph);
        require(count == 0 || (from != nullptr && to != nullptr));
        for (std::size_t edge = 0; edge < count; ++edge) {
            Node& dependant = node_at(call, to[edge]);
            require(dependant.graph == owner && node_at(call, from[edge]).graph == owner);
            require(from[edge] != to[edge] && !dependant.depends_on(from[edge]));
            dependant.dependencies.push_back(from[edge]);
        }
    });
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                   const CUgraphEdgeData* /*edges*/, std::size_t count) {
    return cuGraphAddDependencies(graph, from, to, count);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, std::size_t* count) {
    return serve([&](Call& call) {
        answer_list(nodes_where(graph_at(call, graph), [](const Node&) { return true; }), nodes, count);
    });
}

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode* nodes, std::size_t* count) {
    const auto is_root = [](const Node& node) { return node.dependencies.empty(); };
    return serve([&](Call& call) { answer_list(nodes_where(graph_at(call, graph), is_root), nodes, count); });
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, std::size_t* count) {
    return serve([&](Call& call) {
        require((from == nullptr) == (to == nullptr));
        NodeList starts;
        NodeList ends;
        for (const auto& node : graph_at(call, graph).nodes) {
            starts.insert(starts.end(), node->dependencies.begin(), node->dependencies.end());
            ends.resize(starts.size(), node->handle());
        }
        std::size_t room = required(count);
        answer_list(starts, from, &room);
        answer_list(ends, to, count);
    });
}

CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* edges,
                            std::size_t* count) {
    return with_edge_data(cuGraphGetEdges(graph, from, to, count), from, edges, count);
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode* nodes, std::size_t* count) {
    return serve([&](Call& call) { answer_list(node_at(call, node).dependencies, nodes, count); });
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* edges,
                                       std::size_t* count) {
    return with_edge_data(cuGraphNodeGetDependencies(node, nodes, count), nodes, edges, count);
}

CUresult cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode* nodes, std::size_t* count) {
    const auto is_dependant = [node](const Node& other) { return other.depends_on(node); };
    return serve([&](Call& call) { answer_list(nodes_where(*node_at(call, node).graph, is_dependant), nodes, count); });
}

CUresult cuGraphNodeGetDependentNodes_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* edges,
                                         std::size_t* count) {
    return with_edge_data(cuGraphNodeGetDependentNodes(node, nodes, count), nodes, edges, count);
}

CUresult cuGraphNodeFindInClone(CUgraphNode* node, CUgraphNode original, CUgraph clone) {
    return serve([&](Call& call) {
        const NodeList found =
            nodes_where(graph_at(call, clone), [original](const Node& copy) { return copy.original == original; });
        require(original != nullptr && !found.empty());
        required(node) = found.front();
    });
}

}  // extern "C"

}  // namespace d4r::software
