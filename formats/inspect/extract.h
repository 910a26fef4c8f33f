// Writes parts of an archive out as plain files.
#pragma once

#include <functional>

#include "formats/files/content_file.h"
#include "formats/inspect/state_files.h"

namespace d4r::inspect {

struct ExtractParts {
    bool arguments = false;
    bool buffers = false;
    bool images = false;
    bool modules = false;
    bool stages = false;
    bool presented = false;
    StateFormats formats;
};

// Makes the folder if need be. Every path is built from numbers and file_name_part(), so none can lead out of it.
FileTotals extract(const ArchiveReader& archive, std::span<const LaunchEntry> launches, const ExtractParts& parts,
                   const std::filesystem::path& folder,
                   const std::function<void(std::uint64_t done, std::uint64_t total)>& progress);

}  // namespace d4r::inspect
