// The code of a dispatch that is the recorded kernel with a recipe applied.
#pragma once

#include "replay/engine/recipe_file.h"
#include "replay/engine/recorded.h"

namespace d4r::replay::engine {

// PTX, or what the dispatch's build command makes of that. `request` is for the dispatch's file, if it has one. Adds
// every file that it depends on to `files`.
CompiledKernel splice_recorded(const Entry& entry, const DispatchSpec& spec, const CompileRequest& request,
                               RecordedCode& recorded, const Launch& launch, const std::filesystem::path& cache_folder,
                               std::set<std::filesystem::path>& files);

}  // namespace d4r::replay::engine
