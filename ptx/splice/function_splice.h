// Applies a recipe's steps to one function.
#pragma once

#include <map>

#include "ptx/instrument.h"
#include "ptx/splice/calls.h"

namespace d4r::ptx::splice {

// What the steps did, gathered over a kernel and the functions that it calls.
struct Outcome {
    std::vector<Callee> callees;                     // one for each call
    std::map<const Step*, std::uint64_t> rewritten;  // how many instructions
    std::map<const Step*, std::string> account;      // of the other steps
};

// The function's new definition, or nothing if the recipe leaves it alone. Only rewrites apply to a device function.
std::optional<std::string> splice_function(const ProbedKernel& kernel, FunctionIndex index, const Recipe& recipe,
                                           Outcome& outcome);

// Throws Error unless the count is within the expectation's bounds. `holder` has it: "the range".
void check_count(const Expectation& expectation, std::uint64_t count, std::string_view holder);

}  // namespace d4r::ptx::splice
