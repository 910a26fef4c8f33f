// Host memory that a context's kernels can write, had as quickly as the driver allows.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "formats/driver/driver.h"

namespace d4r::capture {

// Any thread may call, with the context current.
class PinnedMemory {
public:
    explicit PinnedMemory(const Driver& driver) : driver_(driver) {}

    // The address is the host's and the device's. Throws DriverError.
    std::uint64_t allocate(std::uint64_t size);
    // Once the context has ended, and with it the driver's hold on the memory.
    void release();

private:
    struct Mapping {
        void* start = nullptr;
        std::size_t size = 0;
    };

    void* register_huge_pages(std::uint64_t size);

    const Driver& driver_;
    std::mutex mutex_;
    std::vector<Mapping> mappings_;
};

}  // namespace d4r::capture
