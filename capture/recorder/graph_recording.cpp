// Keeps a graph's plan up with its updates, and queues its steps in a stream.
#include "capture/recorder/graph_recording.h"

#include "capture/recorder/copy_descriptions.h"
#include "capture/recorder/launch_recording.h"

namespace d4r::capture {
namespace {

void collect_kernels(const GraphPlan& plan, std::vector<const KernelStep*>& kernels) {
    for (const GraphStep& step : plan) {
        if (const auto* child = std::get_if<GraphPlan>(&step.work)) {
            collect_kernels(*child, kernels);
        } else if (const auto* kernel = std::get_if<KernelStep>(&step.work); kernel != nullptr && step.is_enabled) {
            kernels.push_back(kernel);
        }
    }
}

void index_steps(GraphPlan& plan, std::unordered_map<CUgraphNode, GraphStep*>& steps) {
    for (GraphStep& step : plan) {
        steps[step.node] = &step;
        if (auto* child = std::get_if<GraphPlan>(&step.work)) {
            index_steps(*child, steps);
        }
    }
}

// Queues each kind of work, and returns the driver's result.
struct StepRunner {
    Session& session;
    const Driver& driver;
    CUstream stream;

    CUresult operator()(std::monostate /*empty*/) const { return CUDA_SUCCESS; }

    CUresult operator()(GraphPlan& plan) const {
        for (GraphStep& step : plan) {
            if (const CUresult result = step.is_enabled ? std::visit(*this, step.work) : CUDA_SUCCESS) {
                return result;
            }
        }
        return CUDA_SUCCESS;
    }

    CUresult operator()(KernelStep& step) const {
        std::vector<void*> values;
        values.reserve(step.values.size());
        for (Bytes& value : step.values) {
            values.push_back(value.data());
        }
        std::size_t block_size = step.block ? step.block->size() : 0;
        void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, step.block ? step.block->data() : nullptr,
                         CU_LAUNCH_PARAM_BUFFER_SIZE, &block_size, CU_LAUNCH_PARAM_END};
        const LaunchCall call{.kernel = step.function,
                              .shape = step.shape,
                              .stream = {stream},
                              .parameters = values.empty() ? nullptr : values.data(),
                              .extra = block_size == 0 ? nullptr : extra,
                              .attributes = step.attributes};
        return record_launch(session, call, [&] { return launch_kernel(step, call); });
    }

    CUresult operator()(const CUDA_MEMCPY3D& box) const {
        return transfer(copy_3d(&box, stream), [&](CUgraphNode* node, CUgraph graph) {
            return D4R_CALL(driver, cuGraphAddMemcpyNode, node, graph, nullptr, 0, &box, session.current_context());
        });
    }

    CUresult operator()(const CUDA_MEMSET_NODE_PARAMS& clear) const {
        const TransferCall call{.stream = stream,
                                .destination = {.address = clear.dst, .row_pitch = clear.height > 1 ? clear.pitch : 0},
                                .row_bytes = clear.width * clear.elementSize,
                                .rows = clear.height,
                                .pattern = clear.value,
                                .pattern_bytes = clear.elementSize};
        return transfer(call, [&](CUgraphNode* node, CUgraph graph) {
            return D4R_CALL(driver, cuGraphAddMemsetNode, node, graph, nullptr, 0, &clear, session.current_context());
        });
    }

    CUresult operator()(const CUDA_HOST_NODE_PARAMS& host) const {
        return D4R_CALL(driver, cuLaunchHostFunc, stream, host.fn, host.userData);
    }

    CUresult operator()(const EventStep& step) const {
        return step.waits ? D4R_CALL(driver, cuStreamWaitEvent, stream, step.event, 0)
                          : D4R_CALL(driver, cuEventRecord, step.event, stream);
    }

