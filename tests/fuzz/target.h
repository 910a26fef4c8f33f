// What a fuzz target consists of, and the targets (docs/fuzzing.md).
#pragma once

#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "formats/bytes.h"

namespace d4r::fuzz {

using Inputs = std::vector<std::string>;
using Random = std::minstd_rand;

struct Target {
    std::string_view name;
    // May throw Error, which is how bad input is refused. Any other exception is a finding.
    void (*run)(std::string_view input);
    Inputs (*seeds)();
    // Keeps more of an input's structure than libFuzzer's own mutations do.
    void (*mutate)(std::string& input, Random& random);
    // Text whose words and lines mutate_text() borrows, beside those of the seeds.
    Inputs (*vocabulary)() = nullptr;
};

extern const Target archive_target;
extern const Target ptx_target;
extern const Target module_target;
extern const Target code_object_target;
extern const Target manifest_target;
extern const Target recipe_target;
extern const Target dumps_target;
extern const Target files_target;

// Goes on after a refusal, so that one reader's strictness does not shield the next.
template <typename Work>
void attempt(const Work& work) {
    try {
        work();
    } catch (const Error&) {
        return;
    }
}

// Reports a finding unless a promise is kept.
void require(bool holds, std::string_view promise);

// Empty at each call.
std::filesystem::path fresh_folder();

}  // namespace d4r::fuzz
