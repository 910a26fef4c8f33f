// Keeps compiled kernels on disk.
#pragma once

#include <functional>

#include "replay/native.h"

namespace d4r::replay::engine {

struct Compiler {
    std::string identity;  // its name and version
    std::function<CompiledKernel(const CompileRequest&)> compile;
};

// The stored result if nothing that went into it has changed, and else a new one, which is stored. Any number of
// processes may share the folder. One that is empty, damaged or cannot be written only costs time.
CompiledKernel compile_cached(const std::filesystem::path& cache_folder, const Compiler& compiler,
                              const CompileRequest& request);

}  // namespace d4r::replay::engine
