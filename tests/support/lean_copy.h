// Makes a lean archive out of a full one, so that a test has both to compare.
#pragma once

#include <set>
#include <string>

namespace d4r::test {

struct LeanCopyOptions {
    std::uint64_t frames_between_full_states = 30;
    std::set<std::string> kept_kernels;  // their outputs are stored
    std::uint64_t seed = 0x5eed;
};

void write_lean_copy(const std::string& full_path, const std::string& lean_path, const LeanCopyOptions& options = {});

}  // namespace d4r::test
