// Turns d4r's dumps and frame folders into an archive.
#pragma once

#include <functional>

#include "formats/files/picture.h"
#include "formats/selection.h"

namespace d4r::dumps {

struct ImportRequest {
    std::vector<std::filesystem::path> sources;  // folders, or the harness's OUT
    std::filesystem::path output;
    std::filesystem::path code;                // a folder of PTX files, or one; by default ptx/ in a source
    std::filesystem::path log;                 // by default the sources' run.log
    std::optional<KernelPattern> frame_start;  // by default the first launch's kernel
    RawLayout layout;                          // of raw frames
    std::function<void(std::uint64_t done, std::uint64_t total)> progress = [](std::uint64_t, std::uint64_t) {};
};

struct Imported {
    std::uint64_t launches = 0;
    std::uint64_t flawed_launches = 0;
    std::uint64_t frame_images = 0;
    // What the source lacks, with the number of launches that it concerns; 0 where it concerns the whole.
    std::vector<std::pair<std::string, std::uint64_t>> lacks;
    std::vector<std::string> unusable;  // files that could not be read; each is a gap in the archive
};

// Each image of a frame folder becomes a launch with no code, whose kernel is "frame:" and its series, and whose one
// resource holds the image afterwards. What a launch lacks is among its flaws (formats/missing_states.h).
// Throws Error if the sources hold nothing to import. The output appears only when it is whole.
Imported import_dumps(const ImportRequest& request);

}  // namespace d4r::dumps
