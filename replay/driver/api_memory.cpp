// Entry points that allocate, map, free and describe memory.
#include <algorithm>

#include "replay/driver/call.h"

namespace d4r::software {
namespace {

std::uint64_t address_of_pointer(const void* pointer) {
    return reinterpret_cast<std::uint64_t>(pointer);
}

void require_start_of(const Call& call, std::uint64_t address, std::initializer_list<MemoryKind> kinds,
                      CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
    const Allocation* allocation = call.device.memory.find(address);
    require(allocation != nullptr && allocation->address == address &&
                std::find(kinds.begin(), kinds.end(), allocation->kind) != kinds.end(),
            otherwise);
}

CUresult free_when_idle(std::uint64_t address, std::initializer_list<MemoryKind> kinds,
                        CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
    return serve([&](Call& call) {
        call.context();
        if (address != 0) {
            require_start_of(call, address, kinds, otherwise);
            call.synchronize();
            if (required(call.device.memory.find(address)).kind != MemoryKind::graph) {
                call.device.memory.free(address);
            }
        }
    });
}

const Allocation& page_locked_at(const Call& call, const void* pointer) {
    const Allocation* allocation = call.device.memory.find(address_of_pointer(pointer));
    require(allocation != nullptr && allocation->is_page_locked());
    return *allocation;
}

template <typename Value>
void store_attribute(void* destination, Value value) {
    require(destination != nullptr);
    std::memcpy(destination, &value, sizeof value);
}

// An empty allocation stands for memory that the driver does not know, whose attributes are all zero.
void answer_pointer_attribute(void* value, CUpointer_attribute attribute, CUdeviceptr address,
                              const Allocation& allocation) {
    const bool known = allocation.size != 0;
    const unsigned type = allocation.is_page_locked() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    switch (attribute) {
        case CU_POINTER_ATTRIBUTE_CONTEXT: return store_attribute(value, address_of_pointer(allocation.owner));
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return store_attribute(value, known ? type : 0U);
        case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return store_attribute(value, known ? address : 0);
        case CU_POINTER_ATTRIBUTE_HOST_POINTER:
            return store_attribute(value, allocation.is_host_accessible() ? address : 0);
        case CU_POINTER_ATTRIBUTE_BUFFER_ID: return store_attribute(value, allocation.id);
        case CU_POINTER_ATTRIBUTE_IS_MANAGED:
            return store_attribute(value, allocation.kind == MemoryKind::managed ? 1U : 0U);
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return store_attribute(value, known ? 0 : CU_DEVICE_INVALID);
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return store_attribute(value, allocation.address);
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return store_attribute(value, allocation.size);
        case CU_POINTER_ATTRIBUTE_MAPPED: return store_attribute(value, known ? 1U : 0U);
        case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: return store_attribute(value, known ? allocation.access : 0U);
        // Copies are always ordered here, and no memory can be shared with another process or device.
        case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return store_attribute(value, known ? 1U : 0U);
        case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
        case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: return store_attribute(value, 0U);
        case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: return store_attribute(value, allocation.address);
        case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return store_attribute(value, allocation.size);
        default: throw Status{CUDA_ERROR_INVALID_VALUE};
    }
}

void require_device_memory(const CUmemAllocationProp* properties) {
    require(required(properties).type == CU_MEM_ALLOCATION_TYPE_PINNED);
    require(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
    require_device(properties->location.id);
}

}  // namespace

extern "C" {

CUresult cuMemGetInfo_v2(std::size_t* free_bytes, std::size_t* total_bytes) {
    return serve([&](Call& call) {
        call.context();
        store_if_wanted(free_bytes, call.device.memory.free_bytes());
        store_if_wanted(total_bytes, call.device.memory.total_bytes());
    });
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, std::size_t size) {
    return serve([&](Call& call) {
        require(address != nullptr);
        call.require_no_capture();
        *address = call.device.memory.allocate(MemoryKind::device, size, call.context().get()).address;
    });
}

CUresult cuMemAllocPitch_v2(CUdeviceptr* address, std::size_t* pitch, std::size_t row_bytes, std::size_t rows,
                            unsigned element_bytes) {
    if (pitch == nullptr || (element_bytes != 4 && element_bytes != 8 && element_bytes != 16)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *pitch = round_up(row_bytes, allocation_alignment);
    std::size_t size = 0;
    return __builtin_mul_overflow(*pitch, rows, &size) ? CUDA_ERROR_OUT_OF_MEMORY : cuMemAlloc_v2(address, size);
}

CUresult cuMemAllocManaged(CUdeviceptr* address, std::size_t size, unsigned flags) {
    return serve([&](Call& call) {
        require(address != nullptr && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
        *address = call.device.memory.allocate(MemoryKind::managed, size, call.context().get()).address;
    });
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    return free_when_idle(address, {MemoryKind::device, MemoryKind::graph, MemoryKind::managed});
}

CUresult cuMemHostAlloc(void** pointer, std::size_t size, unsigned flags) {
    return serve([&](Call& call) {
        require(pointer != nullptr);
        call.require_no_capture();
        const Context* owner = call.context().get();
        *pointer = size == 0 ? nullptr : call.device.memory.allocate(MemoryKind::host, size, owner, flags).bytes.get();
    });
}

CUresult cuMemAllocHost_v2(void** pointer, std::size_t size) {
    return cuMemHostAlloc(pointer, size, 0);
}

CUresult cuMemFreeHost(void* pointer) {
    return free_when_idle(address_of_pointer(pointer), {MemoryKind::host});
}

CUresult cuMemHostRegister_v2(void* pointer, std::size_t size, unsigned flags) {
    return serve([&](Call& call) { call.device.memory.register_host(pointer, size, call.context().get(), flags); });
}

CUresult cuMemHostRegister(void* pointer, std::size_t size, unsigned flags) {
    return cuMemHostRegister_v2(pointer, size, flags);
}

CUresult cuMemHostUnregister(void* pointer) {
    return free_when_idle(address_of_pointer(pointer), {MemoryKind::registered}, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* pointer, unsigned flags) {
    return serve([&](Call& call) {
        require(flags == 0);
        page_locked_at(call, pointer);
        required(address) = address_of_pointer(pointer);
    });
}

CUresult cuMemHostGetFlags(unsigned* flags, void* pointer) {
    return serve([&](Call& call) { required(flags) = page_locked_at(call, pointer).flags; });
}

// Managed memory lives in one place here, so there is nothing to move or to advise on.
CUresult cuMemPrefetchAsync(CUdeviceptr address, std::size_t size, CUdevice /*destination*/, CUstream stream) {
    return serve([&](Call& call) {
        call.stream(stream);
        call.device.memory.bytes_at(address, size);
    });
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr address, std::size_t size, CUmemLocation destination, unsigned /*flags*/,
                               CUstream stream) {
    return cuMemPrefetchAsync(address, size, destination.id, stream);
}

CUresult cuMemAdvise(CUdeviceptr address, std::size_t size, CUmem_advise /*advice*/, CUdevice /*device*/) {
    return serve([&](Call& call) { call.device.memory.bytes_at(address, size); });
}

CUresult cuMemAdvise_v2(CUdeviceptr address, std::size_t size, CUmem_advise advice, CUmemLocation location) {
    return cuMemAdvise(address, size, advice, location.id);
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr* start, std::size_t* size, CUdeviceptr address) {
    return serve([&](Call& call) {
        call.context();
        const Allocation* allocation = call.device.memory.find(address);
        require(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
        store_if_wanted(start, allocation->address);
        store_if_wanted(size, allocation->size);
    });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
    return serve([&](Call& call) {
        const Allocation& allocation = required(call.device.memory.find(address));
        require(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || allocation.is_host_accessible());
        answer_pointer_attribute(value, attribute, address, allocation);
    });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values, CUdeviceptr address) {
    return serve([&](Call& call) {
        require(attributes != nullptr && values != nullptr);
        const Allocation* found = call.device.memory.find(address);
        for (unsigned index = 0; index < count; ++index) {
            answer_pointer_attribute(values[index], attributes[index], address, found ? *found : Allocation{});
        }
    });
}

CUresult cuMemGetAllocationGranularity(std::size_t* granularity, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags /*which*/) {
    return serve([&](Call&) {
        require_device_memory(properties);
        required(granularity) = page_bytes;
    });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, std::size_t size, std::size_t alignment, CUdeviceptr wanted,
                             unsigned long long flags) {
    return serve([&](Call& call) {
        require(address != nullptr && flags == 0);
        *address = call.device.memory.reserve(size, alignment, wanted);
    });
}

CUresult cuMemAddressFree(CUdeviceptr address, std::size_t size) {
    return serve([&](Call& call) { call.device.memory.free_reservation(address, size); });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t size, const CUmemAllocationProp* properties,
                     unsigned long long flags) {
    return serve([&](Call& call) {
        require_device_memory(properties);
        require(handle != nullptr && flags == 0 && size != 0 && size % page_bytes == 0);
        require(size <= call.device.memory.free_bytes(), CUDA_ERROR_OUT_OF_MEMORY);
        *handle = call.device.physical_memory.add(std::make_shared<PhysicalMemory>(size));
    });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    return serve([&](Call& call) { call.device.physical_memory.remove(handle); });
}

CUresult cuMemMap(CUdeviceptr address, std::size_t size, std::size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    return serve([&](Call& call) {
        require(offset == 0 && flags == 0);
        call.device.memory.map(address, size, *call.device.physical_memory.at(handle, CUDA_ERROR_INVALID_VALUE));
    });
}

CUresult cuMemUnmap(CUdeviceptr address, std::size_t size) {
    return serve([&](Call& call) { call.device.memory.unmap(address, size); });
}

CUresult cuMemSetAccess(CUdeviceptr address, std::size_t size, const CUmemAccessDesc* grants, std::size_t count) {
    return serve([&](Call& call) {
        require(count == 1 && required(grants).location.type == CU_MEM_LOCATION_TYPE_DEVICE);
        require_device(grants->location.id);
        call.device.memory.set_access(address, size, grants->flags);
    });
}

CUresult cuMemGetAccess(unsigned long long* flags, const CUmemLocation* location, CUdeviceptr address) {
    return serve([&](Call& call) {
        require_device(required(location).id);
        required(flags) = required(call.device.memory.find(address)).access;
    });
}

}  // extern "C"

}  // namespace d4r::software
