// Follows allocations. Those made in other ways, such as IPC and graphics interop, are found when a launch names them.
#include "capture/interposer/hooks.h"

namespace d4r::capture {
namespace {

void add_memory(Session& session, ResourceKind kind, CUdeviceptr address, std::uint64_t size, CUcontext context,
                bool joins_neighbours = false) {
    if (address != 0 && size != 0) {
        session.resources.add_buffer({.record = {.kind = kind, .size = size, .address = DeviceAddress{address}},
                                      .context = context,
                                      .joins_neighbours = joins_neighbours});
    }
}

void allocated(Session& session, const CUdeviceptr* address, std::size_t size) {
    add_memory(session, ResourceKind::device_memory, *address, size, session.current_context());
}

// Pools and mappings belong to the device, and outlive a context.
void allocated_from_pool(Session& session, const CUdeviceptr* address, std::size_t size, auto... /*pool_and_stream*/) {
    add_memory(session, ResourceKind::device_memory, *address, size, nullptr);
}

void mapped(Session& session, CUdeviceptr address, std::size_t size, auto... /*physical_memory*/) {
    add_memory(session, ResourceKind::device_memory, address, size, nullptr, true);
}

void allocated_pitched(Session& session, const CUdeviceptr* address, const std::size_t* pitch, std::size_t /*width*/,
                       std::size_t height, unsigned /*element_bytes*/) {
    allocated(session, address, *pitch * height);
}

void allocated_managed(Session& session, const CUdeviceptr* address, std::size_t size, unsigned /*flags*/) {
    add_memory(session, ResourceKind::managed_memory, *address, size, session.current_context());
}

void mapped_external(Session& session, const CUdeviceptr* address, CUexternalMemory /*memory*/,
                     const CUDA_EXTERNAL_MEMORY_BUFFER_DESC* buffer) {
    allocated(session, address, buffer->size);
}

CUdeviceptr device_address_of(const Session& session, void* host) {
    CUdeviceptr address = 0;
    const CUresult result = D4R_CALL(session.driver, cuMemHostGetDevicePointer_v2, &address, host, 0);
    return result == CUDA_SUCCESS ? address : reinterpret_cast<CUdeviceptr>(host);
}

void pinned(Session& session, void* host, std::size_t size, auto... /*flags*/) {
    add_memory(session, ResourceKind::host_memory, device_address_of(session, host), size, session.current_context());
}

void allocated_pinned(Session& session, void** host, std::size_t size, auto... /*flags*/) {
    pinned(session, *host, size);
}

void freed(Session& session, CUdeviceptr address, auto... /*stream*/) {
    const ResourcePointer buffer = session.resources.buffer_at(DeviceAddress{address});
    // The driver refuses any other address, and the allocation lives on.
    if (buffer && buffer->record.address == DeviceAddress{address}) {
        session.resources.remove_buffers(buffer->record.address, buffer->record.size);
    }
}

void unpinned(Session& session, void* host) {
    if (host != nullptr) {
        freed(session, device_address_of(session, host));
    }
}

void unmapped(Session& session, CUdeviceptr address, std::size_t size) {
    session.resources.remove_buffers(DeviceAddress{address}, size);
}

}  // namespace

std::vector<Hook> memory_hooks() {
    return {
        D4R_AFTER(cuMemAlloc_v2, allocated),
        D4R_AFTER(cuMemAllocPitch_v2, allocated_pitched),
        D4R_AFTER(cuMemAllocManaged, allocated_managed),
        D4R_AFTER(cuMemAllocAsync, allocated_from_pool),
        D4R_AFTER(cuMemAllocAsync_ptsz, allocated_from_pool),
        D4R_AFTER(cuMemAllocFromPoolAsync, allocated_from_pool),
        D4R_AFTER(cuMemAllocFromPoolAsync_ptsz, allocated_from_pool),
        D4R_AFTER(cuMemMap, mapped),
        D4R_AFTER(cuExternalMemoryGetMappedBuffer, mapped_external),
        D4R_AFTER(cuMemAllocHost_v2, allocated_pinned),
        D4R_AFTER(cuMemHostAlloc, allocated_pinned),
        D4R_AFTER(cuMemHostRegister, pinned),
        D4R_AFTER(cuMemHostRegister_v2, pinned),
        D4R_BEFORE(cuMemFree_v2, freed),
        D4R_BEFORE(cuMemFreeAsync, freed),
        D4R_BEFORE(cuMemFreeAsync_ptsz, freed),
        D4R_BEFORE(cuMemFreeHost, unpinned),
        D4R_BEFORE(cuMemHostUnregister, unpinned),
        D4R_BEFORE(cuMemUnmap, unmapped),
    };
}

}  // namespace d4r::capture
