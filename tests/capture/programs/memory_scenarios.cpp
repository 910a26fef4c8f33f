// Scenarios for the less usual ways to come by memory, and to name it.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "tests/capture/programs/scenario.h"

namespace program {
namespace {

constexpr CUmemLocation on_device{CU_MEM_LOCATION_TYPE_DEVICE, 0};
constexpr CUarray_format word_format = CU_AD_FORMAT_UNSIGNED_INT32;

CUtexObject word_texture(const CUDA_RESOURCE_DESC& storage, unsigned flags = 0) {
    return texture_over(storage, CU_TRSF_READ_AS_INTEGER | flags, CU_TR_ADDRESS_MODE_CLAMP);
}

// Each stream frees what the other will get.
void pools() {
    start();
    CUfunction advance = load_kernel("advance");
    const CUdeviceptr values = buffer(3);
    const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = on_device};
    CUmemoryPool pool = nullptr;
    CHECK(cuMemPoolCreate(&pool, &properties));
    for (CUstream stream : {new_stream(), new_stream()}) {
        for (const std::size_t size : {buffer_bytes, 2 * buffer_bytes}) {
            CUdeviceptr temporary = 0;
            CHECK(cuMemAllocFromPoolAsync(&temporary, size, pool, stream));
            CHECK(cuMemsetD8Async(temporary, 0, size, stream));
            CHECK(cuMemcpyDtoDAsync(temporary, values, buffer_bytes, stream));
            launch(advance, every_word, stream, temporary);
            CHECK(cuMemcpyDtoDAsync(values, temporary, buffer_bytes, stream));
            CHECK(cuMemFreeAsync(temporary, stream));
        }
        CHECK(cuStreamSynchronize(stream));
        CHECK(cuMemPoolTrimTo(pool, 0));
    }
    CHECK(cuMemPoolDestroy(pool));
    print_buffer(values);
}

// A kernel runs from one mapping into the next; a third has no access. Then other pages are mapped in their place.
void virtual_memory() {
    start();
    CUfunction advance = load_kernel("advance");
    const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = on_device};
    const CUmemAccessDesc access{on_device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    std::size_t page = 0;
    CUdeviceptr range = 0;
    CHECK(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CHECK(cuMemAddressReserve(&range, 4 * page, 0, 0, 0));
    for (const unsigned fill : {1U, 2U}) {
        for (std::size_t offset = 0; offset < 3 * page; offset += page) {
            CUmemGenericAllocationHandle pages = 0;
            CHECK(cuMemCreate(&pages, page, &properties, 0));
            CHECK(cuMemMap(range + offset, page, 0, pages, 0));
            CHECK(cuMemRelease(pages));
        }
        CHECK(cuMemSetAccess(range, 2 * page, &access, 1));
        CHECK(cuMemsetD32(range, fill, 2 * page / 4));
        launch(advance, every_word, nullptr, range + page - buffer_bytes / 2);
        launch(load_kernel("ignore"), {1, 1}, nullptr, range + 2 * page + 64, range + 3 * page + 64);
        print_buffer(range + page - buffer_bytes / 2);
        CHECK(cuMemUnmap(range, 3 * page));
    }
    CHECK(cuMemAddressFree(range, 4 * page));
}

// The host writes both between launches.
void managed_and_registered() {
    start();
    CUfunction scale = load_kernel("scale");
    CUdeviceptr managed = 0;
    CUdeviceptr registered = 0;
    void* pages = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(cuMemAllocManaged(&managed, buffer_bytes, CU_MEM_ATTACH_GLOBAL));
    CHECK(cuMemHostRegister(pages, 4096, CU_MEMHOSTREGISTER_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&registered, pages, 0));
    for (const std::uint32_t seed : {3U, 5U}) {
        std::memcpy(reinterpret_cast<void*>(managed), words(seed).data(), buffer_bytes);
        std::memcpy(pages, words(seed + 1).data(), buffer_bytes);
        launch(scale, every_word, nullptr, managed, 1U, managed, registered);
        CHECK(cuCtxSynchronize());
        print_digest(reinterpret_cast<void*>(managed), buffer_bytes);
    }
    CHECK(cuMemHostUnregister(pages));
}

struct SharedFile {
    explicit SharedFile(std::size_t size) : file(memfd_create("shared", 0)) {
        check(ftruncate(file, static_cast<off_t>(size)) == 0 ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN, "ftruncate");
        bytes = static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    }

    int file;
    char* bytes = nullptr;
};

// For the software driver, whose imports are plain files. The host plays Vulkan's part: after each frame's work has
// been queued, directly and then as a graph, it draws the image and signals the semaphore.
void imported() {
    start();
    CUfunction fetch = load_kernel("fetch");
    const SharedFile memory(2 * buffer_bytes);
    const SharedFile counter(8);
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC memory_handle{
        .type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, .handle = {.fd = memory.file}, .size = 2 * buffer_bytes};
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC counter_handle{.type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD,
                                                       .handle = {.fd = counter.file}};
    CUexternalMemory external = nullptr;
    CUexternalSemaphore semaphore = nullptr;
    CHECK(cuImportExternalMemory(&external, &memory_handle));
    CHECK(cuImportExternalSemaphore(&semaphore, &counter_handle));
    const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC image{.arrayDesc = {8, 8, 0, word_format, 1, 0}, .numLevels = 1};
    const CUDA_EXTERNAL_MEMORY_BUFFER_DESC part{.offset = buffer_bytes, .size = buffer_bytes};
    CUmipmappedArray levels = nullptr;
    CUarray level = nullptr;
    CUdeviceptr output = 0;
    CHECK(cuExternalMemoryGetMappedMipmappedArray(&levels, external, &image));
    CHECK(cuMipmappedArrayGetLevel(&level, levels, 0));
    CHECK(cuExternalMemoryGetMappedBuffer(&output, external, &part));
    const CUtexObject texture = word_texture(storage_of(level));

    CUstream stream = new_stream();
    auto* value = reinterpret_cast<std::uint64_t*>(counter.bytes);
    for (const unsigned frame : {1U, 2U}) {
        const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS drawn{.params = {.fence = {2 * frame - 1}}};
        const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS computed{.params = {.fence = {2ULL * frame}}};
        if (frame == 2) {
            CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        }
        CHECK(cuWaitExternalSemaphoresAsync(&semaphore, &drawn, 1, stream));
        launch(fetch, every_word, stream, output, texture);
        CHECK(cuSignalExternalSemaphoresAsync(&semaphore, &computed, 1, stream));
        if (frame == 2) {
            CUgraph graph = nullptr;
            CUgraphExec ready = nullptr;
            CHECK(cuStreamEndCapture(stream, &graph));
            CHECK(cuGraphInstantiateWithFlags(&ready, graph, 0));
            CHECK(cuGraphLaunch(ready, stream));
        }
        std::memcpy(memory.bytes, words(40 + frame).data(), buffer_bytes);
        __atomic_store_n(value, 2 * frame - 1, __ATOMIC_SEQ_CST);
        while (__atomic_load_n(value, __ATOMIC_SEQ_CST) != 2ULL * frame) {
            usleep(1000);
        }
        print_digest(memory.bytes + buffer_bytes, buffer_bytes);
    }
    CHECK(cuDestroyExternalSemaphore(semaphore));
}

void layers() {
    start();
    CUarray target = filled_array({4, 4, 3, word_format, 1, CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST}, 4);
    const CUDA_RESOURCE_DESC storage = storage_of(target);
    CUsurfObject surface = 0;
    CHECK(cuSurfObjectCreate(&surface, &storage));
    launch(load_kernel("combine_layers"), {4, 4}, nullptr, surface,
           word_texture(storage_of(filled_array({4, 4, 2, word_format, 1, CUDA_ARRAY3D_LAYERED}, 4))),
           word_texture(storage_of(filled_array({4, 4, 6, word_format, 1, CUDA_ARRAY3D_CUBEMAP}, 4)),
                        CU_TRSF_NORMALIZED_COORDINATES));
    CHECK(cuCtxSynchronize());
}

void packed_pointers() {
    start();
    const CUdeviceptr to = buffer(1);
    const CUdeviceptr from = buffer(2);
    buffer(3);
    std::array<std::uint32_t, 6> packed{
        0, 0, 0, static_cast<std::uint32_t>(from >> 32), 0xffffffff, static_cast<std::uint32_t>(from)};
    std::memcpy(reinterpret_cast<char*>(packed.data()) + 1, &to, sizeof to);
    launch(load_kernel("unpack"), every_word, nullptr, packed);
    print_buffer(to);
}

void packed_table() {
    start();
    const CUdeviceptr values = buffer(1);
    const std::array<std::uint32_t, 4> table{9, static_cast<std::uint32_t>(values),
                                             static_cast<std::uint32_t>(values >> 32), 9};
    launch(load_kernel("unpack_stored"), every_word, nullptr, upload(table.data(), sizeof table));
    print_buffer(values);
}

// Two textures that overlap, on memory that was allocated behind the interposer's back, as HIP does it under ZLUDA.
void unseen_memory() {
    CUcontext context = nullptr;
    CHECK(cuInit(0));
    CHECK(cuCtxCreate_v2(&context, 0, 0));
    CUfunction fetch = load_kernel("fetch");
    const CUdeviceptr output = buffer(1);
    CUdeviceptr rows = 0;
    constexpr std::size_t pitch = 512;
    CHECK(reinterpret_cast<decltype(cuMemAlloc)*>(unseen_entry_point("cuMemAlloc_v2"))(&rows, 16 * pitch));
    CHECK(cuMemcpyHtoD(rows, words(6, 16 * pitch / 4).data(), 16 * pitch));
    std::vector<CUtexObject> textures;
    for (const std::size_t first_row : {4, 0}) {
        CUDA_RESOURCE_DESC storage{.resType = CU_RESOURCE_TYPE_PITCH2D};
        storage.res.pitch2D = {rows + first_row * pitch, word_format, 1, 8, 8, pitch};
        textures.push_back(word_texture(storage));
        launch(fetch, every_word, nullptr, output, textures.front());
        print_buffer(output);
    }
    CHECK(cuTexObjectDestroy(textures[0]));
    launch(fetch, every_word, nullptr, output, textures[1]);
    CHECK(cuTexObjectDestroy(textures[1]));
    launch(load_kernel("ignore"), {1, 1}, nullptr, rows, rows);
    print_buffer(output);
}

// Modules, arrays, textures and streams come and go, and get the handles of those before them.
void recycled_handles() {
    start();
    const CUdeviceptr output = buffer(1);
    for (const std::size_t width : {8, 4, 2}) {
        CUmodule module = nullptr;
        CUfunction fetch = nullptr;
        CHECK(cuModuleLoadData(&module, read_text("kernels.ptx").c_str()));
        CHECK(cuModuleGetFunction(&fetch, module, "fetch"));
        CUstream stream = new_stream();
        CUarray array = filled_array({width, 8, 0, word_format, 1, 0}, 4);
        const CUtexObject texture = word_texture(storage_of(array));
        CHECK(cuCtxSynchronize());
        launch(fetch, every_word, stream, output, texture);
        print_buffer(output);
        CHECK(cuTexObjectDestroy(texture));
        CHECK(cuArrayDestroy(array));
        CHECK(cuStreamDestroy(stream));
        CHECK(cuModuleUnload(module));
    }
}

// Two contexts, each with a texture. Two threads launch in them, and then one that has the other context current.
void two_contexts() {
    struct Side {
        CUcontext context = nullptr;
        CUfunction fetch = nullptr;
        CUstream stream = nullptr;
        CUdeviceptr output = 0;
        CUtexObject texture = 0;

        void run() const { launch(fetch, every_word, stream, output, texture); }
    };
    CHECK(cuInit(0));
    std::array<Side, 2> sides;
    std::size_t width = 8;
    for (Side& side : sides) {
        CHECK(cuCtxCreate_v2(&side.context, 0, 0));
        side = {side.context, load_kernel("fetch"), new_stream(), buffer(1),
                word_texture(storage_of(filled_array({width--, 8, 0, word_format, 1, 0}, 4)))};
        CHECK(cuCtxSynchronize());
    }
    std::vector<std::jthread> threads;
    threads.reserve(std::size(sides));
    for (const Side& side : sides) {
        threads.emplace_back([&side] {
            CHECK(cuCtxSetCurrent(side.context));
            side.run();
            side.run();
        });
    }
    threads.clear();
    sides[0].run();
    for (const Side& side : sides) {
        CHECK(cuCtxSetCurrent(side.context));
        print_buffer(side.output);
        CHECK(cuCtxDestroy(side.context));
    }
}

void tickets() {
    start();
    constexpr unsigned blocks = 1 << 16;
    CUdeviceptr drawn = upload(words(0, blocks + 1).data(), (blocks + 1) * sizeof(std::uint32_t));
    void* argument = &drawn;
    launch(load_kernel("advance"), every_word, nullptr, buffer(1));
    CHECK(cuLaunchKernel(load_kernel("take_tickets"), blocks, 1, 1, 1, 1, 1, 0, nullptr, &argument, nullptr));
    CHECK(cuCtxSynchronize());
}

void compressed_array() {
    start();
    const CUDA_ARRAY3D_DESCRIPTOR shape{8, 8, 0, CU_AD_FORMAT_BC1_UNORM, 4, 0};
    CUarray array = nullptr;
    CHECK(cuArray3DCreate(&array, &shape));
    const CUtexObject texture = texture_over(storage_of(array), 0, CU_TR_ADDRESS_MODE_CLAMP);
    launch(load_kernel("ignore"), {1, 1}, nullptr, texture, texture);
    CHECK(cuCtxSynchronize());
}

#if CUDA_VERSION >= 12000
// Each launch has a tensor of its own, which only its map names.
void tensor_maps(const char* file) {
    start();
    const CUdeviceptr output = upload(words(0, 2 * word_count).data(), 2 * buffer_bytes);
    const auto map_of = [](std::uint32_t seed) {
        const std::array<cuuint64_t, 2> sizes{16, 8};
        const std::array<cuuint32_t, 2> box{16, 4};
        const std::array<cuuint32_t, 2> steps{1, 1};
        const cuuint64_t stride = 64;
        void* tensor = reinterpret_cast<void*>(upload(words(seed, 128).data(), 512));
        CUtensorMap map{};
        CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, tensor, sizes.data(), &stride, box.data(),
                                     steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                     CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
        return map;
    };
    launch(load_kernel("by_value", file), every_word, nullptr, output, map_of(10));
    print_buffer(output);
    std::array<CUtensorMap, 2> pair{map_of(20), map_of(20)};
    pair[0].opaque[0] = 0x1234567890;
    launch(load_kernel("in_struct", file), every_word, nullptr, output, pair);
    print_buffer(output, 2 * buffer_bytes);
    const CUtensorMap stored = map_of(30);
    launch(load_kernel("in_memory", file), every_word, nullptr, output, upload(&stored, sizeof stored));
    print_buffer(output);
}
#endif

}  // namespace

Scenarios memory_scenarios() {
    Scenarios scenarios{{"pools", pools},
                        {"virtual_memory", virtual_memory},
                        {"managed_and_registered", managed_and_registered},
                        {"imported", imported},
                        {"layers", layers},
                        {"tickets", tickets},
                        {"packed_pointers", packed_pointers},
                        {"packed_table", packed_table},
                        {"unseen_memory", unseen_memory},
                        {"recycled_handles", recycled_handles},
                        {"two_contexts", two_contexts},
                        {"compressed_array", compressed_array}};
#if CUDA_VERSION >= 12000
    scenarios.emplace("tensor_maps", [] { tensor_maps("tensor_maps.ptx"); });
    scenarios.emplace("tensor_maps_plain", [] { tensor_maps("tensor_maps_plain.ptx"); });
#endif
    return scenarios;
}

}  // namespace program
