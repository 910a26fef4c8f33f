// The scenarios of the program that links libcuda, and the small vocabulary in which they are written.
#pragma once

#include <array>
#include <map>

#include "tests/capture/programs/program.h"

namespace program {

using Scenarios = std::map<std::string, void (*)()>;

Scenarios change_scenarios();
Scenarios graph_scenarios();
Scenarios launch_scenarios();
Scenarios memory_scenarios();
Scenarios process_scenarios();
Scenarios resource_scenarios();
Scenarios stream_scenarios();
Scenarios vulkan_scenarios();

// Makes the primary context current.
CUcontext start();
CUfunction load_kernel(const char* name, const char* file = "kernels.ptx");

CUdeviceptr upload(const void* bytes, std::size_t size);
CUdeviceptr buffer(std::uint32_t seed);
void print_buffer(CUdeviceptr address, std::size_t size = buffer_bytes);

CUstream new_stream();  // non-blocking
// The driver's own function, behind the interposer's back.
void* unseen_entry_point(const char* symbol);

CUtexObject texture_over(const CUDA_RESOURCE_DESC& storage, unsigned flags, CUaddress_mode mode);
CUDA_RESOURCE_DESC storage_of(CUarray array);
// Makes the array, unless it is given one.
CUarray filled_array(const CUDA_ARRAY3D_DESCRIPTOR& shape, std::size_t texel_bytes, CUarray array = nullptr);

template <typename... Arguments>
void launch(CUfunction kernel, std::array<unsigned, 2> block, CUstream stream, Arguments... arguments) {
    std::array<void*, sizeof...(Arguments)> pointers{&arguments...};
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, block[0], block[1], 1, 0, stream, pointers.data(), nullptr));
}

// One thread for each word of a buffer.
constexpr std::array<unsigned, 2> every_word{word_count, 1};

}  // namespace program
