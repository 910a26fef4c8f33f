// Writes one state of a buffer or an image in the kind of file that the user asked for.
#pragma once

#include "formats/files/content_file.h"
#include "formats/files/picture.h"

namespace d4r::inspect {

struct StateFormats {
    PictureFile images = PictureFile::raw;
    std::string buffer_type;  // one of buffer_type_names(), for .npy; empty for plain bytes
};

// In the order of PictureFile.
const std::vector<std::string>& picture_file_names();
const std::vector<std::string>& buffer_type_names();

class StateFiles {
public:
    StateFiles(const ArchiveReader& archive, StateFormats formats, FileWriter& files)
        : archive_(archive), formats_(std::move(formats)), files_(files) {}

    // Each adds its extension to `stem`, and gives the names of the files. A picture takes one file for each mip level
    // and, unless it is a .npy, each slice.
    std::vector<std::string> write_buffer(const std::filesystem::path& stem, const Content& content);
    std::vector<std::string> write_image(const std::filesystem::path& stem, const ImageShape& shape,
                                         const Content& content);
    // The texels of a texture over the buffer, without the padding of their rows.
    std::vector<std::string> write_view(const std::filesystem::path& stem, const ImageObject& object,
                                        const Content& buffer);

private:
    std::vector<std::string> write_texels(const std::filesystem::path& stem, const ImageShape& shape, ByteView texels);

    const ArchiveReader& archive_;
    StateFormats formats_;
    FileWriter& files_;
};

}  // namespace d4r::inspect
