// Reads a graph's nodes and edges through the driver's queries.
#include "capture/recorder/graph_plan.h"

#include <algorithm>
#include <unordered_map>

#include "capture/recorder/launch_recording.h"
#include "formats/driver/graph_order.h"

namespace d4r::capture {
namespace {

std::uint32_t current_capability(const Driver& driver) {
    CUdevice device = 0;
    int major = 0;
    int minor = 0;
    D4R_CALL(driver, cuCtxGetDevice, &device);
    D4R_CALL(driver, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    D4R_CALL(driver, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return major * 10 + minor;
}

// Those that decide what a kernel computes. The others are hints, or allow an overlap that need not be taken.
void read_attributes(const Driver& driver, CUgraphNode node, KernelStep& step) {
    const auto attribute = [&](int id) {
        CUlaunchAttribute found{};
        found.id = static_cast<CUlaunchAttributeID>(id);
        if (D4R_CALL(driver, cuGraphKernelNodeGetAttribute, node, found.id, &found.value) != CUDA_SUCCESS) {
            found.value = {};
        }
        return found;
    };
    const auto is_set = [](const CUlaunchAttribute& found) { return found.value.cooperative != 0; };  // its first word
    if (is_set(attribute(device_updatable_attribute))) {
        fail("the device can update its kernel {}", step.name);
    }
    constexpr int preferred_cluster_dimension = 11;
    for (const int id : {int{CU_LAUNCH_ATTRIBUTE_COOPERATIVE}, int{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION},
                         int{CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE}, preferred_cluster_dimension}) {
        if (const CUlaunchAttribute found = attribute(id); is_set(found)) {
            step.attributes.push_back(found);
        }
    }
}

GraphWork read_kernel(Session& session, CUgraphNode node) {
    const Driver& driver = session.driver;
    CUDA_KERNEL_NODE_PARAMS_v2 parameters{};
    if (driver.has(EntryPoint::cuGraphKernelNodeGetParams_v2)) {
        D4R_CHECK(driver, cuGraphKernelNodeGetParams_v2, node, &parameters);
    } else {
        CUDA_KERNEL_NODE_PARAMS_v1 old{};
        D4R_CHECK(driver, cuGraphKernelNodeGetParams, node, &old);
        parameters = widened(old);
    }
    if (parameters.func != nullptr && parameters.kern != nullptr) {
        session.modules.add_function(parameters.func, parameters.kern);
    }
    GraphWork work = work_of(session, parameters);
    read_attributes(driver, node, std::get<KernelStep>(work));
    return work;
}

#define D4R_NODE_PARAMETERS(Parameters, query)               \
    [&] {                                                    \
        Parameters parameters{};                             \
        D4R_CHECK(session.driver, query, node, &parameters); \
        return parameters;                                   \
    }()

GraphWork read_work(Session& session, CUgraphNode node) {
    const CUgraphNodeType type = D4R_NODE_PARAMETERS(CUgraphNodeType, cuGraphNodeGetType);
    switch (static_cast<int>(type)) {
        case CU_GRAPH_NODE_TYPE_EMPTY: return {};
        case CU_GRAPH_NODE_TYPE_KERNEL: return read_kernel(session, node);
        case CU_GRAPH_NODE_TYPE_MEMCPY: return D4R_NODE_PARAMETERS(CUDA_MEMCPY3D, cuGraphMemcpyNodeGetParams);
        case CU_GRAPH_NODE_TYPE_MEMSET: return D4R_NODE_PARAMETERS(CUDA_MEMSET_NODE_PARAMS, cuGraphMemsetNodeGetParams);
        case CU_GRAPH_NODE_TYPE_HOST: return D4R_NODE_PARAMETERS(CUDA_HOST_NODE_PARAMS, cuGraphHostNodeGetParams);
        case CU_GRAPH_NODE_TYPE_GRAPH:
            return read_plan(session, D4R_NODE_PARAMETERS(CUgraph, cuGraphChildGraphNodeGetGraph));
        case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
            return EventStep{D4R_NODE_PARAMETERS(CUevent, cuGraphEventWaitNodeGetEvent), true};
        case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
            return EventStep{D4R_NODE_PARAMETERS(CUevent, cuGraphEventRecordNodeGetEvent), false};
        case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
            return work_of(
                D4R_NODE_PARAMETERS(CUDA_EXT_SEM_SIGNAL_NODE_PARAMS, cuGraphExternalSemaphoresSignalNodeGetParams));
        case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
            return work_of(
                D4R_NODE_PARAMETERS(CUDA_EXT_SEM_WAIT_NODE_PARAMS, cuGraphExternalSemaphoresWaitNodeGetParams));
        case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
            return work_of(D4R_NODE_PARAMETERS(CUDA_BATCH_MEM_OP_NODE_PARAMS, cuGraphBatchMemOpNodeGetParams));
        case conditional_node_type: fail("it has a conditional node, whose kernels only the device chooses");
        default: fail("it has a node of type {}", static_cast<int>(type));
    }
}

#undef D4R_NODE_PARAMETERS

// The older query refuses a node with a programmatic edge.
std::vector<CUgraphNode> dependencies_of(const Driver& driver, CUgraphNode node) {
    std::vector<CUgraphNode> dependencies;
    std::vector<CUgraphEdgeData> edges;
    const auto query = [&](std::size_t count) {
        dependencies.resize(count);
        edges.resize(count);
        if (driver.has(EntryPoint::cuGraphNodeGetDependencies_v2)) {
            D4R_CHECK(driver, cuGraphNodeGetDependencies_v2, node, dependencies.data(), edges.data(), &count);
        } else {
            D4R_CHECK(driver, cuGraphNodeGetDependencies, node, dependencies.data(), &count);
        }
        return count;
    };
    if (const std::size_t count = query(0); count != 0) {
        query(count);
    }
    return dependencies;
}

bool may_wait(const GraphWork& work) {
    if (const auto* child = std::get_if<GraphPlan>(&work)) {
        return std::any_of(child->begin(), child->end(), [](const GraphStep& step) { return may_wait(step.work); });
    }
    if (const auto* values = std::get_if<ValueStep>(&work)) {
        return std::any_of(values->operations.begin(), values->operations.end(), [](const auto& one) {
            return one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 || one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64;
        });
    }
    const auto* event = std::get_if<EventStep>(&work);
    return event != nullptr ? event->waits : std::holds_alternative<WaitStep>(work);
}

template <typename Step>
Step semaphore_step(const auto& node) {
    return {{node.extSemArray, node.extSemArray + node.numExtSems},
            {node.paramsArray, node.paramsArray + node.numExtSems}};
}

}  // namespace

GraphPlan read_plan(Session& session, CUgraph graph) {
    std::size_t count = 0;
    D4R_CHECK(session.driver, cuGraphGetNodes, graph, nullptr, &count);
    std::vector<CUgraphNode> nodes(count);
    if (count != 0) {
        D4R_CHECK(session.driver, cuGraphGetNodes, graph, nodes.data(), &count);
    }
    std::unordered_map<CUgraphNode, std::size_t> positions;
    GraphPlan steps;
    for (CUgraphNode node : nodes) {
        positions.emplace(node, steps.size());
        steps.push_back({.node = node, .work = read_work(session, node)});
    }

    std::vector<NodeOutline> outlines;
    for (const GraphStep& step : steps) {
        NodeOutline& outline = outlines.emplace_back(NodeOutline{.may_wait = may_wait(step.work)});
        for (CUgraphNode dependency : dependencies_of(session.driver, step.node)) {
            outline.dependencies.push_back(positions.at(dependency));
        }
    }
    std::size_t pairing = 0;
    for (const std::size_t position : pairing_order(outlines)) {
        steps[position].pairing = pairing++;
    }
    GraphPlan plan;
    for (const std::size_t position : running_order(outlines)) {
        plan.push_back(std::move(steps[position]));
    }
    return plan;
}

GraphWork work_of(Session& session, const CUDA_KERNEL_NODE_PARAMS_v2& parameters) {
    KernelStep step{
        .function = parameters.func != nullptr ? parameters.func : reinterpret_cast<CUfunction>(parameters.kern),
        .shape = {{parameters.gridDimX, parameters.gridDimY, parameters.gridDimZ},
                  {parameters.blockDimX, parameters.blockDimY, parameters.blockDimZ},
                  parameters.sharedMemBytes}};
    KnownKernel* kernel = session.modules.find_kernel(step.function);
    if (kernel == nullptr) {
        fail("the driver did not hand out one of its kernels through any known call");
    }
    step.name = kernel->name;
    step.context = kernel->module && kernel->module->context != nullptr ? kernel->module->context
                   : parameters.func == nullptr                         ? parameters.ctx
                                                                        : nullptr;
    if (parameters.kernelParams == nullptr) {
        step.block = argument_block_from_extra(parameters.extra);
        return step;
    }
    const std::uint32_t capability = kernel->parameters ? 0 : current_capability(session.driver);
    for (const Parameter& parameter : session.modules.parameters_of(*kernel, step.function, capability)) {
        const auto* value = static_cast<const std::byte*>(parameters.kernelParams[step.values.size()]);
        step.values.emplace_back(value, value + parameter.size);
    }
    return step;
}

GraphWork work_of(Session& session, const CUgraphNodeParams& parameters) {
    switch (parameters.type) {
        case CU_GRAPH_NODE_TYPE_KERNEL: return work_of(session, parameters_in<CUDA_KERNEL_NODE_PARAMS_v2>(parameters));
        case CU_GRAPH_NODE_TYPE_MEMCPY: return parameters_in<CopyNodeParameters>(parameters).box;
        case CU_GRAPH_NODE_TYPE_MEMSET: return parameters_in<CUDA_MEMSET_NODE_PARAMS>(parameters);
        case CU_GRAPH_NODE_TYPE_HOST: return parameters_in<CUDA_HOST_NODE_PARAMS>(parameters);
        case CU_GRAPH_NODE_TYPE_GRAPH: return read_plan(session, parameters_in<CUgraph>(parameters));
        case CU_GRAPH_NODE_TYPE_WAIT_EVENT: return EventStep{parameters_in<CUevent>(parameters), true};
        case CU_GRAPH_NODE_TYPE_EVENT_RECORD: return EventStep{parameters_in<CUevent>(parameters), false};
        case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
            return work_of(parameters_in<CUDA_EXT_SEM_SIGNAL_NODE_PARAMS>(parameters));
        case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
            return work_of(parameters_in<CUDA_EXT_SEM_WAIT_NODE_PARAMS>(parameters));
        case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP: return work_of(parameters_in<CUDA_BATCH_MEM_OP_NODE_PARAMS>(parameters));
        default: fail("a node of type {} was updated", static_cast<int>(parameters.type));
    }
}

GraphWork work_of(const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS& parameters) {
    return semaphore_step<SignalStep>(parameters);
}

GraphWork work_of(const CUDA_EXT_SEM_WAIT_NODE_PARAMS& parameters) {
    return semaphore_step<WaitStep>(parameters);
}

GraphWork work_of(const CUDA_BATCH_MEM_OP_NODE_PARAMS& parameters) {
    return ValueStep{{parameters.paramArray, parameters.paramArray + parameters.count}, parameters.flags};
}

void inherit_nodes(GraphPlan& updated, const GraphPlan& earlier) {
    std::vector<const GraphStep*> by_pairing(earlier.size());
    for (const GraphStep& step : earlier) {
        by_pairing.at(step.pairing) = &step;
    }
    for (GraphStep& step : updated) {
        if (updated.size() != earlier.size() || by_pairing.at(step.pairing)->work.index() != step.work.index()) {
            fail("it was updated from a graph whose nodes do not pair with its own");
        }
        const GraphStep& partner = *by_pairing[step.pairing];
        step.node = partner.node;
        step.is_enabled = partner.is_enabled;
        if (auto* child = std::get_if<GraphPlan>(&step.work)) {
            inherit_nodes(*child, std::get<GraphPlan>(partner.work));
        }
    }
}

}  // namespace d4r::capture