    CUresult operator()(const SignalStep& step) const {
        return D4R_CALL(driver, cuSignalExternalSemaphoresAsync, step.semaphores.data(), step.parameters.data(),
                        step.semaphores.size(), stream);
    }

    CUresult operator()(const WaitStep& step) const {
        return D4R_CALL(driver, cuWaitExternalSemaphoresAsync, step.semaphores.data(), step.parameters.data(),
                        step.semaphores.size(), stream);
    }

    CUresult operator()(ValueStep& step) const {
        return D4R_CALL(driver, cuStreamBatchMemOp_v2, stream, step.operations.size(), step.operations.data(),
                        step.flags);
    }

    CUresult launch_kernel(KernelStep& step, const LaunchCall& call) const {
        const auto& [grid, block, shared_bytes, cooperative] = step.shape;
        const CUlaunchConfig configuration{grid.x,
                                           grid.y,
                                           grid.z,
                                           block.x,
                                           block.y,
                                           block.z,
                                           shared_bytes,
                                           stream,
                                           step.attributes.data(),
                                           static_cast<unsigned>(step.attributes.size())};
        const auto launch = [&] {
            return D4R_CALL(driver, cuLaunchKernelEx, &configuration, step.function, call.parameters, call.extra);
        };
        CUresult result = launch();
        // A node keeps its shared memory when the program lowers the kernel's limit afterwards.
        constexpr CUfunction_attribute shared_limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        int limit = 0;
        if (result == CUDA_ERROR_INVALID_VALUE &&
            D4R_CALL(driver, cuFuncGetAttribute, &limit, shared_limit, step.function) == CUDA_SUCCESS &&
            D4R_CALL(driver, cuFuncSetAttribute, step.function, shared_limit, shared_bytes) == CUDA_SUCCESS) {
            result = launch();
            D4R_CALL(driver, cuFuncSetAttribute, step.function, shared_limit, limit);
        }
        return result;
    }

    // As a graph of one node: a stream's copy would read pageable memory at once, or make the host wait.
    CUresult transfer(const TransferCall& call, const std::function<CUresult(CUgraphNode*, CUgraph)>& add_node) const {
        return record_transfer(session, call, false, [&] {
            CUgraph graph = nullptr;
            CUgraphNode node = nullptr;
            CUgraphExec instantiated = nullptr;
            CUresult result = D4R_CALL(driver, cuGraphCreate, &graph, 0);
            if (result != CUDA_SUCCESS) {
                return result;
            }
            result = add_node(&node, graph);
            if (result == CUDA_SUCCESS) {
                result = D4R_CALL(driver, cuGraphInstantiateWithFlags, &instantiated, graph, 0);
            }
            if (result == CUDA_SUCCESS) {
                result = D4R_CALL(driver, cuGraphLaunch, instantiated, stream);
                D4R_CALL(driver, cuGraphExecDestroy, instantiated);
            }
            D4R_CALL(driver, cuGraphDestroy, graph);
            return result;
        });
    }
};

}  // namespace

GraphTable& graph_table() {
    static GraphTable& table = *new GraphTable;
    return table;
}

void InstantiatedGraph::give_up(const std::string& reason) {
    if (obstacle_.empty()) {
        obstacle_ = reason;
    }
}

void InstantiatedGraph::change(const std::function<void()>& changing) {
    try {
        if (obstacle_.empty()) {
            changing();
        }
    } catch (const std::exception& error) {
        give_up(error.what());
    }
}

void InstantiatedGraph::take_from(Session& session, CUgraph graph, const GraphMemory& memory) {
    blocks_ = memory.blocks_of(graph);
    change([&] {
        GraphPlan plan = read_plan(session, graph);
        if (plan_) {
            inherit_nodes(plan, *plan_);
        }
        steps_.clear();
        plan_ = std::move(plan);
    });
}

