// The baseline: a driver in front of the real one that, after each launch, synchronises and writes every resource that
// the arguments name to a file of its own, through pageable memory. The files go to $D4R_BENCHMARK_DUMPS.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "formats/driver/cuda_api.h"

namespace {

void* real_symbol(const char* name) {
    static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
    return dlsym(library, name);
}

#define REAL(symbol) reinterpret_cast<decltype(&(symbol))>(real_symbol(#symbol))

struct Extent {
    std::size_t row_bytes = 0;
    std::size_t rows = 0;
};

std::map<CUdeviceptr, std::size_t> buffers;
std::map<CUarray, Extent> arrays;
std::map<std::uint64_t, CUarray> objects;
// Reused, which spares the baseline the page faults of a new buffer for each file.
std::vector<char> pageable;

void require(bool has_worked, const char* step) {
    if (!has_worked) {
        std::fprintf(stderr, "the baseline could not %s\n", step);
        std::_Exit(2);
    }
}

char* room_for(std::size_t size) {
    pageable.resize(std::max(pageable.size(), size));
    return pageable.data();
}

void write_dump(std::size_t size) {
    static unsigned count = 0;
    const char* folder = std::getenv("D4R_BENCHMARK_DUMPS");
    require(folder != nullptr, "find D4R_BENCHMARK_DUMPS");
    const int file = creat((folder + ("/" + std::to_string(++count))).c_str(), 0600);
    require(file >= 0 && write(file, pageable.data(), size) == static_cast<ssize_t>(size) && close(file) == 0,
            "write a file");
}

void dump_array(CUarray array) {
    const Extent extent = arrays.at(array);
    CUDA_MEMCPY2D copy{};
    copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.srcArray = array;
    copy.dstMemoryType = CU_MEMORYTYPE_HOST;
    copy.dstHost = room_for(extent.row_bytes * extent.rows);
    copy.dstPitch = copy.WidthInBytes = extent.row_bytes;
    copy.Height = extent.rows;
    require(REAL(cuMemcpy2D_v2)(&copy) == CUDA_SUCCESS, "read an array");
    write_dump(extent.row_bytes * extent.rows);
}

void dump_named(const char* arguments, std::size_t size) {
    std::set<CUarray> named_arrays;
    std::map<CUdeviceptr, std::size_t> named_buffers;
    for (std::size_t offset = 0; offset + sizeof(std::uint64_t) <= size; offset += sizeof(std::uint64_t)) {
        std::uint64_t value = 0;
        std::memcpy(&value, arguments + offset, sizeof value);
        if (const auto object = objects.find(value); object != objects.end()) {
            named_arrays.insert(object->second);
        } else if (auto buffer = buffers.upper_bound(value); buffer != buffers.begin()) {
            if (--buffer; value - buffer->first < buffer->second) {
                named_buffers.insert(*buffer);
            }
        }
    }
    for (CUarray array : named_arrays) {
        dump_array(array);
    }
    for (const auto& [address, bytes] : named_buffers) {
        require(REAL(cuMemcpyDtoH_v2)(room_for(bytes), address, bytes) == CUDA_SUCCESS, "read a buffer");
        write_dump(bytes);
    }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): the driver's names
extern "C" {

CUresult cuMemAlloc_v2(CUdeviceptr* address, std::size_t size) {
    const CUresult result = REAL(cuMemAlloc_v2)(address, size);
    buffers[*address] = size;
    return result;
}

// For the example's formats alone.
CUresult cuArray3DCreate_v2(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
    const CUresult result = REAL(cuArray3DCreate_v2)(array, shape);
    const std::size_t channel_bytes = shape->Format == CU_AD_FORMAT_FLOAT  ? 4
                                      : shape->Format == CU_AD_FORMAT_HALF ? 2
                                                                           : 1;
    arrays[*array] = {shape->Width * shape->NumChannels * channel_bytes, shape->Height};
    return result;
}

CUresult cuTexObjectCreate(CUtexObject* texture, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC* sampler,
                           const CUDA_RESOURCE_VIEW_DESC* view) {
    const CUresult result = REAL(cuTexObjectCreate)(texture, resource, sampler, view);
    objects[*texture] = resource->res.array.hArray;
    return result;
}

CUresult cuSurfObjectCreate(CUsurfObject* surface, const CUDA_RESOURCE_DESC* resource) {
    const CUresult result = REAL(cuSurfObjectCreate)(surface, resource);
    objects[*surface] = resource->res.array.hArray;
    return result;
}

// The example passes its arguments as `extra`: the block, and then its size.
CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** parameters,
                        void** extra) {
    const CUresult result = REAL(cuLaunchKernel)(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                                 shared_bytes, stream, parameters, extra);
    require(result == CUDA_SUCCESS && REAL(cuCtxSynchronize)() == CUDA_SUCCESS, "run a kernel");
    dump_named(static_cast<const char*>(extra[1]), *static_cast<std::size_t*>(extra[3]));
    return result;
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
