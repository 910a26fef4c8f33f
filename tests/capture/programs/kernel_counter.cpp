// Counts a process's kernels with CUPTI, as a witness that owes nothing to the interposer. The driver loads it through
// CUDA_INJECTION64_PATH, and it writes the count to the file that KERNEL_COUNT_FILE names.
#include <cupti.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace {

std::atomic<unsigned long> kernel_count = 0;

void give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
    *size = 1 << 20;
    *buffer = static_cast<std::uint8_t*>(std::malloc(*size));
    *most_records = 0;
}

void count_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
                  std::size_t used) {
    for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
        kernel_count += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? 1 : 0;
    }
    std::free(buffer);
}

void write_count() {
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    const char* path = std::getenv("KERNEL_COUNT_FILE");
    // Helper processes that start the driver and launch nothing must not overwrite the count.
    if (std::FILE* file = path != nullptr && kernel_count != 0 ? std::fopen(path, "w") : nullptr) {
        std::fprintf(file, "%lu\n", kernel_count.load());
        std::fclose(file);
    }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
    return static_cast<int>(cuptiActivityRegisterCallbacks(give_buffer, count_buffer) == CUPTI_SUCCESS &&
                            cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS &&
                            std::atexit(write_count) == 0);
}
