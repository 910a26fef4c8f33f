// Splice recipes as people write them (docs/recipe.schema.json).
#pragma once

#include <map>
#include <set>

#include "formats/selection.h"
#include "ptx/splice/recipe.h"
#include "replay/engine/document.h"
#include "replay/native.h"

namespace d4r::replay::engine {

struct RecipeFile {
    ptx::splice::Recipe recipe;  // with nothing linked yet
    KernelPattern match;
    std::vector<std::filesystem::path> link;
};

// Its paths are relative to `folder`. Throws Error, naming the key.
RecipeFile recipe_from(const Node& root, const std::filesystem::path& folder);
// The same, naming the file too.
RecipeFile read_recipe(const std::filesystem::path& path);

// The keys that an object may have, by its name under $defs in the schema; "recipe" is the outermost.
const std::map<std::string_view, std::vector<std::string_view>>& recipe_keys();

// Reads PTX, or compiles CUDA source with its device functions kept. Adds every file that it depends on to `files`.
ptx::splice::LinkedCode code_to_link(CompileRequest request, const std::filesystem::path& cache_folder,
                                     std::set<std::filesystem::path>& files);

}  // namespace d4r::replay::engine
