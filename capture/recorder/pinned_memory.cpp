// Pins huge pages of its own where it can, since the driver's allocator pins small pages one at a time.
#include "capture/recorder/pinned_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>

#include "capture/quiet_thread.h"

namespace d4r::capture {
namespace {

constexpr std::uint64_t huge_page_bytes = 2 << 20;

// The system clears each page at its first use, which is most of what pinning costs, and the program is waiting.
void touch_pages(std::byte* memory, std::uint64_t size) {
    constexpr std::uint64_t most_threads = 16;
    const std::uint64_t pages = size / huge_page_bytes;
    const std::uint64_t threads = std::min({pages, most_threads, std::uint64_t{std::thread::hardware_concurrency()}});
    std::atomic<std::uint64_t> next = 0;
    const auto touch = [&] {
        for (std::uint64_t page = next++; page < pages; page = next++) {
            memory[page * huge_page_bytes] = {};
        }
    };
    std::vector<std::thread> helpers;
    helpers.reserve(threads);
    try {
        while (helpers.size() + 1 < threads) {
            helpers.push_back(start_quiet_thread(touch));
        }
    } catch (const std::exception&) {
        // Fewer threads do the same job.
    }
    touch();
    for (std::thread& helper : helpers) {
        helper.join();
    }
}

}  // namespace

std::uint64_t PinnedMemory::allocate(std::uint64_t size) {
    void* memory = register_huge_pages(size);
    if (memory == nullptr) {
        D4R_CHECK(driver_, cuMemHostAlloc, &memory, size, 0);
    }
    return reinterpret_cast<std::uint64_t>(memory);
}

// Null if the driver cannot, or would give the device another address for it.
void* PinnedMemory::register_huge_pages(std::uint64_t size) {
    CUdevice device = 0;
    int keeps_addresses = 0;
    if (D4R_CALL(driver_, cuCtxGetDevice, &device) != CUDA_SUCCESS ||
        D4R_CALL(driver_, cuDeviceGetAttribute, &keeps_addresses,
                 CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, device) != CUDA_SUCCESS ||
        keeps_addresses == 0) {
        return nullptr;
    }
    size = round_up(size, huge_page_bytes);
    const std::size_t mapped = size + huge_page_bytes;
    void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return nullptr;
    }
    void* memory = reinterpret_cast<void*>(round_up(reinterpret_cast<std::uint64_t>(start), huge_page_bytes));
    madvise(memory, size, MADV_HUGEPAGE);
    madvise(start, mapped, MADV_DONTFORK);  // A fork would copy pinned pages at once.
    touch_pages(static_cast<std::byte*>(memory), size);
    if (D4R_CALL(driver_, cuMemHostRegister_v2, memory, size, CU_MEMHOSTREGISTER_DEVICEMAP) != CUDA_SUCCESS) {
        munmap(start, mapped);
        return nullptr;
    }
    const std::lock_guard lock(mutex_);
    mappings_.push_back({start, mapped});
    return memory;
}

void PinnedMemory::release() {
    const std::lock_guard lock(mutex_);
    for (const Mapping& mapping : mappings_) {
        munmap(mapping.start, mapping.size);
    }
    mappings_.clear();
}

}  // namespace d4r::capture
