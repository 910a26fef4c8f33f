// Entry points that describe and configure a kernel, and say how many of its blocks fit on a multiprocessor.
#include <algorithm>

#include "replay/driver/call.h"

namespace d4r::software {
namespace {

Function& function_of_kernel(const Call& call, CUkernel kernel) {
    return *call.device.functions.at(call.device.kernels.at(kernel)->target);
}

int function_attribute(const Call& call, const Function& function, CUfunction_attribute attribute) {
    require(attribute >= 0 && attribute <= CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE);
    if (const auto set = function.attributes.find(attribute); set != function.attributes.end()) {
        return set->second;
    }
    switch (attribute) {
        case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return function.info.max_threads;
        case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return function.info.static_shared_bytes;
        case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return function.dynamic_shared_limit();
        case CU_FUNC_ATTRIBUTE_NUM_REGS: return 32;  // The most that never limits occupancy.
        case CU_FUNC_ATTRIBUTE_PTX_VERSION:
        case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return call.device.compute_capability;
        case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return CU_SHAREDMEM_CARVEOUT_DEFAULT;
        default: return 0;
    }
}

void set_function_attribute(Function& function, CUfunction_attribute attribute, int value) {
    require(attribute >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
            attribute <= CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE);
    require(attribute != CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET);  // It is read-only.
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
        require(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT && value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
    } else if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
        require(value >= 0 && fits_within(function.info.static_shared_bytes, value, highest_shared_limit));
    }
    function.attributes[attribute] = value;
}

void answer_parameter(const Function& function, std::size_t index, std::size_t* offset, std::size_t* size) {
    require(index < function.info.parameters.size());
    required(offset) = function.info.parameters[index].offset;
    store_if_wanted(size, function.info.parameters[index].size);
}

}  // namespace

extern "C" {

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
    return serve([&](Call& call) {
        required(value) = function_attribute(call, *call.device.functions.at(function), attribute);
    });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    return serve([&](Call& call) { set_function_attribute(*call.device.functions.at(function), attribute, value); });
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device) {
    return serve([&](Call& call) {
        require_device(device);
        required(value) = function_attribute(call, function_of_kernel(call, kernel), attribute);
    });
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device) {
    return serve([&](Call& call) {
        require_device(device);
        set_function_attribute(function_of_kernel(call, kernel), attribute, value);
    });
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache /*preference*/) {
    return serve([&](Call& call) { call.device.functions.at(function); });
}

CUresult cuFuncGetName(const char** name, CUfunction function) {
    return serve([&](Call& call) { required(name) = call.device.functions.at(function)->info.name.c_str(); });
}

CUresult cuKernelGetName(const char** name, CUkernel kernel) {
    return serve([&](Call& call) { required(name) = function_of_kernel(call, kernel).info.name.c_str(); });
}

CUresult cuFuncGetParamInfo(CUfunction function, std::size_t index, std::size_t* offset, std::size_t* size) {
    return serve([&](Call& call) { answer_parameter(*call.device.functions.at(function), index, offset, size); });
}

CUresult cuKernelGetParamInfo(CUkernel kernel, std::size_t index, std::size_t* offset, std::size_t* size) {
    return serve([&](Call& call) { answer_parameter(function_of_kernel(call, kernel), index, offset, size); });
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
    return serve([&](Call& call) {
        required(module) = reinterpret_cast<CUmodule>(call.device.functions.at(function)->module.get());
    });
}

CUresult cuKernelGetLibrary(CUlibrary* library, CUkernel kernel) {
    return serve([&](Call& call) { required(library) = function_of_kernel(call, kernel).module->library; });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
    return serve([&](Call& call) {
        call.context();
        required(function) = call.device.kernels.at(kernel)->target;
    });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     std::size_t dynamic_shared_bytes) {
    return serve([&](Call& call) {
        require(threads > 0);
        required(blocks) = call.device.function_or_kernel(function)->resident_blocks(threads, dynamic_shared_bytes);
    });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction function, int threads,
                                                              std::size_t dynamic_shared_bytes, unsigned /*flags*/) {
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, dynamic_shared_bytes);
}

CUresult cuOccupancyMaxPotentialBlockSize(int* grid_size, int* block_size, CUfunction function,
                                          CUoccupancyB2DSize shared_bytes_for, std::size_t dynamic_shared_bytes,
                                          int block_size_limit) {
    if (grid_size == nullptr || block_size == nullptr || block_size_limit < 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    int limit = 0;
    CUresult result = serve([&](Call& call) { limit = call.device.function_or_kernel(function)->info.max_threads; });
    limit = block_size_limit == 0 ? limit : std::min(limit, block_size_limit);
    *grid_size = 0;
    *block_size = 0;
    // Outside the lock, since the program's callback may use the driver.
    for (int threads = limit; threads > 0 && result == CUDA_SUCCESS; threads = (threads - 1) / 32 * 32) {
        int blocks = 0;
        result = cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks, function, threads, shared_bytes_for != nullptr ? shared_bytes_for(threads) : dynamic_shared_bytes);
        if (blocks * multiprocessor_count * threads > *grid_size * *block_size) {
            *grid_size = blocks * multiprocessor_count;
            *block_size = threads;
        }
    }
    return result;
}

CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int* grid_size, int* block_size, CUfunction function,
                                                   CUoccupancyB2DSize shared_bytes_for,
                                                   std::size_t dynamic_shared_bytes, int block_size_limit,
                                                   unsigned /*flags*/) {
    return cuOccupancyMaxPotentialBlockSize(grid_size, block_size, function, shared_bytes_for, dynamic_shared_bytes,
                                            block_size_limit);
}

}  // extern "C"

}  // namespace d4r::software
