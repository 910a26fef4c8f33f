// Loads an engine: a manifest, a d4r model directory or a folder of AMD code objects.
#pragma once

#include "replay/substitution.h"

namespace d4r::replay {

struct EngineOptions {
    std::filesystem::path cache_folder;  // for compiled kernels; empty: nothing is kept
};

// A folder stands for its engine.json, or else its rr.txt, or else its .hsaco files. Throws Error, naming the file and
// the key, for a manifest that is wrong.
std::unique_ptr<Engine> load_engine(const std::filesystem::path& path, const ArchiveReader& archive,
                                    const EngineOptions& options = {});

}  // namespace d4r::replay
