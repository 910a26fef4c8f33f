// The software driver's allocations, mappings, copies, arrays and image objects.
#include <numeric>

#include "tests/replay/driver/fixture.h"

namespace d4r::test {
namespace {

constexpr std::size_t two_mebibytes = 2 << 20;

TEST_F(SoftwareDriver, SmallAllocationsArePackedRecycledAndZeroed) {
    const CUdeviceptr first = allocate(100);
    const CUdeviceptr second = allocate(1000);
    EXPECT_EQ(second, first + 512);
    EXPECT_EQ(allocate(two_mebibytes / 2 + 1) % two_mebibytes, 0);
    CU(cuMemsetD8_v2, first, 0xff, 100);
    CU(cuMemFree_v2, first);
    EXPECT_EQ(allocate(8), first);
    EXPECT_EQ(read(first), 0);

    CUdeviceptr start = 0;
    std::size_t size = 0;
    CU(cuMemGetAddressRange_v2, &start, &size, second + 999);
    EXPECT_EQ(std::pair(start, size), std::pair(second, std::size_t{1000}));
    EXPECT_EQ(CU_RESULT(cuMemGetAddressRange_v2, &start, &size, second + 1000), CUDA_ERROR_NOT_FOUND);
}

TEST_F(SoftwareDriver, BadRangesAreErrors) {
    const CUdeviceptr buffer = allocate(64);
    std::array<char, 65> host{};
    CUdeviceptr address = 0;
    EXPECT_EQ(CU_RESULT(cuMemcpyHtoD_v2, buffer, host.data(), 65), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(CU_RESULT(cuMemcpy, buffer, buffer + 64, 1), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(CU_RESULT(cuMemsetD32_v2, buffer, 0, SIZE_MAX / 4 + 2), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(CU_RESULT(cuMemsetD2D8_v2, buffer, SIZE_MAX / 2 + 1, 0, 1, 3), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(CU_RESULT(cuMemFree_v2, buffer + 1), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(CU_RESULT(cuMemAlloc_v2, &address, SIZE_MAX), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_EQ(CU_RESULT(cuStreamQuery, reinterpret_cast<CUstream>(host.data())), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(SoftwareDriver, KernelsReachRegisteredManagedAndStreamOrderedMemory) {
    std::uint32_t registered = 1;
    CU(cuMemHostRegister_v2, &registered, sizeof registered, 0);
    EXPECT_EQ(CU_RESULT(cuMemHostRegister_v2, &registered, 1, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    CUdeviceptr managed = 0;
    CUdeviceptr ordered = 0;
    CU(cuMemAllocManaged, &managed, 4, CU_MEM_ATTACH_GLOBAL);
    CU(cuMemAllocAsync, &ordered, 4, nullptr);
    close_gate(nullptr);
    append(nullptr, ordered, 3);
    CU(cuMemcpyAsync, managed, ordered, 4, nullptr);
    CU(cuMemFreeAsync, ordered, nullptr);
    append(nullptr, managed, 4);
    append(nullptr, address_of(&registered), 2);
    open_gate();
    CU(cuMemHostUnregister, &registered);
    EXPECT_EQ(registered, 12);
    EXPECT_EQ(*reinterpret_cast<std::uint32_t*>(managed), 34);

    unsigned answer = 0;
    CU(cuPointerGetAttribute, &answer, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address_of(pinned));
    EXPECT_EQ(answer, CU_MEMORYTYPE_HOST);
    CU(cuPointerGetAttribute, &answer, CU_POINTER_ATTRIBUTE_IS_MANAGED, managed);
    EXPECT_EQ(answer, 1);
    EXPECT_EQ(CU_RESULT(cuPointerGetAttribute, &answer, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, ordered),
              CUDA_ERROR_INVALID_VALUE);
}

TEST_F(SoftwareDriver, MapsOneAllocationTwiceAtAWantedAddress) {
    constexpr CUdeviceptr wanted = 0x3100'0000'0000;
    CUdeviceptr start = 0;
    CUdeviceptr elsewhere = 0;
    CU(cuMemAddressReserve, &start, 2 * two_mebibytes, 0, wanted, 0);
    CU(cuMemAddressReserve, &elsewhere, two_mebibytes, 0, wanted, 0);
    ASSERT_EQ(start, wanted);
    EXPECT_NE(elsewhere, wanted);

    const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemGenericAllocationHandle pages = 0;
    CU(cuMemCreate, &pages, two_mebibytes, &properties, 0);
    CU(cuMemMap, start, two_mebibytes, 0, pages, 0);
    CU(cuMemMap, start + two_mebibytes, two_mebibytes, 0, pages, 0);
    CU(cuMemRelease, pages);
    EXPECT_EQ(CU_RESULT(cuMemsetD8_v2, start, 0, 1), CUDA_ERROR_INVALID_VALUE);
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CU(cuMemSetAccess, start, 2 * two_mebibytes, &access, 1);
    CU(cuMemsetD32_v2, start + two_mebibytes - 4, 6, 2);
    append(nullptr, start + two_mebibytes, 7);
    EXPECT_EQ(read(start), 67);

    EXPECT_EQ(CU_RESULT(cuMemAddressFree, start, 2 * two_mebibytes), CUDA_ERROR_INVALID_VALUE);
    CU(cuMemUnmap, start, 2 * two_mebibytes);
    CU(cuMemAddressFree, start, 2 * two_mebibytes);
    CU(cuMemAddressFree, elsewhere, two_mebibytes);
}

TEST_F(SoftwareDriver, CopiesBoxesThroughALevelOfAMipmappedArray) {
    const CUDA_ARRAY3D_DESCRIPTOR shape{8, 6, 4, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0};
    CUmipmappedArray mipmapped = nullptr;
    CUarray level = nullptr;
    CU(cuMipmappedArrayCreate, &mipmapped, &shape, 3);
    CU(cuMipmappedArrayGetLevel, &level, mipmapped, 1);
    std::array<std::uint8_t, 5 * 4 * 2> host{};
    std::iota(host.begin(), host.end(), 0);
    CUDA_MEMCPY3D in{.srcMemoryType = CU_MEMORYTYPE_HOST,
                     .srcHost = host.data(),
                     .srcPitch = 5,
                     .srcHeight = 4,
                     .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                     .dstArray = level,
                     .WidthInBytes = 4,
                     .Height = 3,
                     .Depth = 2};
    CU(cuMemcpy3D_v2, &in);
    in.dstY = 1;
    EXPECT_EQ(CU_RESULT(cuMemcpy3D_v2, &in), CUDA_ERROR_INVALID_VALUE);

    const CUdeviceptr buffer = allocate(6);
    CU(cuMemsetD2D8_v2, buffer + 2, 3, 99, 1, 2);
    const CUDA_MEMCPY3D out{.srcXInBytes = 2,
                            .srcY = 1,
                            .srcZ = 1,
                            .srcMemoryType = CU_MEMORYTYPE_ARRAY,
                            .srcArray = level,
                            .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                            .dstDevice = buffer,
                            .dstPitch = 3,
                            .WidthInBytes = 2,
                            .Height = 2,
                            .Depth = 1};
    CU(cuMemcpy3DAsync_v2, &out, nullptr);
    EXPECT_THAT((read<std::array<std::uint8_t, 6>>(buffer)), testing::ElementsAre(27, 28, 99, 32, 33, 99));
    CU(cuMipmappedArrayDestroy, mipmapped);
    EXPECT_EQ(CU_RESULT(cuMemcpy3D_v2, &out), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(SoftwareDriver, HandlesShareOneSequenceAndAQueuedLaunchKeepsItsTexture) {
    const CUDA_ARRAY_DESCRIPTOR shape{2, 2, CU_AD_FORMAT_UNSIGNED_INT32, 1};
    CUDA_RESOURCE_DESC resource{.resType = CU_RESOURCE_TYPE_ARRAY};
    CU(cuArrayCreate_v2, &resource.res.array.hArray, &shape);
    const std::array<std::uint32_t, 4> texels{1, 2, 3, 4};
    const CUDA_MEMCPY2D upload{.srcMemoryType = CU_MEMORYTYPE_HOST,
                               .srcHost = texels.data(),
                               .srcPitch = 8,
                               .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                               .dstArray = resource.res.array.hArray,
                               .WidthInBytes = 8,
                               .Height = 2};
    CU(cuMemcpy2D_v2, &upload);
    const CUDA_TEXTURE_DESC sampler{.flags = CU_TRSF_READ_AS_INTEGER};
    CUsurfObject surface = 0;
    CUtexObject texture = 0;
    CU(cuSurfObjectCreate, &surface, &resource);
    CU(cuTexObjectCreate, &texture, &resource, &sampler, nullptr);
    EXPECT_EQ(surface, 1);
    EXPECT_EQ(texture, 2);
    EXPECT_EQ(CU_RESULT(cuTexObjectDestroy, surface), CUDA_ERROR_INVALID_VALUE);

    const CUdeviceptr word = allocate(4);
    close_gate(nullptr);
    ASSERT_EQ(launch(kernel("fetch"), nullptr, word, texture), CUDA_SUCCESS);
    CU(cuTexObjectDestroy, texture);
    CU(cuSurfObjectCreate, &surface, &resource);
    EXPECT_EQ(surface, 2);
    open_gate();
    EXPECT_EQ(read(word), 4);
}

}  // namespace
}  // namespace d4r::test
