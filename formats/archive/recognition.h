// Tells an archive from the other files that a command takes in its place.
#pragma once

#include <filesystem>

namespace d4r {

// A regular file that starts like one or is named like one, so that a damaged archive is reported as that.
bool is_archive(const std::filesystem::path& path);

}  // namespace d4r
