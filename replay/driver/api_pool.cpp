// Entry points for stream-ordered allocation. Pools keep nothing back, so all are alike.
#include "replay/driver/graphs.h"

namespace d4r::software {
namespace {

// Null for an attribute that is no such switch.
int* reuse_switch(Pool& pool, CUmemPool_attribute attribute) {
    const auto index = static_cast<std::size_t>(attribute - CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES);
    return index < pool.reuse_switches.size() ? &pool.reuse_switches[index] : nullptr;
}

}  // namespace

extern "C" {

CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t size, CUstream handle) {
    return serve([&](Call& call) {
        const std::shared_ptr<Stream> stream = call.stream(handle);
        required(address) = 0;
        if (size != 0) {
            // A pool is the device's, so its memory outlives the context.
            const MemoryKind kind = stream->capture ? MemoryKind::graph : MemoryKind::device;
            const Context* owner = stream->capture ? stream->context.get() : nullptr;
            *address = call.device.memory.allocate(kind, size, owner).address;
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
        require(!call.stream(stream)->capture);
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
        require(pool != call.device.default_pool && call.device.pools.find(pool) != nullptr);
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
        } else if (int* allows = reuse_switch(*found, attribute)) {
            *allows = required(static_cast<const int*>(value));
        } else {
            // A high-water mark can only be reset.
            require(attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH || attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH);
            require(required(static_cast<const cuuint64_t*>(value)) == 0);
        }
    });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
    return serve([&](Call& call) {
        const std::shared_ptr<Pool> found = call.device.pools.at(pool, CUDA_ERROR_INVALID_VALUE);
        if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
            required(static_cast<cuuint64_t*>(value)) = found->release_threshold;
        } else if (const int* allows = reuse_switch(*found, attribute)) {
            required(static_cast<int*>(value)) = *allows;
        } else {
            reject(CUDA_ERROR_NOT_SUPPORTED, "a pool does not count its memory; that needs a real driver");
        }
    });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, std::size_t /*kept_bytes*/) {
    return serve([&](Call& call) { call.device.pools.at(pool, CUDA_ERROR_INVALID_VALUE); });
}

}  // extern "C"

}  // namespace d4r::software
