// What the captured test programs share. They use the driver as any program would, and nothing of the product.
#pragma once

#include <cuda.h>

// CUDA 13 headers declare only the newest form, and ZLUDA has only this one.
extern "C" CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device);

#include <cstdint>
#include <string>
#include <vector>

namespace program {

constexpr unsigned word_count = 64;
constexpr std::size_t buffer_bytes = word_count * sizeof(std::uint32_t);

// Exits with the call's text unless it succeeded.
void check(CUresult result, const char* call);
#define CHECK(call) program::check(call, #call)

// The files that the build puts beside the program.
std::string path_of(const std::string& name);
std::string read_text(const std::string& name);

// seed, 2 * seed + 1, 3 * seed + 2, ...
std::vector<std::uint32_t> words(std::uint32_t seed, unsigned count = word_count);
// Prints a digest, by which tests tell that a program computes the same with and without capture.
void print_digest(const void* bytes, std::size_t size);

}  // namespace program
