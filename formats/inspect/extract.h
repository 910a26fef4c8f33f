// Writes parts of an archive out as plain files.
#pragma once

#include <functional>

#include "formats/archive/reader.h"

namespace d4r::inspect {

struct ExtractParts {
    bool arguments = false;
    bool buffers = false;
    bool images = false;
    bool modules = false;
};

struct Extracted {
    std::uint64_t files = 0;
    std::uint64_t bytes = 0;
};

// Makes the folder if need be. Every path is built from numbers and file_name_part(), so none can lead out of it.
Extracted extract(const ArchiveReader& archive, std::span<const LaunchEntry> launches, ExtractParts parts,
                  const std::filesystem::path& folder,
                  const std::function<void(std::uint64_t done, std::uint64_t total)>& progress);

}  // namespace d4r::inspect
