// The back end's own kernels, which look through device memory so that it need not be moved to the host.
#pragma once

#include <vector>

#include "replay/cuda/objects.h"
#include "replay/gpu/staging.h"

namespace d4r::replay::cuda {

using gpu::DeviceRange;

class Scanner {
public:
    explicit Scanner(const Driver& driver) : driver_(driver) {}

    // The chunks in which the range differs from its shadow, byte for byte. Brings the shadow up to date.
    std::vector<std::uint64_t> changed_chunks(DeviceRange range, CUdeviceptr shadow);
    // The offset of the first aligned 8-byte word whose value is in one of the targets.
    std::optional<std::uint64_t> first_pointer_into(std::span<const DeviceRange> targets, DeviceRange range);

private:
    CUdeviceptr scratch(std::uint64_t size);
    void launch(const char* kernel, std::uint64_t blocks, std::initializer_list<std::uint64_t> arguments);

    const Driver& driver_;
    OwnedModule module_;
    OwnedBuffer scratch_;
    std::uint64_t scratch_size_ = 0;
};

}  // namespace d4r::replay::cuda
