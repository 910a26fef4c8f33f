// The SHADER.json that d4r's translator leaves beside a shader of the RR convention.
#pragma once

#include <optional>

#include "replay/engine/document.h"

namespace d4r::replay::engine {

struct Sidecar {
    std::string kernel;  // empty if it names none
    Node keys;           // what it says, as keys of a dispatch
};

// SHADER.json, or else SHADER.generated.json, if one exists.
std::optional<std::filesystem::path> sidecar_path(const std::filesystem::path& shader);

// Keys that it does not know are d4r's own business, and are passed over. Throws Error, naming the file and the key.
Sidecar read_sidecar(const std::filesystem::path& path);

}  // namespace d4r::replay::engine
