// Entry points that describe the driver and its one device.
#include <cstdio>
#include <limits>

#include "replay/driver/call.h"

namespace d4r::software {
namespace {

constexpr int driver_version = 13000;

struct ResultName {
    CUresult result;
    const char* name;
    const char* meaning;
};

// Every result that this driver returns.
constexpr ResultName result_names[] = {
#define D4R_RESULT(result, meaning) \
    { result, #result, meaning }
    D4R_RESULT(CUDA_SUCCESS, "no error"),
    D4R_RESULT(CUDA_ERROR_INVALID_VALUE, "an argument is not valid"),
    D4R_RESULT(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    D4R_RESULT(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded in this process"),
    D4R_RESULT(CUDA_ERROR_INVALID_DEVICE, "there is no such device"),
    D4R_RESULT(CUDA_ERROR_INVALID_IMAGE, "the module image is damaged"),
    D4R_RESULT(CUDA_ERROR_INVALID_CONTEXT, "there is no such context, or none is current"),
    D4R_RESULT(CUDA_ERROR_NO_BINARY_FOR_GPU, "the module has no PTX"),
    D4R_RESULT(CUDA_ERROR_UNSUPPORTED_LIMIT, "the device has no such limit"),
    D4R_RESULT(CUDA_ERROR_INVALID_PTX, "the PTX does not compile"),
    D4R_RESULT(CUDA_ERROR_FILE_NOT_FOUND, "the file cannot be read"),
    D4R_RESULT(CUDA_ERROR_OPERATING_SYSTEM, "a system call failed"),
    D4R_RESULT(CUDA_ERROR_INVALID_HANDLE, "a handle is not valid"),
    D4R_RESULT(CUDA_ERROR_ILLEGAL_STATE, "the object is in no state for this call"),
    D4R_RESULT(CUDA_ERROR_NOT_FOUND, "there is no such name or address"),
    D4R_RESULT(CUDA_ERROR_NOT_READY, "the work has not finished"),
    D4R_RESULT(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel used an address that is not mapped"),
    D4R_RESULT(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the launch asks for more than the kernel can take"),
    D4R_RESULT(CUDA_ERROR_LAUNCH_TIMEOUT, "a kernel could not finish"),
    D4R_RESULT(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context has been destroyed"),
    D4R_RESULT(CUDA_ERROR_ASSERT, "an assertion in a kernel failed"),
    D4R_RESULT(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the host memory is already registered"),
    D4R_RESULT(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the host memory is not registered"),
    D4R_RESULT(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a kernel ran an illegal instruction"),
    D4R_RESULT(CUDA_ERROR_MISALIGNED_ADDRESS, "a kernel used a misaligned address"),
    D4R_RESULT(CUDA_ERROR_LAUNCH_FAILED, "a kernel failed"),
    D4R_RESULT(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "the cooperative grid does not fit on the device"),
    D4R_RESULT(CUDA_ERROR_NOT_PERMITTED, "host functions must not call the driver"),
    D4R_RESULT(CUDA_ERROR_NOT_SUPPORTED, "the software driver does not support this"),
    D4R_RESULT(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "this is not allowed while a stream is captured"),
    D4R_RESULT(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error has spoilt the stream's capture"),
    D4R_RESULT(CUDA_ERROR_STREAM_CAPTURE_MERGE, "two captures cannot be merged"),
    D4R_RESULT(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture did not begin in this stream"),
    D4R_RESULT(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "captured work cannot depend on work outside its capture"),
    D4R_RESULT(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "the capture forked into a stream that it did not wait for"),
    D4R_RESULT(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream would wait for a stream that is captured"),
    D4R_RESULT(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture"),
    D4R_RESULT(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph differs too much from the instantiated one"),
    D4R_RESULT(CUDA_ERROR_UNKNOWN, "unknown error"),
#undef D4R_RESULT
};

CUresult describe_result(CUresult result, const char* ResultName::*field, const char** answer) {
    store_if_wanted(answer, nullptr);
    for (const ResultName& entry : result_names) {
        if (entry.result == result && answer != nullptr) {
            *answer = entry.*field;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_VALUE;
}

// Attributes that are not listed name features that the device lacks.
int device_attribute(const Device& device, CUdevice_attribute attribute) {
    switch (attribute) {
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return device.compute_capability / 10;
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return device.compute_capability % 10;
        case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return multiprocessor_count;
        case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
        case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: return largest_block.x;
        case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return largest_block.y;
        case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return largest_block.z;
        case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return largest_grid.x;
        case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: return largest_grid.y;
        case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return largest_grid.z;
        case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return threads_per_multiprocessor;
        case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return blocks_per_multiprocessor;
        case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return default_shared_limit;
        case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return highest_shared_limit;
        case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return shared_bytes_per_multiprocessor;
        case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK: return reserved_shared_bytes;
        case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY:
        case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
        case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 65536;
        case CU_DEVICE_ATTRIBUTE_MAX_PITCH: return std::numeric_limits<int>::max();
        case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
        case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 1'000'000;
        case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 128;
        case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 50 << 20;
        case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT:
        case CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT: return allocation_alignment;
        case CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT: return texture_pitch_alignment;
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH: return 1 << 28;
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH: return (1 << 21) - texture_pitch_alignment;
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH: return 131072;
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT: return 65536;
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_HEIGHT:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT: return 32768;
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH: return 16384;
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE: return 8192;
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_LAYERS:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_LAYERS:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS: return 2048;
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS: return 2046;
        case CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT:
        case CU_DEVICE_ATTRIBUTE_GPU_OVERLAP:
        case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
        case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
        case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
        case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
        case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
        case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
        case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
        case CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED:
        case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
        case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
        case CU_DEVICE_ATTRIBUTE_CAN_TEX2D_GATHER:
        case CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS:
        case CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR:
        case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: return 1;
        default: return 0;
    }
}

CUresult answer_text(char* destination, int capacity, CUdevice device, const char* fixed_text) {
    return serve([&](Call& call) {
        require_device(device);
        require(destination != nullptr && capacity > 0);
        std::snprintf(destination, capacity, "%s", fixed_text != nullptr ? fixed_text : call.device.name.c_str());
    });
}

}  // namespace

extern "C" {

CUresult cuDriverGetVersion(int* version) {
    store_if_wanted(version, driver_version);
    return version == nullptr ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult result, const char** name) {
    return describe_result(result, &ResultName::name, name);
}

CUresult cuGetErrorString(CUresult result, const char** meaning) {
    return describe_result(result, &ResultName::meaning, meaning);
}

CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) {
    if (name == nullptr || function == nullptr) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    const bool per_thread = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
    const std::optional<EntryPoint> variant = choose_variant(name, version, per_thread);
    *function = variant ? address_of(*variant) : nullptr;
    if (variant) {
        store_if_wanted(status, CU_GET_PROC_ADDRESS_SUCCESS);
    } else {
        const bool exists_later = choose_variant(name, std::numeric_limits<int>::max(), per_thread).has_value();
        store_if_wanted(
            status, exists_later ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    }
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags) {
    const CUresult result = cuGetProcAddress_v2(name, function, version, flags, nullptr);
    return result == CUDA_SUCCESS && *function == nullptr ? CUDA_ERROR_NOT_FOUND : result;
}

CUresult cuDeviceGetCount(int* count) {
    return serve([&](Call&) { required(count) = 1; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    return serve([&](Call&) {
        require_device(ordinal);
        required(device) = 0;
    });
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
    return answer_text(name, capacity, device, nullptr);
}

CUresult cuDeviceGetPCIBusId(char* bus_id, int capacity, CUdevice device) {
    return answer_text(bus_id, capacity, device, "0000:00:00.0");
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
    return serve([&](Call&) {
        require_device(device);
        required(uuid) = {"d4r software 00"};
    });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
    return cuDeviceGetUuid_v2(uuid, device);
}

CUresult cuDeviceGetLuid(char* luid, unsigned* node_mask, CUdevice device) {
    return serve([&](Call&) {
        require_device(device);
        std::memcpy(&required(luid), "d4r cpu", 8);
        required(node_mask) = 1;
    });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
    return serve([&](Call& call) {
        require_device(device);
        require(static_cast<int>(attribute) > 0);
        required(value) = device_attribute(call.device, attribute);
    });
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
    return serve([&](Call& call) {
        require_device(device);
        required(major) = call.device.compute_capability / 10;
        required(minor) = call.device.compute_capability % 10;
    });
}

CUresult cuDeviceTotalMem_v2(std::size_t* bytes, CUdevice device) {
    return serve([&](Call& call) {
        require_device(device);
        required(bytes) = call.device.memory.total_bytes();
    });
}

CUresult cuDeviceCanAccessPeer(int* can_access, CUdevice device, CUdevice peer) {
    return serve([&](Call&) {
        require_device(device);
        require_device(peer);
        required(can_access) = 0;
    });
}

// With no profiler attached, NVIDIA's do nothing either.
CUresult cuProfilerStart() {
    return serve([](Call& call) { call.context(); });
}

CUresult cuProfilerStop() {
    return cuProfilerStart();
}

}  // extern "C"

}  // namespace d4r::software
