// Graphs and stream capture on the software driver. The capture tests run whole graphs on it and on a GPU alike.
#include <thread>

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

}  // namespace d4r::test
