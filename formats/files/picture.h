// Two-dimensional images in files: PNG, OpenEXR, NumPy's .npy and raw texels.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "formats/bytes.h"
#include "formats/image.h"

namespace d4r {

struct Picture {
    ImageShape shape;  // width, height and texel only
    Bytes texels;      // row 0 first, channels interleaved, no padding
    // The file had three channels. The fourth is filled with the format's 1 (0 for plain integers) and means nothing.
    bool alpha_is_padding = false;
    // What the file holds and the texels do not, if anything. Equal texels then do not make equal files.
    std::string loss;
};

enum class PictureFile { png, exr, npy, raw };

// By the extension, in any letter case. Anything unknown is raw.
PictureFile picture_file_of(const std::filesystem::path& path);

// The inverse of TexelFormat::name(), in any letter case. It also takes d4r's "rgb10a2".
std::optional<TexelFormat> texel_format_named(std::string_view name);

// What raw texels do not say about themselves.
struct RawLayout {
    std::uint32_t width = 0;  // 0: not given
    std::uint32_t height = 0;
    std::optional<TexelFormat> texel;  // if not given, the file's extension must name it, as in "color.rgba16f"

    // These read "1280x720" and "rgba16f", and throw Error, naming `option`, for anything else.
    void set_size(std::string_view size, std::string_view option);
    void set_format(std::string_view format, std::string_view option);
};

// Throws Error with the path. Values are kept bit for bit, unless Picture::loss says otherwise.
Picture read_picture(const std::filesystem::path& path, const RawLayout& layout = {});
// The extension picks the kind of file.
void write_picture(const std::filesystem::path& path, const ImageShape& shape, ByteView texels);

// PNG holds 8- and 16-bit unsigned channels as they are. The others become 16 bits: floats clipped to [0, 1] with NaN
// as 0 and no transfer curve, signed channels with their zero at mid-grey. Two channels become red and green.
Bytes encode_png(const ImageShape& shape, ByteView texels);
Picture decode_png(ByteView file);

// EXR holds f16, f32 and u32 as they are, and the others as the floats that decode_texels() gives.
Bytes encode_exr(const ImageShape& shape, ByteView texels);
Picture decode_exr(ByteView file);

// For decoders: the shape of a picture that a file claims. Throws Error if it is empty or too large to believe.
ImageShape picture_shape(std::uint64_t width, std::uint64_t height, TexelFormat texel);
// For encoders. Throws Error unless the texels are exactly one plane of the shape.
void check_one_plane(const ImageShape& shape, ByteView texels);

}  // namespace d4r
