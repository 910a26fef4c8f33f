// Compiling GLSL compute shaders to SPIR-V for Vulkan 1.3.
#pragma once

#include "replay/native.h"

namespace d4r::replay {

// Uses the program that D4R_GLSLANG names, if it is set, and else the glslang that is built in. #include needs no
// extension line. Throws Error with the file and line of what is wrong.
CompiledKernel compile_glsl(const CompileRequest& request);

// Always uses the glslang that is built in. `name` is for messages.
Bytes compile_glsl_text(const std::string& name, const std::string& source, const std::vector<Define>& defines);

// Names the compiler that compile_glsl would use, and its version, so that a cache can tell compilers apart.
std::string glsl_compiler_identity();

}  // namespace d4r::replay
