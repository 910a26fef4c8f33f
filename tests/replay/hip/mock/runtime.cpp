// A libamdhip64 with two pretended Radeons. It takes real code objects, checks each call as a strict runtime would, and
// runs the kernels of kernels.cpp in their place.
#include <algorithm>
#include <map>

#include "formats/module/code_object.h"
#include "formats/module/image.h"
#include "tests/replay/hip/mock/kernels.h"
#include "tests/replay/hip/mock/mock.h"

namespace d4r::test::mock {
namespace {

struct Radeon {
    const char* name;
    const char* target;
};
constexpr Radeon radeons[] = {{"Mock Radeon 7", "gfx1101"}, {"Mock Radeon 9", "gfx1201"}};
constexpr std::size_t alignment = 256;

struct LoadedModule {
    CodeObject object;
    std::map<std::string, void*> variables;
};

struct Event {
    std::uint64_t launches = 0;
};

MockHip visible;
int current_device = 0;
std::map<const std::byte*, std::size_t> device_memory;
std::uint64_t allocated_bytes = 0;
std::uint64_t launches = 0;
hipError_t fault = hipSuccess;
bool hangs = false;

bool is_on_device(const void* pointer, std::size_t size) {
    const auto* start = static_cast<const std::byte*>(pointer);
    auto block = device_memory.upper_bound(start);
    if (block == device_memory.begin()) {
        return false;
    }
    --block;
    return fits_within(start - block->first, size, block->second);
}

// Never zeroed, so that a back end that counts on that fails.
std::byte* allocate(std::size_t size) {
    auto* memory = static_cast<std::byte*>(std::aligned_alloc(alignment, round_up(size, alignment)));
    std::memset(memory, 0xcd, size);
    device_memory[memory] = size;
    allocated_bytes += size;
    ++visible.live_objects;
    return memory;
}

void release(void* memory) {
    const auto block = device_memory.find(static_cast<std::byte*>(memory));
    if (block == device_memory.end()) {
        std::abort();  // The back end ignores what its frees return.
    }
    allocated_bytes -= block->second;
    device_memory.erase(block);
    std::free(memory);
    --visible.live_objects;
}

hipError_t copy_rows(void* destination, std::size_t destination_pitch, const void* source, std::size_t source_pitch,
                     std::size_t row_bytes, std::size_t rows) {
    if (row_bytes > std::min(destination_pitch, source_pitch) ||
        !is_on_device(destination, (rows - 1) * destination_pitch + row_bytes) ||
        !is_on_device(source, (rows - 1) * source_pitch + row_bytes)) {
        return hipErrorInvalidValue;
    }
    for (std::size_t row = 0; row < rows; ++row) {
        std::memcpy(static_cast<std::byte*>(destination) + row * destination_pitch,
                    static_cast<const std::byte*>(source) + row * source_pitch, row_bytes);
    }
    return hipSuccess;
}

Image& image_of(hipArray_const_t array) {
    return *reinterpret_cast<Image*>(const_cast<hipArray_t>(array));
}

template <typename Object>
hipError_t describe(Object* object, const Image& image) {
    Descriptor descriptor{new Image(image)};
    std::memset(descriptor.filler, mock_descriptor_filler, sizeof descriptor.filler);
    std::byte* memory = allocate(sizeof descriptor);
    std::memcpy(memory, &descriptor, sizeof descriptor);
    *object = reinterpret_cast<Object>(memory);
    return hipSuccess;
}

hipError_t forget(void* object) {
    delete static_cast<Descriptor*>(object)->image;
    release(object);
    return hipSuccess;
}

}  // namespace
}  // namespace d4r::test::mock

using namespace d4r;
using namespace d4r::test::mock;

test::MockHip* d4r_mock_hip() {
    return &visible;
}

const char* hipGetErrorName(hipError_t error) {
    static const std::map<hipError_t, const char*> names{{hipErrorOutOfMemory, "hipErrorOutOfMemory"},
                                                         {hipErrorIllegalAddress, "hipErrorIllegalAddress"},
                                                         {hipErrorNoBinaryForGpu, "hipErrorNoBinaryForGpu"},
                                                         {hipErrorNotFound, "hipErrorNotFound"}};
    return names.contains(error) ? names.at(error) : "hipErrorInvalidValue";
}

hipError_t hipGetLastError() {
    return fault;
}

hipError_t hipGetDeviceCount(int* count) {
    *count = std::size(radeons);
    return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
    *properties = {};
    std::strcpy(properties->name, radeons[device].name);
    std::strcpy(properties->gcnArchName, text("{}:xnack-", radeons[device].target).c_str());
    return hipSuccess;
}

hipError_t hipGetDevice(int* device) {
    *device = current_device;
    return hipSuccess;
}

hipError_t hipSetDevice(int device) {
    current_device = device;
    return hipSuccess;
}

