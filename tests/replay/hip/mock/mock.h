// What the mock HIP runtime tells and takes besides HIP's calls.
#pragma once

#include <cstdint>

namespace d4r::test {

struct MockHip {
    std::uint64_t bytes_to_device = 0;
    std::uint64_t bytes_to_host = 0;
    std::uint64_t live_objects = 0;
    std::uint64_t memory_limit = UINT64_MAX;
};

// Its bytes from 8 on, in each image descriptor that the mock makes.
constexpr unsigned char mock_descriptor_filler = 0xd5;

}  // namespace d4r::test

// The variable D4R_MOCK_HIP_LAYER changes what the kernel `layer` does: "fault", "hang", or "abort", which is what ROCm
// does to a process whose kernel touches unmapped memory.
extern "C" __attribute__((visibility("default"))) d4r::test::MockHip* d4r_mock_hip();
