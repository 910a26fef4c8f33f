// Follows allocations. Those made in other ways, such as IPC and graphics interop, are found when a launch names them.
#include "capture/interposer/graph_memory_hooks.h"
#include "capture/interposer/hooks.h"

namespace d4r::capture {
namespace {

void add_memory(Session& session, ResourceKind kind, CUdeviceptr address, std::uint64_t size, CUcontext context) {
    if (address != 0 && size != 0) {
        session.resources.add_buffer(
            {.record = {.kind = kind, .size = size, .address = DeviceAddress{address}}, .context = context});
    }
}

void allocated(Session& session, const CUdeviceptr* address, std::size_t size) {
    add_memory(session, ResourceKind::device_memory, *address, size, session.current_context());
}

// Pools and mappings belong to the device, and outlive a context.
CUresult allocate_in_stream(const DriverCall& call, CUdeviceptr* address, std::size_t size, CUstream stream) {
    if (const std::optional<CUresult> result = allocate_for_graph(call, address, size, stream)) {
        return *result;
    }
    return observe_after(
        call, [&](Session& session) { add_memory(session, ResourceKind::device_memory, *address, size, nullptr); });
}

CUresult allocate_in_stream(const DriverCall& call, CUdeviceptr* address, std::size_t size, CUmemoryPool /*pool*/,
                            CUstream stream) {
    return allocate_in_stream(call, address, size, stream);
}

void mapped(Session& session, CUdeviceptr address, std::size_t size, auto... /*physical_memory*/) {
    session.resources.add_mapping(DeviceAddress{address}, size);
}

// A mapping is a buffer only while the device may read it: a snapshot of any other would fault.
void set_access(Session& session, CUdeviceptr address, std::size_t size, const CUmemAccessDesc* grants,
                std::size_t count) {
    CUdevice device = 0;
    const bool has_device = D4R_CALL(session.driver, cuCtxGetDevice, &device) == CUDA_SUCCESS;
    for (const CUmemAccessDesc& grant : std::span(grants, count)) {
        const bool allows = grant.flags != CU_MEM_ACCESS_FLAGS_PROT_NONE;
        if (grant.location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
            (allows || !has_device || grant.location.id == device)) {
            session.resources.set_mappings_readable(DeviceAddress{address}, size, allows);
        }
    }
}

CUresult change_access(const DriverCall& call, CUdeviceptr address, std::size_t size, const CUmemAccessDesc* grants,
                       std::size_t count) {
    const auto observer = [&](Session& session) { set_access(session, address, size, grants, count); };
    const bool revokes = grants != nullptr && std::any_of(grants, grants + count, [](const CUmemAccessDesc& grant) {
                             return grant.flags == CU_MEM_ACCESS_FLAGS_PROT_NONE;
                         });
    return revokes ? observe_before(call, observer) : observe_after(call, observer);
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

void freed(Session& session, CUdeviceptr address) {
    const ResourcePointer buffer = session.resources.buffer_at(DeviceAddress{address});
    // The driver refuses any other address, and the allocation lives on.
    if (buffer && buffer->record.address == DeviceAddress{address}) {
        session.resources.remove_buffers(buffer->record.address, buffer->record.size);
    }
}

CUresult free_memory(const DriverCall& call, CUdeviceptr address, std::optional<CUstream> stream = std::nullopt) {
    if (const std::optional<CUresult> result = free_for_graph(call, address, stream)) {
        return *result;
    }
    return observe_before(call, [&](Session& session) { freed(session, address); });
}

void unpinned(Session& session, void* host) {
    if (host != nullptr) {
        freed(session, device_address_of(session, host));
    }
}

void unmapped(Session& session, CUdeviceptr address, std::size_t size) {
    session.resources.remove_mappings(DeviceAddress{address}, size);
}

}  // namespace

std::vector<Hook> memory_hooks() {
    return {
        D4R_AFTER(cuMemAlloc_v2, allocated),
        D4R_AFTER(cuMemAllocPitch_v2, allocated_pitched),
        D4R_AFTER(cuMemAllocManaged, allocated_managed),
        D4R_HOOK(cuMemAllocAsync, allocate_in_stream(call, arguments...)),
        D4R_HOOK(cuMemAllocAsync_ptsz, allocate_in_stream(call, arguments...)),
        D4R_HOOK(cuMemAllocFromPoolAsync, allocate_in_stream(call, arguments...)),
        D4R_HOOK(cuMemAllocFromPoolAsync_ptsz, allocate_in_stream(call, arguments...)),
        D4R_AFTER(cuMemMap, mapped),
        D4R_HOOK(cuMemSetAccess, change_access(call, arguments...)),
        D4R_AFTER(cuExternalMemoryGetMappedBuffer, mapped_external),
        D4R_AFTER(cuMemAllocHost_v2, allocated_pinned),
        D4R_AFTER(cuMemHostAlloc, allocated_pinned),
        D4R_AFTER(cuMemHostRegister, pinned),
        D4R_AFTER(cuMemHostRegister_v2, pinned),
        D4R_HOOK(cuMemFree_v2, free_memory(call, arguments...)),
        D4R_HOOK(cuMemFreeAsync, free_memory(call, arguments...)),
        D4R_HOOK(cuMemFreeAsync_ptsz, free_memory(call, arguments...)),
        D4R_BEFORE(cuMemFreeHost, unpinned),
        D4R_BEFORE(cuMemHostUnregister, unpinned),
        D4R_BEFORE(cuMemUnmap, unmapped),
    };
}

}  // namespace d4r::capture
