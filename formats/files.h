// Whole-file reading and writing, and finding the product's own files.
#pragma once

#include <filesystem>

#include "formats/bytes.h"

namespace d4r {

// Throws Error with the path and the system's reason.
Bytes read_file(const std::filesystem::path& path);

// Writes beside the path and renames, so that a failure never leaves half a file in place of a good one. Devices and
// pipes, such as /dev/stdout, are written directly.
void write_file(const std::filesystem::path& path, ByteView contents);

// The folder that holds the interposer and the software driver, found from the running command.
std::filesystem::path support_folder();

}  // namespace d4r
