// The CUDA driver's copies, for moving chunks.
#pragma once

#include "replay/cuda/scanner.h"
#include "replay/gpu/staging.h"

namespace d4r::replay::cuda {

class Staging final : public gpu::Staging {
public:
    explicit Staging(const Driver& driver) : driver_(driver) {}

private:
    void* pin(std::size_t buffer, std::uint64_t size) override {
        void* memory = nullptr;
        D4R_CHECK(driver_, cuMemHostAlloc, &memory, size, 0);
        pinned_[buffer] = {driver_, memory};
        return memory;
    }

    void copy_to_device(std::uint64_t address, ByteView bytes) override {
        D4R_CHECK(driver_, cuMemcpyHtoDAsync_v2, address, bytes.data(), bytes.size(), nullptr);
    }

    void copy_to_host(MutableByteView bytes, std::uint64_t address) override {
        D4R_CHECK(driver_, cuMemcpyDtoHAsync_v2, bytes.data(), address, bytes.size(), nullptr);
    }

    void copy_within_device(std::uint64_t destination, DeviceRange source) override {
        D4R_CHECK(driver_, cuMemcpyDtoDAsync_v2, destination, source.start, source.size, nullptr);
    }

    void mark(std::size_t buffer) override {
        if (!marks_[buffer]) {
            marks_[buffer] = create_event(driver_, CU_EVENT_DISABLE_TIMING);
        }
        D4R_CHECK(driver_, cuEventRecord, marks_[buffer].get(), nullptr);
    }

    void wait_for_mark(std::size_t buffer) override {
        if (marks_[buffer]) {
            D4R_CHECK(driver_, cuEventSynchronize, marks_[buffer].get());
        }
    }

    const Driver& driver_;
    std::array<OwnedPinned, buffer_count> pinned_;
    std::array<OwnedEvent, buffer_count> marks_;
};

}  // namespace d4r::replay::cuda
