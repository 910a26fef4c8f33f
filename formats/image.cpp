// Sizes, layouts and names of image formats and shapes.
#include "formats/image.h"

#include <algorithm>

#include "formats/error.h"
#include "formats/ids.h"
#include "formats/packed_formats.h"

namespace d4r {
namespace {

struct FormatTraits {
    ChannelFormat format;
    ChannelKind kind;
    std::uint32_t bits;
    std::uint32_t fixed_channels;  // 0 where the descriptor chooses
    const char* suffix;            // or the whole name of a packed format
};

constexpr FormatTraits format_traits[] = {
    {ChannelFormat::unsigned8, ChannelKind::unsigned_integer, 8, 0, "u"},
    {ChannelFormat::unsigned16, ChannelKind::unsigned_integer, 16, 0, "u"},
    {ChannelFormat::unsigned32, ChannelKind::unsigned_integer, 32, 0, "u"},
    {ChannelFormat::signed8, ChannelKind::signed_integer, 8, 0, "i"},
    {ChannelFormat::signed16, ChannelKind::signed_integer, 16, 0, "i"},
    {ChannelFormat::signed32, ChannelKind::signed_integer, 32, 0, "i"},
    {ChannelFormat::float16, ChannelKind::floating, 16, 0, "f"},
    {ChannelFormat::float32, ChannelKind::floating, 32, 0, "f"},
    {ChannelFormat::unorm10_10_10_2, ChannelKind::unorm, 10, 4, "rgb10_a2"},
    {ChannelFormat::unorm8x1, ChannelKind::unorm, 8, 1, ""},
    {ChannelFormat::unorm8x2, ChannelKind::unorm, 8, 2, ""},
    {ChannelFormat::unorm8x4, ChannelKind::unorm, 8, 4, ""},
    {ChannelFormat::unorm16x1, ChannelKind::unorm, 16, 1, ""},
    {ChannelFormat::unorm16x2, ChannelKind::unorm, 16, 2, ""},
    {ChannelFormat::unorm16x4, ChannelKind::unorm, 16, 4, ""},
    {ChannelFormat::snorm8x1, ChannelKind::snorm, 8, 1, "_snorm"},
    {ChannelFormat::snorm8x2, ChannelKind::snorm, 8, 2, "_snorm"},
    {ChannelFormat::snorm8x4, ChannelKind::snorm, 8, 4, "_snorm"},
    {ChannelFormat::snorm16x1, ChannelKind::snorm, 16, 1, "_snorm"},
    {ChannelFormat::snorm16x2, ChannelKind::snorm, 16, 2, "_snorm"},
    {ChannelFormat::snorm16x4, ChannelKind::snorm, 16, 4, "_snorm"},
    {vulkan_format::bgra8, ChannelKind::unorm, 8, 4, "bgra8"},
    {vulkan_format::bgr10_a2, ChannelKind::unorm, 10, 4, "bgr10_a2"},
    {vulkan_format::rg11_b10, ChannelKind::floating, 11, 4, "rg11_b10f"},
    {vulkan_format::rgb9_e5, ChannelKind::floating, 9, 4, "rgb9_e5"},
    {vulkan_format::depth24, ChannelKind::unorm, 24, 1, "depth24"},
};

// Far above any device's memory, and far below where the products of 32-bit extents overflow.
constexpr std::uint64_t largest_image_bytes = std::uint64_t{1} << 44;

const FormatTraits* find_traits(const TexelFormat& texel) {
    if (texel.channels != 1 && texel.channels != 2 && texel.channels != 4) {
        return nullptr;
    }
    for (const FormatTraits& traits : format_traits) {
        if (traits.format == texel.format && (traits.fixed_channels == 0 || traits.fixed_channels == texel.channels)) {
            return &traits;
        }
    }
    return nullptr;
}

const FormatTraits& known_traits(const TexelFormat& texel) {
    const FormatTraits* traits = find_traits(texel);
    if (traits == nullptr) {
        fail("array {} is not supported", texel.name());
    }
    return *traits;
}

std::uint64_t bounded_product(std::uint64_t left, std::uint64_t right) {
    if (right != 0 && left > largest_image_bytes / right) {
        fail("an image of more than {} is not possible", byte_count_text(largest_image_bytes));
    }
    return left * right;
}

}  // namespace

bool TexelFormat::is_known() const {
    return find_traits(*this) != nullptr;
}

ChannelKind TexelFormat::kind() const {
    return known_traits(*this).kind;
}

std::uint32_t TexelFormat::channel_bits() const {
    return known_traits(*this).bits;
}

std::uint32_t TexelFormat::texel_bytes() const {
    const std::uint32_t bits = channel_bits();
    return is_packed(*this) ? 4 : channels * bits / 8;
}

std::string TexelFormat::name() const {
    const FormatTraits* traits = find_traits(*this);
    if (traits == nullptr) {
        return text("format {} with {}", raw(format), counted(channels, "channel"));
    }
    if (is_packed(*this)) {
        return traits->suffix;
    }
    return text("{}{}{}", std::string_view("rgba", channels), traits->bits, traits->suffix);
}

LevelExtent ImageShape::extent(std::uint32_t level) const {
    const auto shrink = [level](std::uint32_t size) { return level < 32 ? std::max(size >> level, 1U) : 1U; };
    const bool slices_are_layers = (flags & (layered | cubemap)) != 0;
    return {shrink(width), shrink(height), slices_are_layers ? std::max(depth, 1U) : shrink(depth)};
}

std::uint64_t ImageShape::level_offset(std::uint32_t level) const {
    if (level > 32) {
        fail("an image with {} mip levels is not possible", level);
    }
    std::uint64_t offset = 0;
    for (std::uint32_t earlier = 0; earlier < level; ++earlier) {
        const LevelExtent size = extent(earlier);
        const std::uint64_t row_bytes = std::uint64_t{size.width} * texel.texel_bytes();
        offset += bounded_product(bounded_product(row_bytes, size.height), size.slices);
    }
    return offset;
}

std::string ImageShape::name() const {
    std::string result = text("{}", width);
    for (const std::uint32_t size : {height, depth}) {
        if (size != 0) {
            result += text("x{}", size);
        }
    }
    result += " " + texel.name();
    if ((flags & cubemap) != 0) {
        result += " cube";
    }
    if ((flags & layered) != 0) {
        result += " layered";
    }
    return mip_levels > 1 ? text("{}, {} levels", result, mip_levels) : result;
}

TexelFormat ImageDescription::viewed_texel() const {
    // CUresourceViewFormat lists these in order from 1, each with 1, 2 and 4 channels. The block-compressed ones
    // follow.
    constexpr ChannelFormat view_formats[] = {
        ChannelFormat::unsigned8,  ChannelFormat::signed8,  ChannelFormat::unsigned16, ChannelFormat::signed16,
        ChannelFormat::unsigned32, ChannelFormat::signed32, ChannelFormat::float16,    ChannelFormat::float32,
    };
    if (!view || view->format == 0) {
        return shape.texel;
    }
    const std::uint32_t index = view->format - 1;
    if (index / 3 >= std::size(view_formats)) {
        fail("resource view format {} (block-compressed) is not supported here; use --backend cuda", index + 1);
    }
    const TexelFormat viewed{view_formats[index / 3], 1U << index % 3};
    if (viewed.texel_bytes() != shape.texel.texel_bytes()) {
        fail("its resource view reads the texels as {}, which has another size", viewed.name());
    }
    return viewed;
}

std::uint64_t ImageDescription::byte_size() const {
    if (storage != ImageStorage::pitched) {
        return shape.byte_size();
    }
    const LevelExtent size = shape.extent(0);
    return bounded_product(row_pitch, size.height - 1) + std::uint64_t{size.width} * shape.texel.texel_bytes();
}

}  // namespace d4r
