// Compiling CUDA C++ to PTX with NVRTC, which is loaded when it is first needed.
#pragma once

#include "replay/native.h"

namespace d4r::replay {

// The result is PTX, which every driver and the CPU executor can load. <cstdint>, <cstddef> and the toolkit's headers
// are on the include path. Throws Error with the file and line of what is wrong, or with what to install.
CompiledKernel compile_cuda(const CompileRequest& request);

// The library's version and path. Throws Error where there is none.
std::string cuda_compiler_identity();

}  // namespace d4r::replay
