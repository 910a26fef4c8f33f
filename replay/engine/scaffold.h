// Writes the start of a port: a manifest, and an empty kernel that declares all that a recorded one is given.
#pragma once

#include "formats/archive/reader.h"

namespace d4r::replay {

struct ScaffoldRequest {
    std::string kernel;   // its name, or a regular expression that fits one kernel
    Selection selection;  // the first such launch is the model
    std::string backend;  // "hip" gives HIP; "cuda" and "cpu" give CUDA; anything else gives GLSL
    std::filesystem::path manifest = "engine.json";  // or its folder; the source goes beside it
};

struct Scaffold {
    std::string kernel;
    std::filesystem::path manifest;
    std::filesystem::path source;
    // Where the manifest exists it is left alone, and this is the entry to add to it.
    std::string missing_entry;
};

// Never overwrites a file. Throws Error.
Scaffold write_scaffold(const ArchiveReader& archive, const ScaffoldRequest& request);

}  // namespace d4r::replay
