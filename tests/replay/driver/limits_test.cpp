// Calls at the edges of what cuda.h allows. Each expected result is also what an H100's driver 580 gives.
#include "tests/replay/driver/fixture.h"

namespace d4r::test {
namespace {

TEST_F(SoftwareDriver, ArraysHaveTheLimitsOfTheirKind) {
    const auto is_made = [&](std::size_t width, std::size_t height, std::size_t depth, unsigned flags) {
        const CUDA_ARRAY3D_DESCRIPTOR descriptor{width, height, depth, CU_AD_FORMAT_FLOAT, 1, flags};
        CUarray array = nullptr;
        return CU_RESULT(cuArray3DCreate_v2, &array, &descriptor) == CUDA_SUCCESS;
    };
    EXPECT_TRUE(is_made(2, 2, 16385, 0));
    EXPECT_FALSE(is_made(16385, 2, 2, 0));
    EXPECT_FALSE(is_made(2, 2, 2049, CUDA_ARRAY3D_LAYERED));
    EXPECT_FALSE(is_made(32769, 0, 0, CUDA_ARRAY3D_SURFACE_LDST));
    EXPECT_TRUE(is_made(8, 8, 0, CUDA_ARRAY3D_TEXTURE_GATHER | CUDA_ARRAY3D_SURFACE_LDST));
    EXPECT_FALSE(is_made(8, 8, 8, CUDA_ARRAY3D_TEXTURE_GATHER));
    EXPECT_FALSE(is_made(8, 8, 0, CUDA_ARRAY3D_COLOR_ATTACHMENT));
    int layers = 0;
    CU(cuDeviceGetAttribute, &layers, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS, 0);
    EXPECT_EQ(layers, 2048);
}

TEST_F(SoftwareDriver, WhatTheManualForbidsIsInvalid) {
    CUevent event = nullptr;
    const CUdeviceptr buffer = allocate(4096);
    const CUDA_MEMCPY2D past_the_pitch{.srcXInBytes = 8,
                                       .srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                       .srcDevice = buffer,
                                       .srcPitch = 64,
                                       .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                       .dstDevice = buffer + 2048,
                                       .dstPitch = 64,
                                       .WidthInBytes = 64,
                                       .Height = 2};
    std::vector<CUstreamBatchMemOpParams> writes(
        256, {.writeValue = {.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32, .address = buffer}});
    for (const CUresult result :
         {CU_RESULT(cuEventCreate, &event, CU_EVENT_INTERPROCESS), CU_RESULT(cuMemcpy2D_v2, &past_the_pitch),
          CU_RESULT(cuStreamBatchMemOp_v2, nullptr, writes.size(), writes.data(), 0),
          CU_RESULT(cuFuncSetAttribute, kernel("square"), CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 101),
          CU_RESULT(cuFuncSetAttribute, kernel("square"), CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, 1)}) {
        EXPECT_EQ(result, CUDA_ERROR_INVALID_VALUE);
    }
}

TEST_F(SoftwareDriver, WhatTheManualAllowsIsAnswered) {
    EXPECT_EQ(driver.describe(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED), "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED (901)");
    void* nothing = nullptr;
    CU(cuMemHostAlloc, &nothing, 0, 0);
    std::size_t mapped = 0;
    CU(cuPointerGetAttribute, &mapped, CU_POINTER_ATTRIBUTE_MAPPING_SIZE, allocate(4 << 20));
    EXPECT_EQ(mapped, 4 << 20);

    CUlibrary library = nullptr;
    CUkernel square = nullptr;
    int grid = 0;
    int block = 0;
    CU(cuLibraryLoadData, &library, driver_test_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0);
    CU(cuLibraryGetKernel, &square, library, "square");
    CU(cuOccupancyMaxPotentialBlockSize, &grid, &block, reinterpret_cast<CUfunction>(square), nullptr, 0, 0);
    EXPECT_EQ(block, 1024);
    CU(cuLibraryUnload, library);
}

}  // namespace
}  // namespace d4r::test
