// Writes a model directory from one frame of a recording.
#pragma once

#include <functional>

#include "formats/archive/reader.h"
#include "replay/translate/translate.h"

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
    bool keeps_recorded_code = false;  // else a stage that the engine has no kernel for is translated
    translate::Choices translation;
    std::function<void(std::uint64_t done, std::uint64_t total)> progress;  // of the stages; may be empty
};

struct ExportedModel {
    std::uint64_t frame = 0;
    std::size_t stages = 0;
    std::uint64_t weight_bytes = 0;
    std::vector<std::string> without_shader;  // stages
    std::size_t translated = 0;
    std::vector<std::string> warnings;
};

// Writes nothing unless all of it can be worked out. Throws Error.
ExportedModel export_model(const ArchiveReader& archive, const ExportRequest& request);

}  // namespace d4r::replay
