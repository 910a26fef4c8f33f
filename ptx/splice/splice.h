// Applies a recipe to kernels of a module.
#pragma once

#include "ptx/splice/callee.h"
#include "ptx/splice/recipe.h"

namespace d4r::ptx::splice {

struct Spliced {
    std::string ptx;  // the whole module
    std::vector<Callee> callees;
    std::vector<std::string> undefined;  // the callees that are left .extern
    std::vector<std::string> account;    // for people: a line for each step in each kernel
};

// Every place is looked up in the kernel as it was written. Throws Error, naming the kernel and the step, where the
// recipe does not fit.
Spliced apply_recipe(const Module& module, std::span<const FunctionIndex> kernels, const Recipe& recipe);

}  // namespace d4r::ptx::splice
