// Follows the instantiation, update and launch of graphs. How a graph was made does not matter: it is read when it is
// instantiated.
#include "capture/interposer/hooks.h"
#include "capture/interposer/stream_context.h"
#include "capture/recorder/graph_recording.h"

namespace d4r::capture {
namespace {

void instantiated(Session& session, const CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
    GraphTable& table = graph_table();
    table.has_device_launches |= (flags & device_launch_flag) != 0;
    const auto& added = table.instantiated[*handle] = std::make_shared<InstantiatedGraph>();
    added->take_from(session, graph, table.memory);
}

void instantiated_with_log(Session& session, const CUgraphExec* handle, CUgraph graph, auto... /*log*/) {
    instantiated(session, handle, graph, 0);
}

void instantiated_with_parameters(Session& session, const CUgraphExec* handle, CUgraph graph,
                                  const CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
    instantiated(session, handle, graph, parameters->flags);
}

InstantiatedGraph& known_graph(CUgraphExec handle) {
    std::shared_ptr<InstantiatedGraph>& graph = graph_table().instantiated[handle];
    if (!graph) {
        graph = std::make_shared<InstantiatedGraph>();
        graph->give_up("it was not instantiated through any known call");
    }
    return *graph;
}

void updated(Session& session, CUgraphExec handle, CUgraph graph, auto... /*outcome*/) {
    known_graph(handle).take_from(session, graph, graph_table().memory);
}

void destroyed_graph(Session& session, CUgraphExec handle) {
    if (const auto entry = graph_table().instantiated.extract(handle)) {
        entry.mapped()->end(session.driver);
    }
}

// Kernels, and nodes of any type.
void set_read(Session& session, CUgraphExec handle, CUgraphNode node, const auto* parameters) {
    known_graph(handle).set_work(node, [&] { return work_of(session, *parameters); });
}

void set_old_kernel(Session& session, CUgraphExec handle, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1* old) {
    const CUDA_KERNEL_NODE_PARAMS_v2 parameters = widened(*old);
    set_read(session, handle, node, &parameters);
}

void set_plain(Session& /*session*/, CUgraphExec handle, CUgraphNode node, const auto* parameters,
               auto... /*context*/) {
    known_graph(handle).set_work(node, [&] { return GraphWork(*parameters); });
}

void set_list(Session& /*session*/, CUgraphExec handle, CUgraphNode node, const auto* parameters) {
    known_graph(handle).set_work(node, [&] { return work_of(*parameters); });
}

void set_child(Session& session, CUgraphExec handle, CUgraphNode node, CUgraph child) {
    known_graph(handle).set_work(node, [&] { return GraphWork(read_plan(session, child)); });
}

template <bool Waits>
void set_event(Session& /*session*/, CUgraphExec handle, CUgraphNode node, CUevent event) {
    known_graph(handle).set_work(node, [&] { return GraphWork(EventStep{event, Waits}); });
}

void set_enabled(Session& /*session*/, CUgraphExec handle, CUgraphNode node, unsigned is_enabled) {
    known_graph(handle).set_enabled(node, is_enabled != 0);
}

CUresult launch_graph(const DriverCall& call, CUgraphExec handle, CUstream given_stream) {
    const HookScope scope;
    Session* session = scope.session();
    CUstream stream = explicit_stream(call, given_stream);
    if (session == nullptr || capturing_graph(session->driver, stream) != nullptr) {
        return call.forward();
    }
    finish_archive_at_exit();
    std::unique_lock lock(session->mutex);
    const auto found = graph_table().instantiated.find(handle);
    const std::shared_ptr<InstantiatedGraph> graph =
        found == graph_table().instantiated.end() ? nullptr : found->second;
    lock.unlock();
    if (graph) {
        const StreamContextScope context(session->driver, stream);
        return graph->launch(*session, stream, call.forward);
    }
    const CUresult result = call.forward();
    if (result == CUDA_SUCCESS && scope.recording_session() != nullptr) {
        session->note_gap("the kernels of a graph are not recorded, because its instantiation was not seen");
    }
    return result;
}

}  // namespace

std::vector<Hook> graph_hooks() {
    return {
        D4R_AFTER(cuGraphInstantiate, instantiated_with_log),
        D4R_AFTER(cuGraphInstantiate_v2, instantiated_with_log),
        D4R_AFTER(cuGraphInstantiateWithFlags, instantiated),
        D4R_AFTER(cuGraphInstantiateWithParams, instantiated_with_parameters),
        D4R_AFTER(cuGraphInstantiateWithParams_ptsz, instantiated_with_parameters),
        D4R_AFTER(cuGraphExecUpdate, updated),
        D4R_AFTER(cuGraphExecUpdate_v2, updated),
        D4R_AFTER(cuGraphExecNodeSetParams, set_read),
        D4R_AFTER(cuGraphExecKernelNodeSetParams, set_old_kernel),
        D4R_AFTER(cuGraphExecKernelNodeSetParams_v2, set_read),
        D4R_AFTER(cuGraphExecMemcpyNodeSetParams, set_plain),
        D4R_AFTER(cuGraphExecMemsetNodeSetParams, set_plain),
        D4R_AFTER(cuGraphExecHostNodeSetParams, set_plain),
        D4R_AFTER(cuGraphExecChildGraphNodeSetParams, set_child),
        D4R_AFTER(cuGraphExecEventRecordNodeSetEvent, set_event<false>),
        D4R_AFTER(cuGraphExecEventWaitNodeSetEvent, set_event<true>),
        D4R_AFTER(cuGraphExecExternalSemaphoresSignalNodeSetParams, set_list),
        D4R_AFTER(cuGraphExecExternalSemaphoresWaitNodeSetParams, set_list),
        D4R_AFTER(cuGraphExecBatchMemOpNodeSetParams, set_list),
        D4R_AFTER(cuGraphNodeSetEnabled, set_enabled),
        // The driver does not know that steps may be in flight, and would release the graph's user objects early.
        D4R_BEFORE(cuGraphExecDestroy, destroyed_graph),
        D4R_HOOK(cuGraphLaunch, launch_graph(call, arguments...)),
        D4R_HOOK(cuGraphLaunch_ptsz, launch_graph(call, arguments...)),
    };
}

}  // namespace d4r::capture
