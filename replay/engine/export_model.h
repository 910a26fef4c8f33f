// Writes a model directory from one frame of a recording.
#pragma once

#include "formats/archive/reader.h"

namespace d4r::replay {

struct ExportRequest {
    std::string folder = "model";
    std::uint64_t frame = 0;  // 0: the archive's second, since a first frame's constants reset the history
    KernelPattern kernel;
    std::string engine;     // whose compiled kernels to take; may be empty
    std::string stage_map;  // may be empty
    std::string weights;    // "KERNEL:OFFSET[:BYTES]" or "KERNEL:none", with commas between
    std::filesystem::path cache_folder;
    bool overwrite = false;
};

struct ExportedModel {
    std::uint64_t frame = 0;
    std::size_t stages = 0;
    std::uint64_t weight_bytes = 0;
    std::vector<std::string> without_shader;  // stages
    std::vector<std::string> warnings;
};

// Writes nothing unless all of it can be worked out. Throws Error.
ExportedModel export_model(const ArchiveReader& archive, const ExportRequest& request);

}  // namespace d4r::replay
