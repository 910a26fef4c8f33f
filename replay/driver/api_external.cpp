// Entry points that import memory and timeline semaphores. Both are files that can be mapped: an image lies in one
// without padding, and a semaphore is the 64-bit counter at the start of one.
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "replay/driver/graphs.h"

namespace d4r::software {
namespace {

// An import that succeeds owns the file.
std::shared_ptr<ImportedFile> import_file(int file, std::uint64_t size) {
    struct stat status {};
    require(size != 0 && fstat(file, &status) == 0 && static_cast<std::uint64_t>(status.st_size) >= size);
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(start != MAP_FAILED);
    close(file);
    const SharedBytes bytes(static_cast<std::byte*>(start), [size](std::byte* pages) { munmap(pages, size); });
    return std::make_shared<ImportedFile>(ImportedFile{bytes, size});
}

}  // namespace

SharedBytes ImportedFile::part(std::uint64_t offset, std::uint64_t part_size) const {
    require(part_size != 0 && fits_within(offset, part_size, size));
    return offset_into(bytes, offset);
}

void queue(Call& call, CUstream stream, const SignalWork& work) {
    for (std::size_t index = 0; index < work.semaphores.size(); ++index) {
        queue_write<std::uint64_t>(call, stream, call.device.semaphores.at(work.semaphores[index])->bytes,
                                   work.parameters[index].params.fence.value);
    }
}

void queue(Call& call, CUstream stream, const WaitWork& work) {
    for (std::size_t index = 0; index < work.semaphores.size(); ++index) {
        queue_wait<std::uint64_t>(call, stream, call.device.semaphores.at(work.semaphores[index])->bytes,
                                  work.parameters[index].params.fence.value, wait_until_at_least);
    }
}

extern "C" {

CUresult cuImportExternalMemory(CUexternalMemory* memory, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC* description) {
    return serve([&](Call& call) {
        require(required(description).type == CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, CUDA_ERROR_NOT_SUPPORTED);
        require(memory != nullptr);
        *memory = call.device.imported_memory.add(import_file(description->handle.fd, description->size));
    });
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr* address, CUexternalMemory memory,
                                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC* description) {
    return serve([&](Call& call) {
        require(address != nullptr && required(description).flags == 0);
        SharedBytes bytes = call.device.imported_memory.at(memory)->part(description->offset, description->size);
        *address = call.device.memory.adopt(std::move(bytes), description->size, call.context().get());
    });
}

CUresult cuDestroyExternalMemory(CUexternalMemory memory) {
    return serve([&](Call& call) { call.device.imported_memory.remove(memory); });
}

CUresult cuImportExternalSemaphore(CUexternalSemaphore* semaphore,
                                   const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC* description) {
    return serve([&](Call& call) {
        require(required(description).type == CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD,
                CUDA_ERROR_NOT_SUPPORTED);
        require(semaphore != nullptr);
        *semaphore = call.device.semaphores.add(import_file(description->handle.fd, sizeof(std::uint64_t)));
    });
}

CUresult cuSignalExternalSemaphoresAsync(const CUexternalSemaphore* semaphores,
                                         const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS* parameters, unsigned count,
                                         CUstream stream) {
    const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS list{const_cast<CUexternalSemaphore*>(semaphores), parameters, count};
    return serve([&](Call& call) { capture_or_queue(call, stream, std::get<SignalWork>(work_from(call, list))); });
}

CUresult cuWaitExternalSemaphoresAsync(const CUexternalSemaphore* semaphores,
                                       const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS* parameters, unsigned count,
                                       CUstream stream) {
    const CUDA_EXT_SEM_WAIT_NODE_PARAMS list{const_cast<CUexternalSemaphore*>(semaphores), parameters, count};
    return serve([&](Call& call) { capture_or_queue(call, stream, std::get<WaitWork>(work_from(call, list))); });
}

CUresult cuDestroyExternalSemaphore(CUexternalSemaphore semaphore) {
    return serve([&](Call& call) { call.device.semaphores.remove(semaphore); });
}

}  // extern "C"

}  // namespace d4r::software
