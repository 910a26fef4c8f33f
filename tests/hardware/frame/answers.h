// What a GPU answered for a family, and the files that keep it.
#pragma once

#include <filesystem>
#include <map>

#include "tests/hardware/frame/case.h"

namespace d4r::hardware {

struct Answer {
    std::uint64_t fingerprint = 0;  // of the case as it was then
    std::uint64_t digest = 0;       // of the outputs
    Bytes outputs;                  // empty if only the digest was kept
};

// A known difference. It stands only while the case and the executor's outputs stay as they were when it was measured.
struct Inexactness {
    std::uint64_t fingerprint = 0;
    std::uint64_t executor_digest = 0;
    std::string error;
};

struct Answers {
    std::string device;
    Settings settings;
    std::map<std::string, Answer> by_case;
};

using InexactCases = std::map<std::string, Inexactness>;

// FAMILY.tsv has a line of device, seed and scale, then a line of name, fingerprint and digest for each case. In
// FAMILY.raw each of those lines has a fourth field, the number of output bytes that follow it. Reading throws Error.
Answers read_answers(const std::filesystem::path& path);
void write_answers(const std::filesystem::path& path, const Answers& answers);

// FAMILY.inexact has a line of name, fingerprint, digest and error for each case. No file means no such case.
InexactCases read_inexact_cases(const std::filesystem::path& path);
void write_inexact_cases(const std::filesystem::path& path, const InexactCases& cases);

}  // namespace d4r::hardware
