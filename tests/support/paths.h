// Where tests find the checkout and the built programs, and where they write.
#pragma once

#include <filesystem>
#include <string>

#include "formats/process.h"

namespace d4r::test {

// build_path("bin/d4r-replay"). Found from the running test program, so a build tree can be moved.
std::filesystem::path build_path(const std::string& relative);
// source_path("examples/upscaler")
std::filesystem::path source_path(const std::string& relative);

using d4r::ScratchFolder;

}  // namespace d4r::test
