// Entry points for stream-ordered allocation. Pools keep nothing back, so all are alike.
#include "replay/driver/graphs.h"

namespace d4r::software {

extern "C" {

CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t size, CUstream handle) {
    return serve([&](Call& call) {
        const std::shared_ptr<Stream> stream = call.stream(handle);
        required(address) = 0;
        if (size != 0) {
            const MemoryKind kind = stream->capture ? MemoryKind::graph : MemoryKind::device;
            *address = call.device.memory.allocate(kind, size, stream->context.get()).address;
            captures(call, handle, CUDA_MEM_ALLOC_NODE_PARAMS{.bytesize = size, .dptr = *address});
        }
    });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, std::size_t size, CUmemoryPool pool, CUstream stream) {
    const CUresult result = serve([&](Call& call) { call.device.pools.at(pool, CUDA_ERROR_INVALID_VALUE); });
    return result != CUDA_SUCCESS ? result : cuMemAllocAsync(address, size, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    return serve([&](Call& call) {
        if (address == 0) {
            return;
        }
        const Allocation& freed = required(call.device.memory.find(address));
        require(freed.address == address && (freed.kind == MemoryKind::device || freed.kind == MemoryKind::graph));
        if (freed.kind == MemoryKind::graph) {
            captures(call, stream, FreeWork{address});
            return;
        }
        call.submit(stream, {[&device = call.device, address, id = freed.id] {
                        const std::lock_guard lock(device.scheduler.mutex());
                        const Allocation* allocation = device.memory.find(address);
                        if (allocation != nullptr && allocation->id == id) {
                            device.memory.free(address);
                        }
                    }});
    });
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
    return serve([&](Call& call) {
        require(pool != nullptr && required(properties).allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
        require(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
        require_device(properties->location.id);
        *pool = call.device.pools.add(std::make_shared<Pool>());
    });
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
    return serve([&](Call& call) {
        require(pool != call.device.default_pool);
        call.device.pools.remove(pool);
    });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
    return serve([&](Call& call) {
        require_device(device);
        required(pool) = call.device.default_pool;
    });
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
    return cuDeviceGetDefaultMemPool(pool, device);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
    return serve([&](Call& call) {
        const std::shared_ptr<Pool> found = call.device.pools.at(pool, CUDA_ERROR_INVALID_VALUE);
        if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
            found->release_threshold = required(static_cast<const cuuint64_t*>(value));
        }
    });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
    return serve([&](Call& call) {
        require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, CUDA_ERROR_NOT_SUPPORTED);
        required(static_cast<cuuint64_t*>(value)) =
            call.device.pools.at(pool, CUDA_ERROR_INVALID_VALUE)->release_threshold;
    });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, std::size_t /*kept_bytes*/) {
    return serve([&](Call& call) { call.device.pools.at(pool, CUDA_ERROR_INVALID_VALUE); });
}

}  // extern "C"

}  // namespace d4r::software
