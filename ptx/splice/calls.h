// The statements that stand in a kernel where a cut has taken code out, and the function that they call.
#pragma once

#include "ptx/splice/callee.h"
#include "ptx/splice/cut.h"
#include "ptx/splice/recipe.h"

namespace d4r::ptx::splice {

struct CallSite {
    Callee callee;
    std::string declarations;  // for the kernel's own scope
    std::string code;
};

// Throws Error where the results cannot take the step's route.
CallSite call_for_cut(const Module& module, const Function& kernel, FunctionPrinter& printer, const Cut& cut,
                      const CutStep& step, std::string callee_name);

// For one instruction that has only registers, constants and an image as operands. The callee takes what the
// instruction reads, in written order, and returns what it writes.
CallSite call_for_instruction(const Module& module, const Function& function, FunctionPrinter& printer,
                              const Instruction& instruction, std::string callee_name);

}  // namespace d4r::ptx::splice
