// A program that links libcuda and runs the scenario that its argument names.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "tests/capture/programs/scenario.h"

namespace program {

CUcontext start() {
    CUcontext context = nullptr;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    return context;
}

CUfunction load_kernel(const char* name, const char* file) {
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    CHECK(cuModuleLoadData(&module, read_text(file).c_str()));
    CHECK(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

CUdeviceptr upload(const void* bytes, std::size_t size) {
    CUdeviceptr address = 0;
    CHECK(cuMemAlloc(&address, size));
    CHECK(cuMemcpyHtoD(address, bytes, size));
    CHECK(cuStreamSynchronize(nullptr));
    return address;
}

CUdeviceptr buffer(std::uint32_t seed) {
    return upload(words(seed).data(), buffer_bytes);
}

void print_buffer(CUdeviceptr address, std::size_t size) {
    std::vector<char> bytes(size);
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpyDtoH(bytes.data(), address, size));
    print_digest(bytes.data(), size);
}

CUstream new_stream() {
    CUstream stream = nullptr;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

void* unseen_entry_point(const char* symbol) {
    auto* const plain_dlsym = reinterpret_cast<decltype(dlsym)*>(dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5"));
    const char* driver = std::getenv("D4R_CAPTURE_DRIVER");
    return plain_dlsym(dlopen(driver != nullptr ? driver : "libcuda.so.1", RTLD_NOW), symbol);
}

CUtexObject texture_over(const CUDA_RESOURCE_DESC& storage, unsigned flags, CUaddress_mode mode) {
    CUDA_TEXTURE_DESC sampler{.addressMode = {mode, mode, mode}, .flags = flags, .maxMipmapLevelClamp = 8};
    CUtexObject texture = 0;
    CHECK(cuTexObjectCreate(&texture, &storage, &sampler, nullptr));
    return texture;
}

CUDA_RESOURCE_DESC storage_of(CUarray array) {
    CUDA_RESOURCE_DESC storage{.resType = CU_RESOURCE_TYPE_ARRAY};
    storage.res.array.hArray = array;
    return storage;
}

CUarray filled_array(const CUDA_ARRAY3D_DESCRIPTOR& shape, std::size_t texel_bytes, CUarray array) {
    if (array == nullptr) {
        CHECK(cuArray3DCreate(&array, &shape));
    }
    const std::size_t slices = std::max<std::size_t>(shape.Depth, 1);
    const auto texels = words(0x00030507, shape.Width * shape.Height * slices * texel_bytes);
    if (shape.Depth == 0) {
        const CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_HOST,
                                 .srcHost = texels.data(),
                                 .srcPitch = shape.Width * texel_bytes,
                                 .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                 .dstArray = array,
                                 .WidthInBytes = shape.Width * texel_bytes,
                                 .Height = shape.Height};
        CHECK(cuMemcpy2D(&copy));
        return array;
    }
    const CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_HOST,
                             .srcHost = texels.data(),
                             .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                             .dstArray = array,
                             .WidthInBytes = shape.Width * texel_bytes,
                             .Height = shape.Height,
                             .Depth = slices};
    CHECK(cuMemcpy3D(&copy));
    return array;
}

}  // namespace program

int main(int argument_count, char** arguments) {
    using namespace program;
    for (const auto group : {change_scenarios, graph_scenarios, launch_scenarios, memory_scenarios, process_scenarios,
                             resource_scenarios, stream_scenarios, vulkan_scenarios}) {
        const Scenarios scenarios = group();
        if (argument_count == 2 && scenarios.contains(arguments[1])) {
            scenarios.at(arguments[1])();
            return 0;
        }
    }
    std::fprintf(stderr, "usage: %s SCENARIO\n", arguments[0]);
    return 2;
}
