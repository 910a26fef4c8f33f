// The stages of one recorded frame, with their names and their weights.
#pragma once

#include "replay/engine/describe.h"
#include "replay/engine/export_model.h"

namespace d4r::replay::engine {

struct StageWeights {
    std::uint32_t argument = 0;
    const Resource* resource = nullptr;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::string file;
};

struct ModelStage {
    RecordedLaunch recorded;
    ArgumentSites sites;
    std::string name;              // fit for a file name, and unique
    bool is_mapped = false;        // the name is the stage map's
    std::uint64_t occurrence = 0;  // 0 where its kernel runs once in the frame
    std::vector<StageWeights> weights;
};

struct ModelFrame {
    std::uint64_t frame = 0;
    std::uint64_t preset = 0;  // of the stage map; 0 without one
    std::vector<LaunchEntry> launches;
    std::vector<ModelStage> stages;  // one for each of the launches
};

// Throws Error for a request that does not fit the archive.
ModelFrame find_stages(RecordedCode& code, const ExportRequest& request);

}  // namespace d4r::replay::engine
