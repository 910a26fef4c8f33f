// Counts a process's kernels with CUPTI, as a witness that owes nothing to the interposer. The driver loads it through
// CUDA_INJECTION64_PATH, and it writes to the file that KERNEL_COUNT_FILE names: the count, how many of them graphs
// launched, and then the count of each kernel.
#include <cupti.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

namespace {

struct Counts {
    std::mutex mutex;
    unsigned long kernels = 0;
    unsigned long in_graphs = 0;
    std::map<std::string, unsigned long> by_name;
};

Counts& counts = *new Counts;  // It must outlast the exit handler.

// The fields that are read have not moved since this version of the record.
void count(const CUpti_ActivityKernel5& kernel) {
    const std::string name = kernel.name != nullptr ? kernel.name : "";
    // The driver runs some of a graph's copies and clears as kernels of its own.
    if (kernel.graphNodeId != 0 && (name.starts_with("memcpy") || name.starts_with("memset"))) {
        return;
    }
    const std::lock_guard lock(counts.mutex);
    ++counts.kernels;
    counts.in_graphs += kernel.graphNodeId != 0 ? 1 : 0;
    ++counts.by_name[name];
}

void give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
    *size = 1 << 20;
    *buffer = static_cast<std::uint8_t*>(std::malloc(*size));
    *most_records = 0;
}

void count_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
                  std::size_t used) {
    for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
            count(*reinterpret_cast<const CUpti_ActivityKernel5*>(record));
        }
    }
    std::free(buffer);
}

void write_count() {
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    const char* path = std::getenv("KERNEL_COUNT_FILE");
    // Helper processes that start the driver and launch nothing must not overwrite the count.
    if (std::FILE* file = path != nullptr && counts.kernels != 0 ? std::fopen(path, "w") : nullptr) {
        std::fprintf(file, "%lu %lu\n", counts.kernels, counts.in_graphs);
        for (const auto& [name, launches] : counts.by_name) {
            std::fprintf(file, "%lu %s\n", launches, name.c_str());
        }
        std::fclose(file);
    }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
    return static_cast<int>(cuptiActivityRegisterCallbacks(give_buffer, count_buffer) == CUPTI_SUCCESS &&
                            cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS &&
                            std::atexit(write_count) == 0);
}
