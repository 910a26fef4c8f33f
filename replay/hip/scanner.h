// The back end's own kernel, which finds changed chunks on the device so that the others need not be moved.
#pragma once

#include "replay/hip/module.h"

namespace d4r::replay::hip {

class Scanner {
public:
    Scanner(Device& device, std::filesystem::path cache_folder)
        : device_(device), cache_folder_(std::move(cache_folder)) {}

    // Compiles the kernel at the first call. False, with one warning, on a machine that has no HIP compiler.
    bool is_available();
    // The chunks in which the range differs from its copy, byte for byte.
    std::vector<std::uint64_t> changed_chunks(DeviceRange range, Handle copy);

private:
    Bytes compiled() const;

    Device& device_;
    std::filesystem::path cache_folder_;
    bool has_tried_ = false;
    std::optional<DeviceModule> module_;
    Owned flags_;
    std::uint64_t flag_capacity_ = 0;
};

}  // namespace d4r::replay::hip
