// The PTX of any file that a user may name: an archive, a program, a library, a fatbin, a cubin or PTX itself.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/ids.h"

namespace d4r::inspect {

struct PtxSource {
    std::string origin;  // for messages: "module 3", "byte 81920"; empty if the file is the text
    std::string target;  // "sm_89"
    std::string text;
    ModuleId module{};  // in an archive
};

struct PtxSources {
    std::vector<PtxSource> modules;
    bool is_archive = false;
    std::size_t without_ptx = 0;      // modules that hold only machine code
    std::vector<std::string> damage;  // modules that could not be read
};

// A fatbin may hold one module for several targets. With `every_target` all are returned; else the one that the
// recorded device would compile, or for other files a device of `compute_capability`. Throws Error if the file cannot
// be read.
PtxSources ptx_sources_of(const std::filesystem::path& path, bool every_target, std::uint32_t compute_capability = 89);

}  // namespace d4r::inspect
