// Stage files (docs/stages.schema.json).
#pragma once

#include <map>

#include "replay/probe/stage_spec.h"

namespace d4r::replay::probe {

// Throws Error, naming the file and the key.
StageSet read_stage_file(const std::filesystem::path& path);

// A stage file that has these stages.
std::string stage_file_text(std::span<const StageSpec> stages);

// The keys that an object may have, by its name under $defs in the schema; "file" is the outermost.
const std::map<std::string_view, std::vector<std::string_view>>& stage_file_keys();

}  // namespace d4r::replay::probe
