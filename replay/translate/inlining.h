// Makes one function of a kernel and all that it calls, with the roundings that ptxas gives it.
#pragma once

#include "ptx/syntax.h"

namespace d4r::translate {

// Each call gets registers of its own, and a callee's .param variables become its caller's. The result has no call
// instruction: vprintf does nothing, and a failed assertion traps. Throws Error for recursion and for indirect calls.
ptx::Function inline_calls(const ptx::Module& module, const ptx::Function& kernel, bool optimises);

}  // namespace d4r::translate