hipError_t hipDeviceSynchronize() {
    return fault;
}

hipError_t hipMalloc(void** memory, size_t size) {
    if (!fits_within(allocated_bytes, size, std::min<std::uint64_t>(visible.memory_limit, 1 << 30))) {
        return hipErrorOutOfMemory;
    }
    *memory = allocate(size);
    return hipSuccess;
}

hipError_t hipFree(void* memory) {
    if (memory != nullptr) {
        release(memory);
    }
    return hipSuccess;
}

hipError_t hipHostMalloc(void** memory, size_t size, unsigned /*flags*/) {
    *memory = std::malloc(size);
    ++visible.live_objects;
    return hipSuccess;
}

hipError_t hipHostFree(void* memory) {
    std::free(memory);
    --visible.live_objects;
    return hipSuccess;
}

hipError_t hipMemsetAsync(void* destination, int value, size_t size, hipStream_t /*stream*/) {
    if (!is_on_device(destination, size)) {
        return hipErrorInvalidValue;
    }
    std::memset(destination, value, size);
    return fault;
}

hipError_t hipMemcpyAsync(void* destination, const void* source, size_t size, hipMemcpyKind kind,
                          hipStream_t /*stream*/) {
    if (is_on_device(destination, size) == (kind == hipMemcpyDeviceToHost) ||
        is_on_device(source, size) == (kind == hipMemcpyHostToDevice)) {
        return hipErrorInvalidValue;
    }
    visible.bytes_to_device += kind == hipMemcpyHostToDevice ? size : 0;
    visible.bytes_to_host += kind == hipMemcpyDeviceToHost ? size : 0;
    std::memcpy(destination, source, size);
    return fault;
}

hipError_t hipMemcpy2DAsync(void* destination, size_t destination_pitch, const void* source, size_t source_pitch,
                            size_t row_bytes, size_t rows, hipMemcpyKind /*kind*/, hipStream_t /*stream*/) {
    return copy_rows(destination, destination_pitch, source, source_pitch, row_bytes, rows);
}

hipError_t hipMalloc3DArray(hipArray_t* array, const hipChannelFormatDesc* format, hipExtent extent,
                            unsigned /*flags*/) {
    auto* image =
        new Image{.format = *format, .rows = std::max<size_t>(extent.height, 1) * std::max<size_t>(extent.depth, 1)};
    image->row_pitch = round_up(extent.width * image->texel_bytes(), alignment);
    image->texels = allocate(image->row_pitch * image->rows);
    *array = reinterpret_cast<hipArray_t>(image);
    return hipSuccess;
}

hipError_t hipMallocArray(hipArray_t* array, const hipChannelFormatDesc* format, size_t width, size_t height,
                          unsigned flags) {
    return hipMalloc3DArray(array, format, {width, height, 0}, flags);
}

hipError_t hipFreeArray(hipArray_t array) {
    release(image_of(array).texels);
    delete &image_of(array);
    return hipSuccess;
}

hipError_t hipMemcpy2DToArray(hipArray_t array, size_t /*x*/, size_t /*y*/, const void* source, size_t pitch,
                              size_t row_bytes, size_t rows, hipMemcpyKind /*kind*/) {
    return copy_rows(image_of(array).texels, image_of(array).row_pitch, source, pitch, row_bytes, rows);
}

hipError_t hipMemcpy2DFromArray(void* destination, size_t pitch, hipArray_const_t array, size_t /*x*/, size_t /*y*/,
                                size_t row_bytes, size_t rows, hipMemcpyKind /*kind*/) {
    return copy_rows(destination, pitch, image_of(array).texels, image_of(array).row_pitch, row_bytes, rows);
}

hipError_t hipMemcpy3D(const hipMemcpy3DParms* box) {
    const size_t row_bytes = box->extent.width * image_of(box->dstArray ? box->dstArray : box->srcArray).texel_bytes();
    const size_t rows = box->extent.height * box->extent.depth;
    return box->dstArray != nullptr
               ? hipMemcpy2DToArray(box->dstArray, 0, 0, box->srcPtr.ptr, box->srcPtr.pitch, row_bytes, rows, box->kind)
               : hipMemcpy2DFromArray(box->dstPtr.ptr, box->dstPtr.pitch, box->srcArray, 0, 0, row_bytes, rows,
                                      box->kind);
}

