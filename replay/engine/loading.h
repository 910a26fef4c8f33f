// Reads whatever --engine names into a manifest.
#pragma once

#include "replay/engine/manifest.h"

namespace d4r::replay::engine {

// A manifest, an rr.txt, or a folder that holds one of them. Nothing for a folder of code objects. Throws Error.
std::optional<Manifest> manifest_at(const std::filesystem::path& path);

}  // namespace d4r::replay::engine
