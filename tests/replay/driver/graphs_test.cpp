// Graphs and stream capture on the software driver. The capture tests run whole graphs on it and on a GPU alike.
#include <sys/mman.h>
#include <unistd.h>

#include <thread>

#include "formats/driver/graph_api.h"
#include "tests/replay/driver/fixture.h"

namespace d4r::test {

TEST_F(SoftwareDriver, CapturedWorkRunsOnlyWhenItsGraphIsLaunched) {
    const CUdeviceptr word = allocate(4);
    CUstream stream = create_stream(CU_STREAM_NON_BLOCKING);
    CUgraph graph = nullptr;
    CUgraphExec ready = nullptr;
    CU(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    append(stream, word, 1);
    append(stream, word, 2);
    CU(cuStreamEndCapture, stream, &graph);
    CU(cuGraphInstantiateWithFlags, &ready, graph, 0);
    CU(cuCtxSynchronize);
    EXPECT_EQ(read(word), 0U);

    // The second launch waits for the first, although their streams are unrelated.
    close_gate(stream);
    CU(cuGraphLaunch, ready, stream);
    CUstream other = create_stream(CU_STREAM_NON_BLOCKING);
    CU(cuGraphLaunch, ready, other);
    append(other, word, 3);
    EXPECT_EQ(CU_RESULT(cuStreamQuery, other), CUDA_ERROR_NOT_READY);
    open_gate();
    CU(cuCtxSynchronize);
    EXPECT_EQ(read(word), 12123U);
}

TEST_F(SoftwareDriver, AnAllocationOnAnyThreadRuinsAGlobalCaptureUnlessThatThreadIsRelaxed) {
    CUstream stream = create_stream(CU_STREAM_NON_BLOCKING);
    for (const CUstreamCaptureMode wanted : {CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_RELAXED}) {
        const bool is_relaxed = wanted == CU_STREAM_CAPTURE_MODE_RELAXED;
        CU(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
        std::thread([&, mode = wanted]() mutable {
            CUdeviceptr address = 0;
            CU(cuCtxSetCurrent, context);
            CU(cuThreadExchangeStreamCaptureMode, &mode);
            EXPECT_EQ(CU_RESULT(cuMemAlloc_v2, &address, 4),
                      is_relaxed ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }).join();
        CUgraph graph = nullptr;
        EXPECT_EQ(CU_RESULT(cuStreamEndCapture, stream, &graph),
                  is_relaxed ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    }
}

TEST_F(SoftwareDriver, RefusesACycleAndAnUpdateWithOtherEdges) {
    std::array<CUgraph, 2> graphs{};
    std::array<CUgraphNode, 2> nodes{};
    for (std::size_t edges = 0; edges < graphs.size(); ++edges) {
        CU(cuGraphCreate, &graphs[edges], 0);
        CU(cuGraphAddEmptyNode, &nodes[0], graphs[edges], nullptr, 0);
        CU(cuGraphAddEmptyNode, &nodes[1], graphs[edges], &nodes[0], edges);
    }
    CUgraphExec ready = nullptr;
    CU(cuGraphInstantiateWithFlags, &ready, graphs[0], 0);
    EXPECT_EQ(CU_RESULT(cuGraphExecUpdate, ready, graphs[1], nullptr, nullptr), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    CU(cuGraphAddDependencies, graphs[1], &nodes[1], &nodes[0], 1);
    EXPECT_EQ(CU_RESULT(cuGraphInstantiateWithFlags, &ready, graphs[1], 0), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(SoftwareDriver, ListsNodesAndEdgesAndRefusesAnEdgeTwice) {
    CUgraph graph = nullptr;
    CUgraphNode first = nullptr;
    CUgraphNode second = nullptr;
    CU(cuGraphCreate, &graph, 0);
    CU(cuGraphAddEmptyNode, &first, graph, nullptr, 0);
    const std::array twice{first, first};
    EXPECT_EQ(CU_RESULT(cuGraphAddEmptyNode, &second, graph, twice.data(), 2), CUDA_ERROR_INVALID_VALUE);
    CU(cuGraphAddEmptyNode, &second, graph, &first, 1);
    EXPECT_EQ(CU_RESULT(cuGraphAddDependencies, graph, &first, &second, 1), CUDA_ERROR_INVALID_VALUE);

    std::array from{second, second};
    std::array to{first, first};
    std::size_t count = 2;
    CU(cuGraphGetEdges, graph, from.data(), to.data(), &count);
    EXPECT_EQ(count, 1U);
    EXPECT_THAT(from, testing::ElementsAre(first, nullptr));
    EXPECT_THAT(to, testing::ElementsAre(second, nullptr));
    CU(cuGraphGetRootNodes, graph, to.data(), &count);
    CU(cuGraphNodeGetDependentNodes, first, from.data(), &count);
    EXPECT_EQ(std::pair(to[0], from[0]), std::pair(first, second));

    CUgraph clone = nullptr;
    CUgraphNode copy = nullptr;
    CU(cuGraphClone, &clone, graph);
    CU(cuGraphNodeFindInClone, &copy, first, clone);
    CU(cuGraphGetRootNodes, clone, to.data(), &count);
    EXPECT_EQ(copy, to[0]);

    CUgraph embedded = nullptr;
    CU(cuGraphAddChildGraphNode, &copy, graph, nullptr, 0, clone);
    CU(cuGraphChildGraphNodeGetGraph, copy, &embedded);
    EXPECT_EQ(CU_RESULT(cuGraphDestroy, embedded), CUDA_ERROR_INVALID_VALUE);
    CU(cuGraphDestroy, graph);
}

TEST_F(SoftwareDriver, AddsMemoryNodesByTheirTypeAndKeepsTheirRules) {
    CUgraph graph = nullptr;
    std::array<CUgraphNode, 3> nodes{};
    CU(cuGraphCreate, &graph, 0);
    CUgraphNodeParams any{.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC};
    const CUDA_MEM_ALLOC_NODE_PARAMS wanted{.bytesize = 8};
    std::memcpy(any.reserved1, &wanted, sizeof wanted);
    CU(cuGraphAddNode, &nodes[0], graph, nullptr, 0, &any);
    const CUdeviceptr address = parameters_in<CUDA_MEM_ALLOC_NODE_PARAMS>(any).dptr;
    EXPECT_EQ(CU_RESULT(cuGraphAddMemFreeNode, &nodes[1], graph, &nodes[0], 1, address + 4), CUDA_ERROR_INVALID_VALUE);
    any = {.type = CU_GRAPH_NODE_TYPE_MEM_FREE};
    std::memcpy(any.reserved1, &address, sizeof address);
    CU(cuGraphAddNode, &nodes[1], graph, &nodes[0], 1, &any);
    EXPECT_EQ(CU_RESULT(cuGraphAddNode, &nodes[2], graph, &nodes[1], 1, &any), CUDA_ERROR_INVALID_VALUE);
    CUgraph clone = nullptr;
    EXPECT_EQ(CU_RESULT(cuGraphClone, &clone, graph), CUDA_ERROR_NOT_SUPPORTED);
}

TEST_F(SoftwareDriver, ANodeTakesNewParametersOfItsTypeAndAnUpdateNamesANodeOfAnother) {
    std::array<CUgraph, 2> graphs{};
    std::array<CUgraphNode, 2> nodes{};
    CU(cuGraphCreate, &graphs[0], 0);
    CU(cuGraphCreate, &graphs[1], 0);
    CUDA_MEMSET_NODE_PARAMS clear{allocate(4), 0, 7, 3, 1, 1};
    EXPECT_EQ(CU_RESULT(cuGraphAddMemsetNode, &nodes[0], graphs[0], nullptr, 0, &clear, context),
              CUDA_ERROR_INVALID_VALUE);
    clear.elementSize = 4;
    CU(cuGraphAddMemsetNode, &nodes[0], graphs[0], nullptr, 0, &clear, context);
    CU(cuGraphAddEmptyNode, &nodes[1], graphs[1], nullptr, 0);
    clear.value = 9;
    CU(cuGraphMemsetNodeSetParams, nodes[0], &clear);
    EXPECT_EQ(CU_RESULT(cuGraphMemsetNodeSetParams, nodes[1], &clear), CUDA_ERROR_INVALID_VALUE);

    CUgraphExec ready = nullptr;
    CUgraphNode faulty = nullptr;
    CUgraphExecUpdateResult outcome{};
    CU(cuGraphInstantiateWithFlags, &ready, graphs[0], 0);
    EXPECT_EQ(CU_RESULT(cuGraphExecUpdate, ready, graphs[1], &faulty, &outcome), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    EXPECT_EQ(outcome, CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
    EXPECT_EQ(faulty, nodes[1]);
    CU(cuGraphLaunch, ready, nullptr);
    EXPECT_EQ(read(clear.dst), 9U);
}

TEST_F(SoftwareDriver, ACaptureEndsOnItsThreadWithItsForksJoinedAndTheLegacyStreamUnused) {
    const CUdeviceptr word = allocate(4);
    CUstream stream = create_stream(CU_STREAM_DEFAULT);
    CUstream fork = create_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = nullptr;
    CUgraph graph = nullptr;
    CU(cuEventCreate, &event, 0);
    CU(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    CU(cuEventRecord, event, stream);
    CU(cuStreamWaitEvent, fork, event, 0);
    append(fork, word, 1);
    CUstreamCaptureStatus status{};
    EXPECT_EQ(CU_RESULT(cuStreamIsCapturing, nullptr, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    std::thread([&] {
        EXPECT_EQ(CU_RESULT(cuStreamEndCapture, stream, &graph), CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    }).join();
    EXPECT_EQ(CU_RESULT(cuStreamEndCapture, stream, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);

    CU(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    EXPECT_EQ(launch(kernel("append"), nullptr, word, 1U), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    EXPECT_EQ(CU_RESULT(cuStreamEndCapture, stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_F(SoftwareDriver, TheHighestValueOfATimelineSemaphoreEndsEveryWait) {
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC file{.type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD};
    file.handle.fd = memfd_create("semaphore", 0);
    ASSERT_EQ(ftruncate(file.handle.fd, sizeof(std::uint64_t)), 0);
    CUexternalSemaphore semaphore = nullptr;
    CU(cuImportExternalSemaphore, &semaphore, &file);
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS signal{};
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS wait{};
    signal.params.fence.value = UINT64_MAX;
    wait.params.fence.value = 5;
    CU(cuSignalExternalSemaphoresAsync, &semaphore, &signal, 1, nullptr);
    CU(cuWaitExternalSemaphoresAsync, &semaphore, &wait, 1, nullptr);
    for (int attempt = 0; attempt < 10'000 && CU_RESULT(cuStreamQuery, nullptr) != CUDA_SUCCESS; ++attempt) {
        usleep(1000);
    }
    EXPECT_EQ(CU_RESULT(cuStreamQuery, nullptr), CUDA_SUCCESS);
}

TEST_F(SoftwareDriver, APoolKeepsItsSwitchesAndItsMemoryOutlivesAContext) {
    CUmemoryPool pool = nullptr;
    int allows = 0;
    CU(cuDeviceGetDefaultMemPool, &pool, 0);
    CU(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC, &allows);
    CU(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &allows);
    EXPECT_EQ(allows, 1);
    CU(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC, &allows);
    EXPECT_EQ(allows, 0);

    CUcontext other = nullptr;
    CUdeviceptr word = 0;
    CU(cuCtxCreate_v2, &other, 0, 0);
    CU(cuMemAllocAsync, &word, 4, nullptr);
    CU(cuMemsetD32_v2, word, 7, 1);
    CU(cuCtxDestroy_v2, other);
    EXPECT_EQ(read(word), 7U);
    CU(cuMemFree_v2, word);
}

}  // namespace d4r::test
