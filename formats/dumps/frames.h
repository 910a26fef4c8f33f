// Finds the frames in a folder: those of d4r's harness, its captured game inputs, or any numbered pictures.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "formats/files/picture.h"

namespace d4r::dumps {

struct FrameFile {
    std::uint64_t frame = 0;  // as the name has it, so it may be 0; 1 for a picture with no number
    // Which of a frame's images it is, free of the run's own name: "output", "alpha", "color", "depth", "motion". A
    // folder with several harness runs puts the run's name in front. For other pictures, the name without its number.
    std::string series;
    std::filesystem::path path;
    std::optional<TexelFormat> texel;  // of raw texels, where the name tells
};

struct FrameFolder {
    std::vector<FrameFile> files;                   // by frame, then series; empty if there are none
    std::vector<std::filesystem::path> parameters;  // frame-NNNNNN-params.txt
    std::vector<std::filesystem::path> others;      // whatever else the folder holds, but for the harness's copies
};

// `place` is a folder, or the harness's OUT, which stands for the OUT.frameN and OUT.alphaN beside it.
FrameFolder find_frames(const std::filesystem::path& place);

// What `layout` gives counts where the name does not tell. The harness's frames are RGBA16F, or RGBA8 if they have
// four bytes for each pixel. Throws Error with the path.
Picture read_frame(const FrameFile& file, const RawLayout& layout);

}  // namespace d4r::dumps
