// d4r's model directories, whose rr.txt lists the stages of Ray Reconstruction.
#pragma once

#include "replay/engine/manifest.h"

namespace d4r::replay::engine {

// In the order of d4r's runtime, which needs them all. Preset 6 is the format D4RR0002; 4 and 5 are D4RR0001.
const std::vector<std::string_view>& rr_stage_names(std::uint64_t preset);

// The stages as entries. None of them needs to match, since a capture may hold only some. Throws Error with the line.
Manifest read_rr_model(const std::filesystem::path& rr_txt);

}  // namespace d4r::replay::engine