GraphStep& InstantiatedGraph::step_of(CUgraphNode node) {
    if (steps_.empty() && plan_) {
        index_steps(*plan_, steps_);
    }
    const auto found = steps_.find(node);
    if (found == steps_.end()) {
        fail("a node that it did not have at its instantiation was updated");
    }
    return *found->second;
}

void InstantiatedGraph::set_work(CUgraphNode node, const std::function<GraphWork()>& new_work) {
    change([&] {
        GraphStep& step = step_of(node);
        GraphWork work = new_work();
        if (auto* kernel = std::get_if<KernelStep>(&work)) {
            kernel->attributes = std::get<KernelStep>(step.work).attributes;
        } else if (auto* child = std::get_if<GraphPlan>(&work)) {
            inherit_nodes(*child, std::get<GraphPlan>(step.work));
            steps_.clear();
        }
        step.work = std::move(work);
    });
}

void InstantiatedGraph::set_enabled(CUgraphNode node, bool is_enabled) {
    change([&] { step_of(node).is_enabled = is_enabled; });
}

// If not, its kernels have been counted.
bool InstantiatedGraph::must_run_in_steps(Session& session) {
    std::vector<const KernelStep*> kernels;
    if (plan_) {
        collect_kernels(*plan_, kernels);
    }
    CUcontext context = session.current_context();
    std::vector<const std::string*> names;
    for (const KernelStep* kernel : kernels) {
        names.push_back(&kernel->name);
        if (kernel->context != nullptr && kernel->context != context) {
            give_up("it has kernels of another context than its stream's");
        }
    }
    std::unique_lock lock(session.mutex);
    if (graph_table().has_device_launches) {
        give_up("the program has graphs that the device launches");
    }
    if (obstacle_.empty()) {
        return !session.counter.pass_over(names);
    }
    lock.unlock();
    // Even outside the selection: its kernels go uncounted, so later launches and frames have the wrong numbers.
    session.note_gap("the kernels of a graph are not recorded, because " + obstacle_);
    return false;
}

CUresult InstantiatedGraph::launch(Session& session, CUstream stream,
                                   const std::function<CUresult()>& launch_whole) noexcept {
    const Driver& driver = session.driver;
    const std::lock_guard one_at_a_time(launching_);
    std::optional<CUresult> result;
    try {
        const GraphSafeScope graph_safe(driver);
        const bool is_recording = !session.journal.is_closed();
        const bool in_steps = is_recording && must_run_in_steps(session);
        if ((std::exchange(last_was_in_steps_, in_steps) || in_steps) && last_end_ != nullptr) {
            D4R_CHECK(driver, cuStreamWaitEvent, stream, last_end_, 0);
        }
        if (!is_recording) {
            result = launch_whole();
        } else if (!in_steps) {
            result = keep_apart(session, {stream}, "a graph", launch_whole);
        } else {
            result = CUDA_ERROR_OUT_OF_MEMORY;  // if it throws, with some steps queued
            result = StepRunner{session, driver, stream}(plan_.value());
            driver.check(EntryPoint::cuGraphLaunch, *result);
        }
        if (is_recording && obstacle_.empty() && result == CUDA_SUCCESS) {
            if (last_end_ == nullptr) {
                D4R_CHECK(driver, cuEventCreate, &last_end_, CU_EVENT_DISABLE_TIMING);
            }
            D4R_CHECK(driver, cuEventRecord, last_end_, stream);
        }
        if (!blocks_.empty() && result == CUDA_SUCCESS) {
            const std::lock_guard lock(session.mutex);
            GraphMemory::note_use(driver, blocks_, stream);
        }
    } catch (const std::exception& error) {
        session.note_gap(text("a graph could not be followed: {}", error.what()));
    }
    return result ? *result : launch_whole();
}

void InstantiatedGraph::end(const Driver& driver) {
    if (last_end_ != nullptr) {
        D4R_CALL(driver, cuEventDestroy_v2, std::exchange(last_end_, nullptr));
    }
}

}  // namespace d4r::capture
