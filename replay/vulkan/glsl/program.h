// Compiling GLSL with a glslang program, which may be newer than the library that is built in.
#pragma once

#include "replay/native.h"

namespace d4r::replay::glsl {

constexpr const char* include_extension = "#extension GL_GOOGLE_include_directive : enable\n";

// Both throw Error.
CompiledKernel compile_with_program(const std::string& program, const CompileRequest& request);
std::string version_of_program(const std::string& program);

// glslang's errors and warnings as "file:line: error: ...", without its banners and counts.
std::string tidy_log(std::string_view log);

}  // namespace d4r::replay::glsl
