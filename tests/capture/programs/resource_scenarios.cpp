// Scenarios for what a launch can reach.
#include <algorithm>
#include <cstring>

#include "tests/capture/programs/scenario.h"

namespace program {
namespace {

// An interior pointer to a table, which points to a table, which points into the data. A fourth buffer is out of reach.
void pointers() {
    start();
    const CUdeviceptr data = upload(words(5, 2 * word_count).data(), 2 * buffer_bytes);
    buffer(6);
    const std::array<CUdeviceptr, 2> inner{0, data + buffer_bytes};
    const std::array<CUdeviceptr, 3> outer{0, 0, upload(inner.data(), sizeof inner)};
    launch(load_kernel("chase"), every_word, nullptr, upload(outer.data(), sizeof outer) + 16);
    print_buffer(data, 2 * buffer_bytes);
}

void globals() {
    start();
    CUmodule module = nullptr;
    CUfunction accumulate = nullptr;
    CUdeviceptr total = 0;
    CUdeviceptr steps = 0;
    CHECK(cuModuleLoadData(&module, read_text("globals.ptx").c_str()));
    CHECK(cuModuleGetFunction(&accumulate, module, "accumulate"));
    launch(accumulate, {1, 1}, nullptr, 1U);
    CHECK(cuModuleGetGlobal(&steps, nullptr, module, "steps"));
    CHECK(cuMemsetD32(steps + 8, 77, 1));
    launch(accumulate, {1, 1}, nullptr, 2U);
    // A kernel of another module, on this module's variable.
    CHECK(cuModuleGetGlobal(&total, nullptr, module, "total"));
    launch(load_kernel("advance"), {1, 1}, nullptr, total);
    print_buffer(total, 4);
}

// The program changes mapped memory between launches without telling the driver.
void host_memory() {
    start();
    CUfunction advance = load_kernel("advance");
    void* host = nullptr;
    CUdeviceptr address = 0;
    CHECK(cuMemHostAlloc(&host, buffer_bytes, CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&address, host, 0));
    for (const std::uint32_t seed : {8U, 9U}) {
        std::memcpy(host, words(seed).data(), buffer_bytes);
        launch(advance, every_word, nullptr, address);
        CHECK(cuCtxSynchronize());
        print_digest(host, buffer_bytes);
    }
    CHECK(cuMemFreeHost(host));
}

// Managed memory, a pool, and allocations of different sizes that come and go at one address.
void allocators() {
    start();
    CUfunction advance = load_kernel("advance");
    const auto advance_new = [&](CUdeviceptr address, std::size_t size) {
        CHECK(cuMemsetD8(address, size % 251, size));
        launch(advance, every_word, nullptr, address);
        print_buffer(address);
    };
    CUdeviceptr address = 0;
    CHECK(cuMemAllocManaged(&address, buffer_bytes, CU_MEM_ATTACH_GLOBAL));
    advance_new(address, buffer_bytes);
    CHECK(cuMemAllocAsync(&address, buffer_bytes, nullptr));
    advance_new(address, buffer_bytes);
    CHECK(cuMemFreeAsync(address, nullptr));
    for (const std::size_t size : {buffer_bytes, buffer_bytes + 100}) {
        CHECK(cuMemAlloc(&address, size));
        advance_new(address, size);
        CHECK(cuMemFree(address));
    }
}

// Uses only what ZLUDA has. The second texture is in format 80, the packed 10:10:10:2.
void images() {
    CUcontext context = nullptr;
    CHECK(cuInit(0));
    CHECK(cuCtxCreate_v2(&context, 0, 0));
    CUfunction blit = load_kernel("blit");
    CUarray target = filled_array({10, 6, 0, CU_AD_FORMAT_FLOAT, 4, CUDA_ARRAY3D_SURFACE_LDST}, 16);
    const CUDA_RESOURCE_DESC target_storage = storage_of(target);
    CUsurfObject surface = 0;
    CHECK(cuSurfObjectCreate(&surface, &target_storage));
    for (const int format : {static_cast<int>(CU_AD_FORMAT_UNSIGNED_INT8), 80}) {
        CUarray source = filled_array({5, 3, 0, static_cast<CUarray_format>(format), 4, 0}, 4);
        const CUtexObject texture =
            texture_over(storage_of(source), CU_TRSF_NORMALIZED_COORDINATES, CU_TR_ADDRESS_MODE_MIRROR);
        launch(blit, {10, 6}, nullptr, texture, surface, 0.171875F);
        std::array<float, 10 * 6 * 4> pixels{};
        const CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                                 .srcArray = target,
                                 .dstMemoryType = CU_MEMORYTYPE_HOST,
                                 .dstHost = pixels.data(),
                                 .dstPitch = 160,
                                 .WidthInBytes = 160,
                                 .Height = 6};
        CHECK(cuMemcpy2D(&copy));
        print_digest(pixels.data(), sizeof pixels);
        CHECK(cuTexObjectDestroy(texture));
        CHECK(cuArrayDestroy(source));
    }
    CHECK(cuCtxDestroy(context));
}

// One stream is held behind the interposer's back, as HIP does it, while another launches on an array.
void image_beside_held_stream() {
    CUcontext context = nullptr;
    CHECK(cuInit(0));
    CHECK(cuCtxCreate_v2(&context, 0, 0));
    CUfunction ignore = load_kernel("ignore");
    CUarray array = filled_array({5, 3, 0, CU_AD_FORMAT_UNSIGNED_INT8, 4, 0}, 4);
    const CUtexObject texture = texture_over(storage_of(array), 0, CU_TR_ADDRESS_MODE_CLAMP);
    std::array<CUstream, 2> streams{};
    for (CUstream& stream : streams) {
        CHECK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    }
    void* flags = nullptr;
    CHECK(cuMemHostAlloc(&flags, 8, CU_MEMHOSTALLOC_DEVICEMAP));
    std::memset(flags, 0, 8);

    void* parameter = &flags;
    auto* const launch_unseen = reinterpret_cast<decltype(cuLaunchKernel)*>(unseen_entry_point("cuLaunchKernel"));
    CHECK(launch_unseen(load_kernel("rendezvous"), 1, 1, 1, 1, 1, 1, 0, streams[0], &parameter, nullptr));
    launch(ignore, {1, 1}, streams[1], texture, texture);
    static_cast<volatile std::uint32_t*>(flags)[1] = 1;
    CHECK(cuCtxSynchronize());
}

// A volume, a mipmapped array and a texture over a buffer, all reached through handles in memory.
void image_geometries() {
    start();
    constexpr CUarray_format format = CU_AD_FORMAT_UNSIGNED_INT32;
    const CUDA_ARRAY3D_DESCRIPTOR top_level{8, 8, 0, format, 1, 0};
    CUDA_RESOURCE_DESC mipmapped{.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY};
    CHECK(cuMipmappedArrayCreate(&mipmapped.res.mipmap.hMipmappedArray, &top_level, 3));
    for (unsigned level = 0; level < 3; ++level) {
        CUarray array = nullptr;
        CHECK(cuMipmappedArrayGetLevel(&array, mipmapped.res.mipmap.hMipmappedArray, level));
        filled_array({8U >> level, 8U >> level, 0, format, 1, 0}, 4, array);
    }
    CUDA_RESOURCE_DESC linear{.resType = CU_RESOURCE_TYPE_LINEAR};
    linear.res.linear = {upload(words(11, 256).data(), 1024) + 512, format, 1, 64};

    constexpr CUaddress_mode clamp = CU_TR_ADDRESS_MODE_CLAMP;
    const std::array<CUtexObject, 3> handles{
        texture_over(storage_of(filled_array({5, 4, 6, format, 1, 0}, 4)), CU_TRSF_READ_AS_INTEGER, clamp),
        texture_over(mipmapped, CU_TRSF_READ_AS_INTEGER | CU_TRSF_NORMALIZED_COORDINATES, clamp),
        texture_over(linear, CU_TRSF_READ_AS_INTEGER, clamp)};
    const CUdeviceptr output = buffer(1000);
    launch(load_kernel("gather"), {4, 1}, nullptr, output, upload(handles.data(), sizeof handles));
    print_buffer(output);
}

// Argument blocks keep pointers that the kernel no longer uses, and the recorder's own memory gets freed addresses.
void stale_pointers() {
    start();
    CUfunction scale = load_kernel("scale");
    void* values = nullptr;
    void* freed_host = nullptr;
    CUdeviceptr freed_device = 0;
    CHECK(cuMemHostAlloc(&values, buffer_bytes, CU_MEMHOSTALLOC_DEVICEMAP));
    std::memcpy(values, words(1).data(), buffer_bytes);
    CHECK(cuMemHostAlloc(&freed_host, 4 << 20, 0));
    CHECK(cuMemAlloc(&freed_device, 2 << 20));
    CUfunction ignore = load_kernel("ignore");
    CHECK(cuMemFreeHost(freed_host));
    CHECK(cuMemFree(freed_device));
    launch(scale, every_word, nullptr, values, 1U, values, values);
    launch(ignore, every_word, nullptr, freed_host, freed_device);
    CHECK(cuCtxSynchronize());
    print_digest(values, buffer_bytes);
}

}  // namespace

Scenarios resource_scenarios() {
    return {{"image_beside_held_stream", image_beside_held_stream},
            {"stale_pointers", stale_pointers},
            {"pointers", pointers},
            {"globals", globals},
            {"host_memory", host_memory},
            {"allocators", allocators},
            {"images", images},
            {"image_geometries", image_geometries}};
}

}  // namespace program
