// Puts ordinary memory and empty nodes in the place of allocation and free nodes, and answers queries as if it had not.
#include "capture/interposer/graph_memory_hooks.h"

#include "capture/interposer/stream_context.h"
#include "capture/recorder/graph_recording.h"

namespace d4r::capture {
namespace {

using Answer = std::optional<CUresult>;

// Runs the body under the session's lock.
Answer with_graph_memory(const std::function<Answer(Session&, GraphMemory&)>& body) noexcept {
    const HookScope scope;
    Session* session = scope.session();
    try {
        if (session == nullptr) {
            return std::nullopt;
        }
        const std::lock_guard lock(session->mutex);
        const GraphSafeScope graph_safe(session->driver);
        return body(*session, graph_table().memory);
    } catch (const DriverError& error) {
        return error.result();
    } catch (const std::exception&) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
}

CUresult or_forward(const DriverCall& call, const Answer& answer) {
    return answer ? *answer : call.forward();
}

struct NewNode {
    CUgraphNode* handle;
    CUgraph graph;
    const CUgraphNode* dependencies;
    std::size_t dependency_count;

    void add(const Driver& driver, GraphMemory& memory, CUgraphNodeType type,
             const CUDA_MEM_ALLOC_NODE_PARAMS& parameters) const {
        D4R_CHECK(driver, cuGraphAddEmptyNode, handle, graph, dependencies, dependency_count);
        memory.stand_ins[*handle] = {graph, type, parameters};
    }
};

// Memory for another device, or that another device may use, is left to the driver, and so is the graph.
Answer add_allocation(const NewNode& node, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
    return with_graph_memory([&](Session& session, GraphMemory& memory) -> Answer {
        CUdevice device = 0;
        if (parameters == nullptr || session.journal.is_closed() ||
            D4R_CALL(session.driver, cuCtxGetDevice, &device) != CUDA_SUCCESS) {
            return std::nullopt;
        }
        const auto is_here = [device](const CUmemLocation& location) {
            return location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id == device;
        };
        const std::span grants(parameters->accessDescs, parameters->accessDescCount);
        if (!is_here(parameters->poolProps.location) ||
            !std::all_of(grants.begin(), grants.end(), [&](const auto& grant) { return is_here(grant.location); })) {
            return std::nullopt;
        }
        parameters->dptr = memory.allocate(session, node.graph, nullptr, parameters->bytesize);
        CUDA_MEM_ALLOC_NODE_PARAMS kept = *parameters;
        kept.accessDescs = nullptr;
        kept.accessDescCount = 0;
        node.add(session.driver, memory, CU_GRAPH_NODE_TYPE_MEM_ALLOC, kept);
        return CUDA_SUCCESS;
    });
}

Answer add_free(const NewNode& node, CUdeviceptr address) {
    return with_graph_memory([&](Session& session, GraphMemory& memory) -> Answer {
        const GraphBlockPointer block = memory.find(session, address);
        if (!block) {
            return std::nullopt;
        }
        node.add(session.driver, memory, CU_GRAPH_NODE_TYPE_MEM_FREE, {.dptr = address});
        memory.free_in_graph(node.graph, nullptr, block);
        return CUDA_SUCCESS;
    });
}

CUresult add_allocation_node(const DriverCall& call, CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                             std::size_t count, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
    return or_forward(call, add_allocation({node, graph, dependencies, count}, parameters));
}

CUresult add_free_node(const DriverCall& call, CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                       std::size_t count, CUdeviceptr address) {
    return or_forward(call, add_free({node, graph, dependencies, count}, address));
}

CUresult add_any_node(const DriverCall& call, CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                      std::size_t count, CUgraphNodeParams* parameters) {
    if (parameters != nullptr && parameters->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        return add_allocation_node(call, node, graph, dependencies, count,
                                   reinterpret_cast<CUDA_MEM_ALLOC_NODE_PARAMS*>(parameters->reserved1));
    }
    if (parameters != nullptr && parameters->type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
        return add_free_node(call, node, graph, dependencies, count, parameters_in<CUdeviceptr>(*parameters));
    }
    return call.forward();
}

// Only edges between two kernels can carry data.
CUresult add_any_node(const DriverCall& call, CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                      const CUgraphEdgeData* /*edges*/, std::size_t count, CUgraphNodeParams* parameters) {
    return add_any_node(call, node, graph, dependencies, count, parameters);
}

void answer_from(const StandInNode& node, CUgraphNodeType& type) {
    type = node.type;
}

void answer_from(const StandInNode& node, CUDA_MEM_ALLOC_NODE_PARAMS& parameters) {
    parameters = node.parameters;
}

void answer_from(const StandInNode& node, CUdeviceptr& address) {
    address = node.parameters.dptr;
}

CUresult query_node(const DriverCall& call, CUgraphNode node, auto* answer) {
    return or_forward(call, with_graph_memory([&](Session& session, GraphMemory& memory) -> Answer {
                          const auto found = memory.stand_ins.find(node);
                          CUgraphNodeType type{};
                          if (found == memory.stand_ins.end() || answer == nullptr ||
                              D4R_CALL(session.driver, cuGraphNodeGetType, node, &type) != CUDA_SUCCESS ||
                              type != CU_GRAPH_NODE_TYPE_EMPTY) {
                              return std::nullopt;
                          }
                          answer_from(found->second, *answer);
                          return CUDA_SUCCESS;
                      }));
}

CUresult destroy_graph(const DriverCall& call, CUgraph graph) {
    with_graph_memory([graph](Session& /*session*/, GraphMemory& memory) {
        memory.forget(graph);
        return Answer();
    });
    return call.forward();
}

CUresult trim_graph_memory(const DriverCall& call, CUdevice /*device*/) {
    std::vector<CUdeviceptr> spare;
    const CUresult result =
        observe_before(call, [&](Session& session) { spare = graph_table().memory.take_spare(session); });
    for (const CUdeviceptr address : spare) {
        D4R_CALL(*real_driver(), cuMemFree_v2, address);
    }
    return result;
}

}  // namespace

Answer allocate_for_graph(const DriverCall& call, CUdeviceptr* address, std::size_t size, CUstream stream) {
    stream = explicit_stream(call, stream);
    return with_graph_memory([&](Session& session, GraphMemory& memory) -> Answer {
        CUgraph graph = capturing_graph(session.driver, stream);
        if (graph == nullptr || address == nullptr || size == 0 || session.journal.is_closed()) {
            return std::nullopt;
        }
        const StreamContextScope context(session.driver, stream);
        *address = memory.allocate(session, graph, stream, size);
        return CUDA_SUCCESS;
    });
}

Answer free_for_graph(const DriverCall& call, CUdeviceptr address, std::optional<CUstream> stream) {
    return with_graph_memory([&](Session& session, GraphMemory& memory) -> Answer {
        const GraphBlockPointer block = memory.find(session, address);
        if (!block) {
            return std::nullopt;
        }
        CUstream last_user = explicit_stream(call, stream.value_or(nullptr));
        if (!stream) {
            block->is_allocated = false;
        } else if (CUgraph graph = capturing_graph(session.driver, last_user)) {
            memory.free_in_graph(graph, last_user, block);
        } else {
            GraphMemory::note_use(session.driver, {{block, false}}, last_user);
        }
        return CUDA_SUCCESS;
    });
}

std::vector<Hook> graph_memory_hooks() {
    return {
        D4R_HOOK(cuGraphAddMemAllocNode, add_allocation_node(call, arguments...)),
        D4R_HOOK(cuGraphAddMemFreeNode, add_free_node(call, arguments...)),
        D4R_HOOK(cuGraphAddNode, add_any_node(call, arguments...)),
        D4R_HOOK(cuGraphAddNode_v2, add_any_node(call, arguments...)),
        D4R_HOOK(cuGraphNodeGetType, query_node(call, arguments...)),
        D4R_HOOK(cuGraphMemAllocNodeGetParams, query_node(call, arguments...)),
        D4R_HOOK(cuGraphMemFreeNodeGetParams, query_node(call, arguments...)),
        D4R_HOOK(cuGraphDestroy, destroy_graph(call, arguments...)),
        D4R_HOOK(cuDeviceGraphMemTrim, trim_graph_memory(call, arguments...)),
    };
}

}  // namespace d4r::capture
