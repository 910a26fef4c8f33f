// Compiling HIP kernels to code objects.
#pragma once

#include "replay/native.h"

namespace d4r::replay {

// For a target such as "gfx1101": with hiprtc where it can be loaded and knows the target, and else with clang. For
// "sm_90", which is the target of HIP's NVIDIA platform: with NVRTC. Throws Error with the file and line of what is
// wrong, or with what to install.
CompiledKernel compile_hip(const CompileRequest& request);

// Names the compilers that compile_hip would try, and their versions, so that a cache can tell compilers apart.
std::string hip_compiler_identity(const std::string& target);

}  // namespace d4r::replay
