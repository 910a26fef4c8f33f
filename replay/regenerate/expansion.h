// Regenerates what a lean archive does not store, and proves each chunk by its digest.
#pragma once

#include "replay/regenerate/reference.h"

namespace d4r::replay {

// What becomes of the launches that are not selected.
enum class Unselected {
    dropped,
    // They keep their records, so that engines and chains see the whole run, but their states cannot be read.
    outlined,
};

// Writes an ordinary archive of the selected launches. One whose states cannot be proven is left with none, and with a
// regeneration_flaw() that names the launch at fault.
void expand(const ArchiveReader& lean, std::span<const LaunchEntry> selected, Unselected unselected,
            const std::filesystem::path& output, const ReferenceOptions& options);

// An archive in which the selected launches have all their states: the file itself, unless that is lean. Then it is a
// file in TMPDIR, or else /var/tmp, that has no name and so is gone when the process is.
class FullArchive {
public:
    FullArchive(const std::string& path, const Selection& selection, const ReferenceOptions& options);
    ~FullArchive();
    FullArchive(const FullArchive&) = delete;
    FullArchive& operator=(const FullArchive&) = delete;

    // Good in this process and those that it forks.
    const std::string& path() const { return path_; }

private:
    std::string path_;
    int descriptor_ = -1;
};

}  // namespace d4r::replay
