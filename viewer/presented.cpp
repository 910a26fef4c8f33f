// Reduces a presented image in the way of any other.
#include "viewer/presented.h"

#include "formats/presented.h"

namespace d4r::viewer {

PresentedPicture::PresentedPicture(const ArchiveReader& archive, const PresentedImage& image)
    : slice_(image.shape, 0, compare::HeldState(archive.read(image.texels)), nullptr) {}

std::string PresentedPicture::item(std::uint64_t most_bytes) const {
    const std::vector<Patch> overviews = slice_.overviews();
    Patch chosen = overviews.front();
    for (const Patch& patch : overviews) {
        chosen = slice_.packed_size(patch) <= most_bytes ? patch : chosen;
    }
    std::string bytes(reinterpret_cast<const char*>(&chosen.step), sizeof chosen.step);
    return bytes.append(characters_of(slice_.packed(chosen)));
}

}  // namespace d4r::viewer
