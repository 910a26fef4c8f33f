// Scenarios for CUDA graphs.
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <functional>

#include "tests/capture/programs/scenario.h"

namespace program {
namespace {

CUgraph captured(CUstream stream, const std::function<void()>& work) {
    CUgraph graph = nullptr;
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    work();
    CHECK(cuStreamEndCapture(stream, &graph));
    return graph;
}

CUgraphExec instantiate(CUgraph graph, unsigned long long flags = 0) {
    CUgraphExec ready = nullptr;
    CHECK(cuGraphInstantiateWithFlags(&ready, graph, flags));
    return ready;
}

CUgraph new_graph() {
    CUgraph graph = nullptr;
    CHECK(cuGraphCreate(&graph, 0));
    return graph;
}

CUevent new_event() {
    CUevent event = nullptr;
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

// Valid for as long as it is not moved.
struct KernelNode {
    KernelNode(CUfunction kernel, CUdeviceptr argument) : values(argument) {
        parameters = {kernel, 1, 1, 1, word_count, 1, 1, 0, &pointer};
    }

    CUdeviceptr values;
    void* pointer = &values;
    CUDA_KERNEL_NODE_PARAMS parameters{};
};

CUgraphNode add_kernel(CUgraph graph, CUfunction kernel, CUdeviceptr values, const std::vector<CUgraphNode>& after) {
    CUgraphNode node = nullptr;
    const KernelNode given(kernel, values);
    CHECK(cuGraphAddKernelNode(&node, graph, after.data(), after.size(), &given.parameters));
    return node;
}

CUDA_MEMCPY3D buffer_copy(CUdeviceptr to, CUdeviceptr from) {
    return {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
            .srcDevice = from,
            .dstMemoryType = CU_MEMORYTYPE_DEVICE,
            .dstDevice = to,
            .WidthInBytes = buffer_bytes,
            .Height = 1,
            .Depth = 1};
}

// An ordinary launch in the middle of a capture, and two kernels in a graph that runs three times.
void graph() {
    start();
    CUfunction advance = load_kernel("advance");
    const CUdeviceptr values = buffer(2);
    const CUdeviceptr other = buffer(3);
    CUstream stream = new_stream();
    CUstream beside = new_stream();
    CUgraph source = captured(stream, [&] {
        launch(advance, every_word, stream, values);
        launch(advance, every_word, beside, other);
        launch(advance, every_word, stream, values);
    });
    CUgraphExec ready = instantiate(source);
    CHECK(cuGraphDestroy(source));
    for (int run = 0; run < 3; ++run) {
        CHECK(cuGraphLaunch(ready, stream));
    }
    CHECK(cuGraphExecDestroy(ready));
    print_buffer(values);
}

// Five frames of one graph, which forks into two streams and has a clear, copies and a host function.
void graph_frames() {
    start();
    CUfunction advance = load_kernel("advance");
    CUfunction scale = load_kernel("scale");
    const std::array<CUdeviceptr, 3> buffers{buffer(1), buffer(2), buffer(3)};
    void* pinned = nullptr;
    CHECK(cuMemHostAlloc(&pinned, buffer_bytes, 0));
    std::memset(pinned, 0, buffer_bytes);
    CUstream stream = new_stream();
    CUstream branch = new_stream();
    CUevent event = new_event();
    CUgraphExec ready = instantiate(captured(stream, [&] {
        // Slow, so that it shows if a launch in another stream does not wait for the one before.
        const auto change_input = [](void* words) {
            const std::uint32_t first = *static_cast<std::uint32_t*>(words);
            usleep(20'000);
            *static_cast<std::uint32_t*>(words) = first + 5;
        };
        CHECK(cuLaunchHostFunc(stream, change_input, pinned));
        CHECK(cuMemcpyHtoDAsync(buffers[0], pinned, buffer_bytes, stream));
        launch(scale, every_word, stream, buffers[2], 1U, buffers[0], buffers[2]);
        CHECK(cuEventRecord(event, stream));
        CHECK(cuStreamWaitEvent(branch, event, 0));
        CHECK(cuMemsetD16Async(buffers[1], 9, 10, branch));
        launch(advance, every_word, branch, buffers[1]);
        launch(advance, every_word, stream, buffers[2]);
        CHECK(cuEventRecord(event, branch));
        CHECK(cuStreamWaitEvent(stream, event, 0));
        CHECK(cuMemcpyDtoDAsync(buffers[2] + 128, buffers[1], 128, stream));
        CHECK(cuMemcpyDtoHAsync(pinned, buffers[2], buffer_bytes, stream));
    }));
    for (int frame = 0; frame < 5; ++frame) {
        CHECK(cuGraphLaunch(ready, frame == 2 ? branch : stream));
    }
    print_buffer(buffers[2]);
    print_digest(pinned, buffer_bytes);
}

// Built from the last node to the first, with a child graph, and then changed in each way that an instance can be.
void graph_built() {
    CUcontext context = start();
    CUfunction advance = load_kernel("advance");
    const std::array<CUdeviceptr, 3> buffers{buffer(1), buffer(2), buffer(3)};
    const auto child_on = [&](CUdeviceptr values) {
        CUgraph child = new_graph();
        add_kernel(child, advance, values, {add_kernel(child, advance, values, {})});
        return child;
    };
    CUgraph graph = new_graph();
    CUDA_MEMCPY3D box = buffer_copy(buffers[1], buffers[0]);
    CUDA_MEMSET_NODE_PARAMS clear{buffers[0], 32, 7, 4, 2, 3};
    std::array<CUgraphNode, 4> nodes{};
    CHECK(cuGraphAddChildGraphNode(&nodes[3], graph, nullptr, 0, child_on(buffers[1])));
    CHECK(cuGraphAddMemcpyNode(&nodes[2], graph, nullptr, 0, &box, context));
    nodes[1] = add_kernel(graph, advance, buffers[0], {});
    CHECK(cuGraphAddMemsetNode(&nodes[0], graph, nullptr, 0, &clear, context));
#if CUDA_VERSION >= 13000
    CHECK(cuGraphAddDependencies(graph, &nodes[0], &nodes[1], nullptr, 3));
#else
    CHECK(cuGraphAddDependencies(graph, &nodes[0], &nodes[1], 3));
#endif
    CUgraphExec ready = instantiate(graph);
    const auto run = [&] {
        CHECK(cuGraphLaunch(ready, nullptr));
        for (const CUdeviceptr values : buffers) {
            print_buffer(values);
        }
    };
    // The instance must not see this.
    const KernelNode elsewhere(advance, buffers[2]);
    CHECK(cuGraphKernelNodeSetParams(nodes[1], &elsewhere.parameters));
    run();

    box = buffer_copy(buffers[0], buffers[2]);
    clear = {buffers[2], 32, 8, 4, 2, 3};
    CHECK(cuGraphExecKernelNodeSetParams(ready, nodes[1], &elsewhere.parameters));
    CHECK(cuGraphExecMemcpyNodeSetParams(ready, nodes[2], &box, context));
    CHECK(cuGraphExecMemsetNodeSetParams(ready, nodes[0], &clear, context));
    CHECK(cuGraphExecChildGraphNodeSetParams(ready, nodes[3], child_on(buffers[0])));
    run();

    CHECK(cuGraphNodeSetEnabled(ready, nodes[1], 0));
    run();
}

// Updated from another graph, whose two branches were made in the other order. Later calls name the first one's nodes.
void graph_updated() {
    start();
    CUfunction advance = load_kernel("advance");
    const std::array<CUdeviceptr, 5> buffers{buffer(1), buffer(2), buffer(3), buffer(4), buffer(5)};
    CUgraph first = new_graph();
    CUgraphNode left = add_kernel(first, advance, buffers[0], {});
    CUgraphNode right = add_kernel(first, advance, buffers[1], {});
    add_kernel(first, advance, buffers[0], {left, right});
    CUgraphExec ready = instantiate(first);
    CHECK(cuGraphLaunch(ready, nullptr));

    CUgraph second = new_graph();
    CUgraphNode new_right = add_kernel(second, advance, buffers[3], {});
    CUgraphNode new_left = add_kernel(second, advance, buffers[2], {});
    add_kernel(second, advance, buffers[2], {new_left, new_right});
    CHECK(cuGraphNodeSetEnabled(ready, left, 0));
#if CUDA_VERSION >= 12000
    CUgraphExecUpdateResultInfo outcome{};
    CHECK(cuGraphExecUpdate(ready, second, &outcome));
#else
    CUgraphExecUpdateResult outcome{};
    CHECK(cuGraphExecUpdate(ready, second, &new_left, &outcome));
#endif
    CHECK(cuGraphDestroy(second));
    CHECK(cuGraphLaunch(ready, nullptr));
    const KernelNode last(advance, buffers[4]);
    CHECK(cuGraphExecKernelNodeSetParams(ready, right, &last.parameters));
    CHECK(cuGraphLaunch(ready, nullptr));
    for (const CUdeviceptr values : buffers) {
        print_buffer(values);
    }
}

// Temporaries in a captured graph, and an allocation that outlives a built one until another graph or a call frees it.
void graph_memory() {
    CUcontext context = start();
    CUfunction advance = load_kernel("advance");
    const CUdeviceptr values = buffer(2);
    CUstream stream = new_stream();
    CUgraph with_temporaries = captured(stream, [&] {
        for (int step = 0; step < 2; ++step) {
            CUdeviceptr temporary = 0;
            CHECK(cuMemAllocAsync(&temporary, buffer_bytes, stream));
            CHECK(cuMemcpyDtoDAsync(temporary, values, buffer_bytes, stream));
            launch(advance, every_word, stream, temporary);
            CHECK(cuMemcpyDtoDAsync(values, temporary, buffer_bytes, stream));
            CHECK(cuMemFreeAsync(temporary, stream));
        }
    });
    CUgraphExec ready = instantiate(with_temporaries);
    CHECK(cuGraphLaunch(ready, stream));
    CHECK(cuGraphLaunch(ready, stream));
    print_buffer(values);
    CHECK(cuGraphExecDestroy(ready));
    CHECK(cuGraphDestroy(with_temporaries));
    CHECK(cuDeviceGraphMemTrim(0));

    CUgraph producer = new_graph();
    CUDA_MEM_ALLOC_NODE_PARAMS allocation{
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}},
        .bytesize = buffer_bytes};
    CUgraphNode allocating = nullptr;
    CUgraphNode node = nullptr;
    CHECK(cuGraphAddMemAllocNode(&allocating, producer, nullptr, 0, &allocation));
    const CUDA_MEMCPY3D box = buffer_copy(allocation.dptr, values);
    CHECK(cuGraphAddMemcpyNode(&node, producer, &allocating, 1, &box, context));
    add_kernel(producer, advance, allocation.dptr, {node});
    CUgraphNodeType type{};
    CUDA_MEM_ALLOC_NODE_PARAMS answer{};
    CHECK(cuGraphNodeGetType(allocating, &type));
    CHECK(cuGraphMemAllocNodeGetParams(allocating, &answer));
    std::printf("type %d, %zu bytes, %d\n", type, answer.bytesize, answer.dptr == allocation.dptr ? 1 : 0);
    CUgraph consumer = new_graph();
    CHECK(cuGraphAddMemFreeNode(&node, consumer, nullptr, 0, allocation.dptr));

    ready = instantiate(producer);
    CHECK(cuGraphLaunch(ready, stream));
    launch(advance, every_word, stream, allocation.dptr);
    print_buffer(allocation.dptr);
    CHECK(cuGraphLaunch(instantiate(consumer), stream));
    CHECK(cuGraphLaunch(ready, stream));
    print_buffer(allocation.dptr);
    CHECK(cuMemFreeAsync(allocation.dptr, stream));
    CHECK(cuCtxSynchronize());
}

// The graph waits for a word that the host sets after the launch has returned, with the input, and records an event.
void graph_held() {
    start();
    CUfunction advance = load_kernel("advance");
    void* host = nullptr;
    CHECK(cuMemHostAlloc(&host, 2 * buffer_bytes, CU_MEMHOSTALLOC_DEVICEMAP));
    std::memset(host, 0, 2 * buffer_bytes);
    const auto address = reinterpret_cast<CUdeviceptr>(host);
    const CUdeviceptr values = buffer(1);
    CUstream stream = new_stream();
    CUevent done = new_event();
    CUgraphExec ready = instantiate(captured(stream, [&] {
        CHECK(cuStreamWaitValue32(stream, address + buffer_bytes, 1, CU_STREAM_WAIT_VALUE_EQ));
        CHECK(cuMemcpyHtoDAsync(values, host, buffer_bytes, stream));
        launch(advance, every_word, stream, values);
        CHECK(cuEventRecordWithFlags(done, stream, CU_EVENT_RECORD_EXTERNAL));
    }));
    CHECK(cuGraphLaunch(ready, stream));
    std::printf("%d\n", cuEventQuery(done));
    std::memcpy(host, words(42).data(), buffer_bytes);
    __atomic_store_n(static_cast<std::uint32_t*>(host) + word_count, 1, __ATOMIC_SEQ_CST);
    CHECK(cuEventSynchronize(done));
    print_buffer(values);
}

#if CUDA_VERSION >= 12000
// As the CUDA runtime does it: the node is given a CUkernel, whose function and module the program never asks for.
void graph_of_library() {
    start();
    CUlibrary library = nullptr;
    CUkernel kernel = nullptr;
    CHECK(cuLibraryLoadData(&library, read_text("kernels.ptx").c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "advance"));
    CUdeviceptr values = buffer(2);
    CUstream stream = new_stream();
    CUgraph source = captured(stream, [&] {
        launch(reinterpret_cast<CUfunction>(kernel), every_word, stream, values);
        std::size_t size = sizeof values;
        void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &values, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, nullptr};
        CHECK(
            cuLaunchKernel(reinterpret_cast<CUfunction>(kernel), 1, 1, 1, word_count, 1, 1, 0, stream, nullptr, extra));
        void* pointer = &values;
        CHECK(cuLaunchCooperativeKernel(reinterpret_cast<CUfunction>(kernel), 1, 1, 1, word_count, 1, 1, 0, stream,
                                        &pointer));
    });
    CUgraphExec ready = nullptr;
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters{};
    CHECK(cuGraphInstantiateWithParams(&ready, source, &parameters));
    CHECK(cuGraphLaunch(ready, CU_STREAM_PER_THREAD));
    print_buffer(values);
}

void graph_for_device() {
    start();
    CUfunction advance = load_kernel("advance");
    const CUdeviceptr values = buffer(2);
    CUgraph source = new_graph();
    add_kernel(source, advance, values, {});
    launch(advance, every_word, nullptr, values);
    CHECK(cuGraphLaunch(instantiate(source, CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH), nullptr));
    print_buffer(values);
}
#endif

#if CUDA_VERSION >= 13000
void graph_conditional() {
    CUcontext context = start();
    CUfunction advance = load_kernel("advance");
    const CUdeviceptr values = buffer(2);
    CUgraph source = new_graph();
    CUgraphNodeParams branch{.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
    branch.conditional = {.type = CU_GRAPH_COND_TYPE_IF, .size = 1, .ctx = context};
    CHECK(cuGraphConditionalHandleCreate(&branch.conditional.handle, source, context, 1, CU_GRAPH_COND_ASSIGN_DEFAULT));
    CUgraphNode node = nullptr;
    CHECK(cuGraphAddNode(&node, source, nullptr, nullptr, 0, &branch));
    add_kernel(branch.conditional.phGraph_out[0], advance, values, {});
    launch(advance, every_word, nullptr, values);
    CHECK(cuGraphLaunch(instantiate(source), nullptr));
    print_buffer(values);
}
#endif

}  // namespace

Scenarios graph_scenarios() {
    Scenarios scenarios{{"graph", graph},
                        {"graph_frames", graph_frames},
                        {"graph_built", graph_built},
                        {"graph_updated", graph_updated},
                        {"graph_memory", graph_memory},
                        {"graph_held", graph_held}};
#if CUDA_VERSION >= 12000
    scenarios.insert({{"graph_of_library", graph_of_library}, {"graph_for_device", graph_for_device}});
#endif
#if CUDA_VERSION >= 13000
    scenarios.emplace("graph_conditional", graph_conditional);
#endif
    return scenarios;
}

}  // namespace program
