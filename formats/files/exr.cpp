// OpenEXR through TinyEXR: one part, in scanlines or tiles.
#include <tinyexr.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>

#include "formats/files/picture.h"
#include "formats/image_window.h"
#include "formats/packed_formats.h"
#include "formats/texels.h"

namespace d4r {
namespace {

struct LoadedExr {
    LoadedExr() {
        InitEXRHeader(&header);
        InitEXRImage(&image);
    }
    ~LoadedExr() {
        FreeEXRImage(&image);
        FreeEXRHeader(&header);
    }
    LoadedExr(const LoadedExr&) = delete;
    LoadedExr& operator=(const LoadedExr&) = delete;

    EXRHeader header;
    EXRImage image;
};

[[noreturn]] void fail_with_exr_message(std::string_view what, const char* message) {
    std::string reason = message == nullptr ? "no reason given" : message;
    FreeEXRErrorMessage(message);
    reason.erase(reason.find_last_not_of(".\n ") + 1);
    fail("{}: {}", what, reason);
}

// The file's channel for each of the picture's: R, G, B and A as far as they go, or else the only one.
std::vector<int> exr_channels(const EXRHeader& header) {
    const auto named = [&header](std::string_view name) {
        for (int channel = 0; channel < header.num_channels; ++channel) {
            if (header.channels[channel].name == name) {
                return channel;
            }
        }
        return -1;
    };
    std::vector<int> channels;
    for (const char* name : {"R", "G", "B", "A"}) {
        if (named(name) < 0) {
            break;
        }
        channels.push_back(named(name));
    }
    if (channels.empty() && header.num_channels != 1) {
        fail("none of its {} channels is named R; save one layer as R, G, B and A", header.num_channels);
    }
    return channels.empty() ? std::vector{0} : channels;
}

std::string unread_channels(const EXRHeader& header, const std::vector<int>& channels) {
    std::string names;
    for (int channel = 0; channel < header.num_channels; ++channel) {
        if (std::ranges::find(channels, channel) == channels.end()) {
            names += text("{}{}", names.empty() ? "" : ", ", std::string_view(header.channels[channel].name));
        }
    }
    return names.empty() ? names : "these channels are not read: " + names;
}

ChannelFormat exr_format(EXRHeader& header, const std::vector<int>& channels) {
    const auto count_of = [&](int type) {
        return static_cast<std::size_t>(
            std::ranges::count_if(channels, [&](int channel) { return header.pixel_types[channel] == type; }));
    };
    if (count_of(TINYEXR_PIXELTYPE_HALF) == channels.size()) {
        return ChannelFormat::float16;
    }
    if (count_of(TINYEXR_PIXELTYPE_UINT) == channels.size()) {
        return ChannelFormat::unsigned32;
    }
    if (count_of(TINYEXR_PIXELTYPE_HALF) + count_of(TINYEXR_PIXELTYPE_FLOAT) != channels.size()) {
        fail("its channels mix integers and floats");
    }
    for (const int channel : channels) {
        header.requested_pixel_types[channel] = TINYEXR_PIXELTYPE_FLOAT;
    }
    return ChannelFormat::float32;
}

// TinyEXR allocates every channel of every tile before it looks at the data.
void check_claimed_size(const EXRHeader& header, const ImageShape& shape, std::uint64_t file_bytes) {
    constexpr double highest_ratio = 4096;  // of a stored half to its float, twice what any of the codecs reaches
    constexpr double allowance = 16 << 20;  // for tiles that are larger than the image
    const auto padded = [&header](std::uint32_t size, int tile) {
        return static_cast<double>(header.tiled != 0 && tile > 0 ? round_up(size, tile) : size);
    };
    const double claimed = padded(shape.width, header.tile_size_x) * padded(shape.height, header.tile_size_y) *
                           header.num_channels * sizeof(float);
    if (claimed > highest_ratio * static_cast<double>(file_bytes) + allowance) {
        fail("it is not a sound EXR file: it ends early, for an image of {}", shape.name());
    }
}

// A tile, or the whole image.
struct ExrRegion {
    unsigned char** planes;
    std::int64_t left, top, width, height, stride;
};

void interleave(const ExrRegion& region, const std::vector<int>& channels, Picture& picture) {
    const ImageShape& shape = picture.shape;
    if (region.planes == nullptr || std::min({region.left, region.top, region.width, region.height}) < 0 ||
        region.left + region.width > shape.width || region.top + region.height > shape.height) {
        fail("it is not a sound EXR file: a tile lies outside the image");
    }
    const std::size_t bytes = shape.texel.channel_bits() / 8;
    const std::uint32_t one = bytes == 2 ? 0x3c00 : shape.texel.format == ChannelFormat::float32 ? 0x3f800000 : 0;
    for (std::int64_t y = 0; y < region.height; ++y) {
        std::byte* next =
            &picture.texels[((region.top + y) * shape.width + region.left) * shape.texel.channels * bytes];
        for (std::int64_t x = 0; x < region.width; ++x) {
            for (const int channel : channels) {
                std::memcpy(next, region.planes[channel] + (y * region.stride + x) * bytes, bytes);
                next += bytes;
            }
            if (picture.alpha_is_padding) {
                std::memcpy(next, &one, bytes);
                next += bytes;
            }
        }
    }
}

}  // namespace

Bytes encode_exr(const ImageShape& shape, ByteView texels) {
    if (is_vulkan_only(shape.texel)) {
        return encode_exr(holding_shape(shape), holding_texels(shape, texels));
    }
    check_one_plane(shape, texels);
    const TexelFormat& texel = shape.texel;
    const std::size_t count = texels.size() / texel.texel_bytes();
    const bool half = texel.format == ChannelFormat::float16;
    const bool integer = texel.format == ChannelFormat::unsigned32;
    std::vector<float> values;
    if (texel.kind() != ChannelKind::floating && !integer) {
        values.resize(count * texel.channels);
        decode_texels(texel, texels, values);
        texels = std::as_bytes(std::span(values));
    }
    const std::size_t bytes = half ? 2 : 4;
    std::vector<int> types(texel.channels, half      ? TINYEXR_PIXELTYPE_HALF
                                           : integer ? TINYEXR_PIXELTYPE_UINT
                                                     : TINYEXR_PIXELTYPE_FLOAT);
    // The format lists channels by name, which is the reverse of their order in a texel.
    std::vector<EXRChannelInfo> names(texel.channels);
    std::vector<unsigned char> planar(texels.size());
    std::vector<unsigned char*> planes;
    for (std::size_t plane = 0; plane < texel.channels; ++plane) {
        const std::size_t channel = texel.channels - 1 - plane;
        names[plane].name[0] = texel.channels == 1 ? 'Y' : "RGBA"[channel];
        planes.push_back(&planar[plane * count * bytes]);
        for (std::size_t index = 0; index < count; ++index) {
            std::memcpy(planes[plane] + index * bytes, &texels[(index * texel.channels + channel) * bytes], bytes);
        }
    }

    EXRHeader header;
    InitEXRHeader(&header);
    header.num_channels = static_cast<int>(texel.channels);
    header.channels = names.data();
    header.pixel_types = header.requested_pixel_types = types.data();
    header.compression_type = TINYEXR_COMPRESSIONTYPE_ZIP;
    EXRImage image;
    InitEXRImage(&image);
    image.num_channels = header.num_channels;
    image.images = planes.data();
    image.width = static_cast<int>(shape.width);
    image.height = static_cast<int>(std::max(shape.height, 1U));

    unsigned char* memory = nullptr;
    const char* message = nullptr;
    const std::size_t size = SaveEXRImageToMemory(&image, &header, &memory, &message);
    const std::unique_ptr<unsigned char, decltype(&std::free)> owner(memory, &std::free);
    if (size == 0 || memory == nullptr) {
        fail_with_exr_message("cannot make an EXR file", message);
    }
    return copy_of(std::as_bytes(std::span(memory, size)));
}

Picture decode_exr(ByteView file) {
    const auto* memory = reinterpret_cast<const unsigned char*>(file.data());
    EXRVersion version;
    if (ParseEXRVersionFromMemory(&version, memory, file.size()) != TINYEXR_SUCCESS) {
        fail("it is not an EXR file");
    }
    if (version.multipart != 0 || version.non_image != 0) {
        fail("deep and multi-part EXR files are not supported; save one flat image");
    }
    constexpr std::string_view unreadable = "it is damaged, or compressed other than by RLE, ZIP or PIZ";
    LoadedExr exr;
    const char* message = nullptr;
    if (ParseEXRHeaderFromMemory(&exr.header, &version, memory, file.size(), &message) != TINYEXR_SUCCESS) {
        fail_with_exr_message(unreadable, message);
    }
    const std::vector<int> channels = exr_channels(exr.header);
    const EXRBox2i& window = exr.header.data_window;
    const std::int64_t width = std::max<std::int64_t>(std::int64_t{window.max_x} - window.min_x + 1, 0);
    const std::int64_t height = std::max<std::int64_t>(std::int64_t{window.max_y} - window.min_y + 1, 0);
    const TexelFormat texel{exr_format(exr.header, channels),
                            static_cast<std::uint32_t>(std::bit_ceil(channels.size()))};
    Picture picture{
        picture_shape(width, height, texel), {}, channels.size() == 3, unread_channels(exr.header, channels)};
    check_claimed_size(exr.header, picture.shape, file.size());
    if (LoadEXRImageFromMemory(&exr.image, &exr.header, memory, file.size(), &message) != TINYEXR_SUCCESS) {
        InitEXRImage(&exr.image);  // TinyEXR has freed it, but leaves the pointers
        fail_with_exr_message(unreadable, message);
    }
    picture.texels.resize(picture.shape.byte_size());
    if (exr.header.tiled == 0) {
        interleave({exr.image.images, 0, 0, width, height, width}, channels, picture);
    }
    for (const EXRTile& tile : std::span(exr.image.tiles, exr.header.tiled == 0 ? 0 : exr.image.num_tiles)) {
        interleave(
            {tile.images, std::int64_t{tile.offset_x} * exr.header.tile_size_x,
             std::int64_t{tile.offset_y} * exr.header.tile_size_y, tile.width, tile.height, exr.header.tile_size_x},
            channels, picture);
    }
    return picture;
}

}  // namespace d4r
