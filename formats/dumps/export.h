// Writes launches in the layouts that d4r's own scripts read.
#pragma once

#include "formats/archive/copier.h"
#include "formats/dumps/layout.h"
#include "formats/files/content_file.h"

namespace d4r::dumps {

struct ExportRequest {
    std::filesystem::path folder;  // must be empty or absent, since stale dumps would join the new ones
    Dialect dialect = Dialect::bridge;
    // If set, only harness frames are written: for each frame, the first image that its last such launch changed.
    std::optional<KernelPattern> harness_kernel;
};

struct Exported {
    FileTotals totals;
    std::uint64_t launches = 0;
    std::uint64_t frame_images = 0;
    // What only the supplement holds, with the number of launches that it concerns.
    std::map<std::string, std::uint64_t> left_out;
};

// Throws Error if the folder is in use, before anything is written.
void check_export_folder(const std::filesystem::path& folder);

Exported export_dumps(const ArchiveReader& archive, std::span<const LaunchEntry> launches, const ExportRequest& request,
                      const ProgressListener& progress);

}  // namespace d4r::dumps