hipError_t hipCreateTextureObject(hipTextureObject_t* texture, const hipResourceDesc* resource,
                                  const hipTextureDesc* description, const hipResourceViewDesc* /*view*/) {
    Image image;
    if (resource->resType == hipResourceTypeArray) {
        image = image_of(resource->res.array.array);
    } else if (const auto& rows = resource->res.pitch2D;
               resource->resType == hipResourceTypePitch2D && rows.pitchInBytes % alignment == 0 &&
               reinterpret_cast<std::uintptr_t>(rows.devPtr) % alignment == 0) {
        image = {static_cast<std::byte*>(rows.devPtr), rows.desc, rows.pitchInBytes, rows.height};
    } else {
        return hipErrorInvalidValue;
    }
    image.normalizes = description->readMode == hipReadModeNormalizedFloat;
    return image.normalizes && image.format.f == hipChannelFormatKindFloat ? hipErrorInvalidValue
                                                                           : describe(texture, image);
}

hipError_t hipCreateSurfaceObject(hipSurfaceObject_t* surface, const hipResourceDesc* resource) {
    return describe(surface, image_of(resource->res.array.array));
}

hipError_t hipDestroyTextureObject(hipTextureObject_t texture) {
    return forget(texture);
}

hipError_t hipDestroySurfaceObject(hipSurfaceObject_t surface) {
    return forget(surface);
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
    const CodeObject object = read_code_object(image_at(image));
    if (object.target != radeons[current_device].target) {
        return hipErrorNoBinaryForGpu;
    }
    *module = reinterpret_cast<hipModule_t>(new LoadedModule{object});
    ++visible.live_objects;
    return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
    auto* loaded = reinterpret_cast<LoadedModule*>(module);
    for (const auto& [name, memory] : loaded->variables) {
        release(memory);
    }
    delete loaded;
    --visible.live_objects;
    return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
    const AmdKernel* kernel = reinterpret_cast<LoadedModule*>(module)->object.find_kernel(name);
    *function = reinterpret_cast<hipFunction_t>(const_cast<AmdKernel*>(kernel));
    return kernel == nullptr ? hipErrorNotFound : hipSuccess;
}

hipError_t hipModuleGetGlobal(hipDeviceptr_t* address, size_t* size, hipModule_t module, const char* name) {
    auto& [object, variables] = *reinterpret_cast<LoadedModule*>(module);
    if (!object.variables.contains(name)) {
        return hipErrorNotFound;
    }
    *size = object.variables[name];
    if (void* in_kernels = kernel_variable(name)) {
        device_memory[static_cast<std::byte*>(in_kernels)] = *size;
        *address = in_kernels;
        return hipSuccess;
    }
    if (!variables.contains(name)) {
        variables[name] = allocate(*size);
        std::memcpy(variables[name], &object.words[name], std::min(*size, sizeof(std::uint32_t)));
    }
    *address = variables[name];
    return hipSuccess;
}

// On AMD the back end reads these figures from the code object.
hipError_t hipFuncGetAttribute(int* /*value*/, hipFunction_attribute /*attribute*/, hipFunction_t /*function*/) {
    return hipErrorNotSupported;
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* /*blocks*/, hipFunction_t /*function*/,
                                                              int /*threads*/, size_t /*shared_bytes*/) {
    return hipErrorNotSupported;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 hipStream_t /*stream*/, void** parameters, void** extra) {
    const AmdKernel& kernel = *reinterpret_cast<const AmdKernel*>(function);
    if (parameters != nullptr || extra == nullptr || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER ||
        extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE || extra[4] != HIP_LAUNCH_PARAM_END ||
        *static_cast<size_t*>(extra[3]) < kernel.argument_bytes || kernel.lds_bytes + shared_bytes > 65536) {
        return hipErrorInvalidValue;
    }
    ++launches;
    if (const char* behaviour = std::getenv("D4R_MOCK_HIP_LAYER"); behaviour != nullptr && kernel.name == "layer") {
        if (std::string_view(behaviour) == "abort") {
            std::abort();
        }
        hangs = std::string_view(behaviour) == "hang";
        fault = hangs ? hipSuccess : hipErrorIllegalAddress;
        return hipSuccess;
    }
    const ByteView arguments(static_cast<const std::byte*>(extra[1]), kernel.argument_bytes);
    return run_kernel(kernel.name, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, arguments) ? hipSuccess
                                                                                                     : hipErrorNotFound;
}

hipError_t hipEventCreate(hipEvent_t* event) {
    *event = reinterpret_cast<hipEvent_t>(new Event);
    ++visible.live_objects;
    return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
    delete reinterpret_cast<Event*>(event);
    --visible.live_objects;
    return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t /*stream*/) {
    reinterpret_cast<Event*>(event)->launches = launches;
    return fault;
}

hipError_t hipEventQuery(hipEvent_t /*event*/) {
    return hangs ? hipErrorNotReady : fault;
}

hipError_t hipEventSynchronize(hipEvent_t /*event*/) {
    return fault;
}

// Each launch takes one millisecond.
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
    *milliseconds =
        static_cast<float>(reinterpret_cast<Event*>(end)->launches - reinterpret_cast<Event*>(start)->launches);
    return hipSuccess;
}
