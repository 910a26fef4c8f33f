// The presented image of a frame, as the page takes it.
#pragma once

#include "formats/archive/reader.h"
#include "viewer/patches.h"

namespace d4r::viewer {

class PresentedPicture {
public:
    // Throws Error if it cannot be read.
    PresentedPicture(const ArchiveReader& archive, const PresentedImage& image);

    // A u32 step, and then the finest overview that takes at most `most_bytes`, or else a thumbnail, packed.
    std::string item(std::uint64_t most_bytes = UINT64_MAX) const;

private:
    SlicePair slice_;
};

}  // namespace d4r::viewer
