// Cuts launches out of an archive, as one that stands alone.
#pragma once

#include "replay/regenerate/reference.h"

namespace d4r::replay {

void slice_launches(const ArchiveReader& archive, std::span<const LaunchEntry> launches,
                    const std::filesystem::path& output, const ProgressListener& progress);

// The same, with zeros in every byte of a buffer that none of the launches reads or writes on the reference, which must
// be able to trace. Throws Error, naming the launch, if one cannot be traced.
void slice_trimmed(const ArchiveReader& archive, std::span<const LaunchEntry> launches,
                   const std::filesystem::path& output, const ReferenceOptions& options);

}  // namespace d4r::replay
