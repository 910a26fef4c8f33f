// The order in which the software driver runs work, and when its calls return.
#include <thread>

#include "tests/replay/driver/fixture.h"

namespace d4r::test {
namespace {

TEST_F(SoftwareDriver, ALaunchBehindAWaitReturnsAtOnceAndRunsOnRelease) {
    CUstream stream = create_stream(CU_STREAM_NON_BLOCKING);
    const CUdeviceptr word = allocate(4);
    close_gate(stream);
    append(stream, word, 5);
    EXPECT_EQ(read(word), 0);
    EXPECT_EQ(CU_RESULT(cuStreamQuery, stream), CUDA_ERROR_NOT_READY);
    open_gate();
    CU(cuStreamSynchronize, stream);
    EXPECT_EQ(read(word), 5);
}

TEST_F(SoftwareDriver, TheLegacyStreamOrdersBlockingStreamsOnly) {
    CUstream blocking = create_stream(CU_STREAM_DEFAULT);
    CUstream independent = create_stream(CU_STREAM_NON_BLOCKING);
    const CUdeviceptr word = allocate(4);
    close_gate(blocking);
    append(blocking, word, 2);
    EXPECT_EQ(CU_RESULT(cuStreamQuery, nullptr), CUDA_ERROR_NOT_READY);
    append(nullptr, word, 3);
    append(CU_STREAM_PER_THREAD, word, 4);
    append(independent, word, 1);
    CU(cuStreamSynchronize, independent);
    open_gate();
    EXPECT_EQ(read(word), 1234);
}

TEST_F(SoftwareDriver, PerThreadSymbolsGiveEachThreadItsOwnStream) {
    CUdeviceptr word = allocate(4);
    std::uint32_t digit = 2;
    void* values[] = {&word, &digit};
    close_gate(CU_STREAM_PER_THREAD);
    CU(cuLaunchKernel_ptsz, kernel("append"), 1, 1, 1, 1, 1, 1, 0, nullptr, values, nullptr);
    std::thread([&] {
        CU(cuCtxSetCurrent, context);
        const std::uint32_t first = 1;
        CU(cuMemcpyHtoD_v2_ptds, word, &first, sizeof first);
    }).join();
    EXPECT_EQ(CU_RESULT(cuStreamQuery_ptsz, nullptr), CUDA_ERROR_NOT_READY);
    open_gate();
    EXPECT_EQ(read(word), 12);
}

TEST_F(SoftwareDriver, AStreamWaitsForTheRecordThatAnEventHadAtTheTime) {
    CUstream first = create_stream(CU_STREAM_NON_BLOCKING);
    CUstream second = create_stream(CU_STREAM_NON_BLOCKING);
    const CUdeviceptr word = allocate(4);
    CUevent event = nullptr;
    CU(cuEventCreate, &event, 0);
    EXPECT_EQ(CU_RESULT(cuEventQuery, event), CUDA_SUCCESS);
    close_gate(first);
    append(first, word, 1);
    CU(cuEventRecord, event, first);
    CU(cuStreamWaitEvent, second, event, 0);
    append(second, word, 2);
    float milliseconds = -1;
    EXPECT_EQ(CU_RESULT(cuEventElapsedTime, &milliseconds, event, event), CUDA_ERROR_NOT_READY);
    CU(cuEventRecord, event, nullptr);
    CU(cuEventSynchronize, event);
    CU(cuEventElapsedTime, &milliseconds, event, event);
    EXPECT_EQ(milliseconds, 0);
    CU(cuStreamDestroy_v2, first);
    EXPECT_EQ(read(word), 0);
    open_gate();
    CU(cuStreamSynchronize, second);
    EXPECT_EQ(read(word), 12);
}

TEST_F(SoftwareDriver, PageableMemoryIsReadAtTheCallAndPinnedMemoryInStreamOrder) {
    const CUdeviceptr words = allocate(8);
    std::uint32_t pageable = 1;
    pinned[1] = 1;
    close_gate(nullptr);
    CU(cuMemcpyHtoDAsync_v2, words, &pageable, 4, nullptr);
    CU(cuMemcpyHtoDAsync_v2, words + 4, &pinned[1], 4, nullptr);
    CU(cuMemcpyDtoHAsync_v2, &pinned[2], words, 4, nullptr);
    pageable = 2;
    pinned[1] = 2;
    EXPECT_EQ(pinned[2], 0);
    open_gate();
    CU(cuMemcpyDtoHAsync_v2, &pageable, words + 4, 4, nullptr);
    EXPECT_EQ(pageable, 2);
    EXPECT_EQ(pinned[2], 1);
}

TEST_F(SoftwareDriver, FreeingWaitsForQueuedWork) {
    CUstream stream = create_stream(CU_STREAM_NON_BLOCKING);
    const CUdeviceptr word = allocate(4);
    close_gate(stream);
    append(stream, word, 7);
    CU(cuMemcpyDtoHAsync_v2, &pinned[1], word, 4, stream);
    const std::jthread opener([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        open_gate();
    });
    CU(cuMemFree_v2, word);
    EXPECT_EQ(pinned[1], 7);
}

TEST_F(SoftwareDriver, StreamsSignalEachOtherThroughValuesThatWrap) {
    CUstream waiting = create_stream(CU_STREAM_NON_BLOCKING);
    const CUdeviceptr counter = allocate(8);
    CU(cuStreamWriteValue64_v2, nullptr, counter, UINT64_MAX - 1, 0);
    CU(cuCtxSynchronize);
    CU(cuStreamWaitValue64_v2, waiting, counter, 3, CU_STREAM_WAIT_VALUE_GEQ);
    CU(cuMemcpyDtoHAsync_v2, &pinned[2], counter, 8, waiting);
    CU(cuStreamWriteValue64_v2, nullptr, counter, 4, 0);
    CU(cuStreamSynchronize, waiting);
    EXPECT_EQ(pinned[2], 4);
}

TEST_F(SoftwareDriver, HostFunctionsRunInOrderAndMustNotCallTheDriver) {
    std::function<void()> body = [&] { pinned[2] = pinned[1] * 1000 + CU_RESULT(cuCtxSynchronize); };
    append(nullptr, address_of(&pinned[1]), 3);
    const CUhostFn call_body = [](void* function) { (*static_cast<std::function<void()>*>(function))(); };
    CU(cuLaunchHostFunc, nullptr, call_body, &body);
    CU(cuCtxSynchronize);
    EXPECT_EQ(pinned[2], 3000 + CUDA_ERROR_NOT_PERMITTED);
}

TEST_F(SoftwareDriver, AFaultSticksAndDropsLaterWork) {
    testing::internal::CaptureStderr();
    close_gate(nullptr);
    append(nullptr, allocate(4) + 4, 1);
    append(nullptr, address_of(&pinned[1]), 1);
    open_gate();
    EXPECT_EQ(CU_RESULT(cuCtxSynchronize), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::ContainsRegex("kernel append: .*line 18"));
    CUdeviceptr address = 0;
    EXPECT_EQ(CU_RESULT(cuMemAlloc_v2, &address, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQ(pinned[1], 0);
}

TEST_F(SoftwareDriver, DestroyingAContextAbandonsWaitsThatNothingReleases) {
    CUcontext inner = nullptr;
    CU(cuCtxCreate_v2, &inner, 0, 0);
    close_gate(nullptr);
    CU(cuStreamWriteValue32_v2, nullptr, address_of(&pinned[1]), 1, 0);
    CU(cuCtxDestroy_v2, inner);
    EXPECT_EQ(pinned[1], 0);
    CU(cuCtxGetCurrent, &inner);
    EXPECT_EQ(inner, context);
}

}  // namespace
}  // namespace d4r::test
