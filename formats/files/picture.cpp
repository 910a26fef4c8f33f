// Picks a codec by a file's name, and reads raw texels.
#include "formats/files/picture.h"

#include <algorithm>
#include <charconv>

#include "formats/files.h"
#include "formats/files/npy.h"
#include "formats/ids.h"
#include "formats/packed_formats.h"
#include "formats/words.h"

namespace d4r {
namespace {

constexpr std::uint64_t largest_picture_bytes = std::uint64_t{1} << 32;

std::string extension_of(const std::filesystem::path& path) {
    const std::string extension = path.extension().string();
    return words::lower_case(extension.empty() ? extension : extension.substr(1));
}

bool read_extent(std::string_view digits, std::uint32_t& extent) {
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), extent);
    return error == std::errc() && end == digits.data() + digits.size() && extent != 0;
}

Picture raw_picture(Bytes file, const std::string& extension, const RawLayout& layout) {
    const std::optional<TexelFormat> texel = layout.texel ? layout.texel : texel_format_named(extension);
    if (layout.width == 0 || !texel) {
        fail("raw texels do not say their {}",
             texel ? "size; give --size WxH" : "size and format; give --size WxH and --format");
    }
    const ImageShape shape = picture_shape(layout.width, layout.height, *texel);
    if (shape.byte_size() != file.size()) {
        fail("it has {}, but a {} image has {}", counted(file.size(), "byte"), shape.name(), shape.byte_size());
    }
    return {shape, std::move(file)};
}

}  // namespace

PictureFile picture_file_of(const std::filesystem::path& path) {
    const std::string extension = extension_of(path);
    if (extension == "png") {
        return PictureFile::png;
    }
    if (extension == "exr") {
        return PictureFile::exr;
    }
    return extension == "npy" ? PictureFile::npy : PictureFile::raw;
}

std::optional<TexelFormat> texel_format_named(std::string_view name) {
    const std::string wanted = words::lower_case(name);
    const auto next = [](std::uint32_t format) {
        return format == raw(ChannelFormat::snorm16x4) ? raw(vulkan_format::bgra8) : format + 1;
    };
    for (std::uint32_t format = 1; format <= raw(vulkan_format::depth24); format = next(format)) {
        for (const std::uint32_t channels : {1, 2, 4}) {
            const TexelFormat texel{ChannelFormat{format}, channels};
            if (texel.is_known() && texel.name() == (wanted == "rgb10a2" ? "rgb10_a2" : wanted)) {
                return texel;
            }
        }
    }
    return std::nullopt;
}

void RawLayout::set_size(std::string_view size, std::string_view option) {
    const std::size_t cross = size.find_first_of("xX");
    if (cross == std::string_view::npos || !read_extent(size.substr(0, cross), width) ||
        !read_extent(size.substr(cross + 1), height)) {
        fail("{} {}: expected a width and a height, such as 1280x720", option, size);
    }
}

void RawLayout::set_format(std::string_view format, std::string_view option) {
    texel = texel_format_named(format);
    if (!texel) {
        fail("{} {}: expected a texel format, such as rgba16f, rg16f, r32f, rgba8, rgba8_snorm, r16u or rgb10_a2",
             option, format);
    }
}

ImageShape picture_shape(std::uint64_t width, std::uint64_t height, TexelFormat texel) {
    if (width == 0 || height == 0) {
        fail("an image of {}x{} is empty", width, height);
    }
    if (std::max(width, height) > UINT32_MAX || width * height > largest_picture_bytes / texel.texel_bytes()) {
        fail("an image of {}x{} is over the limit of {}", width, height, byte_count_text(largest_picture_bytes));
    }
    return {texel, static_cast<std::uint32_t>(width), static_cast<std::uint32_t>(height)};
}

void check_one_plane(const ImageShape& shape, ByteView texels) {
    if (picture_shape(shape.width, std::max(shape.height, 1U), shape.texel).byte_size() != texels.size()) {
        fail("{} bytes are not one plane of a {} image", texels.size(), shape.name());
    }
}

Picture read_picture(const std::filesystem::path& path, const RawLayout& layout) {
    Bytes file = read_file(path);
    try {
        switch (picture_file_of(path)) {
            case PictureFile::png: return decode_png(file);
            case PictureFile::exr: return decode_exr(file);
            case PictureFile::npy: return picture_of(decode_npy(file));
            default: return raw_picture(std::move(file), extension_of(path), layout);
        }
    } catch (const Error& error) {
        fail("{}: {}", path.string(), error.what());
    }
}

void write_picture(const std::filesystem::path& path, const ImageShape& shape, ByteView texels) {
    switch (picture_file_of(path)) {
        case PictureFile::png: return write_file(path, encode_png(shape, texels));
        case PictureFile::exr: return write_file(path, encode_exr(shape, texels));
        case PictureFile::npy: return write_file(path, encode_npy(array_of(shape, texels)));
        default: return write_file(path, texels);
    }
}

}  // namespace d4r
