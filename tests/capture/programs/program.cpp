// Error checks, files and digests for the captured test programs.
#include "tests/capture/programs/program.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

namespace program {

void check(CUresult result, const char* call) {
    if (result != CUDA_SUCCESS) {
        std::fprintf(stderr, "%s failed with %d\n", call, static_cast<int>(result));
        std::exit(1);
    }
}

std::string path_of(const std::string& name) {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

std::string read_text(const std::string& name) {
    std::ifstream file(path_of(name), std::ios::binary);
    check(file ? CUDA_SUCCESS : CUDA_ERROR_FILE_NOT_FOUND, name.c_str());
    return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<std::uint32_t> words(std::uint32_t seed, unsigned count) {
    std::vector<std::uint32_t> values(count);
    for (unsigned index = 0; index < count; ++index) {
        values[index] = (index + 1) * seed + index;
    }
    return values;
}

void print_digest(const void* bytes, std::size_t size) {
    std::printf("%zx\n", std::hash<std::string_view>()({static_cast<const char*>(bytes), size}));
    std::fflush(stdout);
}

}  // namespace program
