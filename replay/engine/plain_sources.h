// Lets every compiler take sources with a byte-order mark, which glslang, NVRTC and clang each refuse in some places.
#pragma once

#include "replay/engine/cache.h"

namespace d4r::replay::engine {

// If the source or anything that it includes has a mark, the compiler is given copies in UTF-8. The result and any
// Error name the user's own files.
CompiledKernel compile_plain_sources(const Compiler& compiler, const CompileRequest& request);

}  // namespace d4r::replay::engine
