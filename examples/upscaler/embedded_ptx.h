// The PTX that the build puts into the program.
#pragma once

#include <string_view>

namespace example {

// The text of kernels/MODULE.ptx, or null if this build lacks the module.
const char* embedded_ptx(std::string_view module);

}  // namespace example
