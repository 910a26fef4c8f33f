// Images as the mock runtime keeps them, and the kernels that it can run.
#pragma once

#include <hip/hip_runtime_api.h>

#include <string>

#include "formats/bytes.h"

namespace d4r::test::mock {

struct Image {
    std::byte* texels = nullptr;
    hipChannelFormatDesc format{};
    std::size_t row_pitch = 0;
    std::size_t rows = 1;  // of all slices
    bool normalizes = false;

    std::size_t texel_bytes() const { return (format.x + format.y + format.z + format.w) / 8; }
};

// What a texture or surface object points to: as on AMD, 48 bytes of device memory, which work wherever they are.
struct Descriptor {
    Image* image = nullptr;
    unsigned char filler[40] = {};
};

// Runs the threads one after another. False for a kernel that the mock was not built with.
bool run_kernel(const std::string& name, dim3 grid, dim3 block, ByteView arguments);
// The host's copy of a variable that the kernels use; else null.
void* kernel_variable(const std::string& name);

}  // namespace d4r::test::mock
