// Chooses a stand-in's format, and converts texels to and from it.
#include "formats/image_window.h"

#include <algorithm>

#include "formats/numbers.h"
#include "formats/packed_formats.h"
#include "formats/texels.h"

namespace d4r {
namespace {

constexpr std::uint32_t float_one = 0x3f800000;
// The high half of a resource view's format. The low half has a hexadecimal digit for each component, red lowest.
constexpr std::uint32_t window_mark = 0x10000;

TexelFormat with_four_channels(const TexelFormat& texel) {
    const bool is_small = texel.channel_bits() == 8;
    if (texel.channels == 4) {
        return texel;
    }
    switch (texel.kind()) {
        case ChannelKind::unorm: return {is_small ? ChannelFormat::unorm8x4 : ChannelFormat::unorm16x4, 4};
        case ChannelKind::snorm: return {is_small ? ChannelFormat::snorm8x4 : ChannelFormat::snorm16x4, 4};
        default: return {texel.format, 4};
    }
}

std::uint32_t load_channel(const TexelFormat& format, const std::byte* texel, unsigned channel) {
    const BitField field = channel_field(format, channel);
    std::uint32_t word = 0;
    if (is_packed(format)) {
        std::memcpy(&word, texel, sizeof word);
        return field.of(word);
    }
    std::memcpy(&word, texel + field.shift / 8, field.bits / 8);
    return word;
}

void store_channel(const TexelFormat& format, std::byte* texel, unsigned channel, std::uint32_t code) {
    const BitField field = channel_field(format, channel);
    if (!is_packed(format)) {
        std::memcpy(texel + field.shift / 8, &code, field.bits / 8);
        return;
    }
    const std::uint32_t mask = field.of(~0U) << field.shift;
    std::uint32_t word = 0;
    std::memcpy(&word, texel, sizeof word);
    word = (word & ~mask) | (code << field.shift & mask);
    std::memcpy(texel, &word, sizeof word);
}

std::uint32_t code_of_one(const TexelFormat& texel) {
    const std::uint32_t bits = texel.channel_bits();
    switch (texel.kind()) {
        case ChannelKind::floating: return bits == 16 ? 0x3c00 : float_one;
        case ChannelKind::unorm: return (1U << bits) - 1;
        case ChannelKind::snorm: return (1U << (bits - 1)) - 1;
        default: return 1;
    }
}

// What sust.p leaves in a float of 11 or 10 bits, from what it leaves in an f16.
std::uint32_t narrow_float(std::uint32_t half, unsigned bits) {
    const std::uint32_t magnitude = half & 0x7fff;
    const std::uint32_t code = magnitude >> (15 - bits);
    if (magnitude > 0x7c00) {
        return std::max(code, (0x7c00U >> (15 - bits)) + 1);
    }
    return half == magnitude ? code : 0;
}

}  // namespace

ResourceView as_resource_view(const ImageWindow& window) {
    ResourceView view{.format = window_mark, .first_level = window.first_level, .first_layer = window.first_layer};
    for (unsigned channel = 0; channel < 4; ++channel) {
        view.format |= static_cast<std::uint32_t>(window.components[channel]) << 4 * channel;
    }
    return view;
}

std::optional<ImageWindow> window_of(const ImageDescription& description) {
    if (!description.view || (description.view->format & 0xffff0000) != window_mark) {
        return std::nullopt;
    }
    ImageWindow window{description.view->first_level, description.view->first_layer};
    for (unsigned channel = 0; channel < 4; ++channel) {
        window.components[channel] = Component{description.view->format >> 4 * channel & 15};
    }
    return window;
}

std::array<Component, 4> plain_components(const TexelFormat& texel) {
    const bool has_alpha = texel.channels == 4 && channel_field(texel, 3).bits != 0;
    return {Component::red, texel.channels > 1 ? Component::green : Component::zero,
            texel.channels > 2 ? Component::blue : Component::zero, has_alpha ? Component::alpha : Component::one};
}

bool window_fits(const ImageDescription& description, const ImageShape& array) {
    const ImageShape& shape = description.shape;
    const ImageWindow window = window_of(description).value();
    if (description.storage != ImageStorage::array || !shape.texel.is_known() || !array.texel.is_known() ||
        shape.texel.texel_bytes() != array.texel.texel_bytes() ||
        !fits_within(window.first_level, shape.level_count(), std::min(array.level_count(), 32U))) {
        return false;
    }
    for (std::uint32_t level = 0; level < shape.level_count(); ++level) {
        const LevelExtent part = shape.extent(level);
        const LevelExtent whole = array.extent(window.first_level + level);
        if (part.width != whole.width || part.height != whole.height ||
            !fits_within(window.first_layer, part.slices, whole.slices)) {
            return false;
        }
    }
    const std::array<Component, 4> present = plain_components(shape.texel);
    return std::ranges::all_of(window.components, [&](Component component) {
        return component == Component::zero || component == Component::one ||
               std::ranges::find(present, component) != present.end();
    });
}

TexelFormat storage_format(const TexelFormat& texel) {
    return is_vulkan_only(texel) ? TexelFormat{ChannelFormat::unsigned32, 1} : texel;
}

TexelFormat holding_format(const TexelFormat& texel) {
    if (texel.format == vulkan_format::bgra8) {
        return {ChannelFormat::unorm8x4, 4};
    }
    if (texel.format == vulkan_format::bgr10_a2) {
        return {ChannelFormat::unorm10_10_10_2, 4};
    }
    if (texel.format == vulkan_format::depth24) {
        return {ChannelFormat::float32, 1};
    }
    return is_vulkan_only(texel) ? TexelFormat{ChannelFormat::float16, 4} : texel;
}

ImageShape holding_shape(ImageShape shape) {
    shape.texel = holding_format(shape.texel);
    return shape;
}

Bytes holding_texels(const ImageShape& shape, ByteView texels) {
    const ImageWindow whole{.components = plain_components(shape.texel)};
    const StandIn stand_in({.shape = shape, .view = as_resource_view(whole)}, shape, {.alpha = false});
    Bytes held(stand_in.description().byte_size());
    stand_in.fill(texels, held);
    return held;
}

StandIn::StandIn(const ImageDescription& viewed, const ImageShape& array, const ImageAccess& access)
    : array_(array), viewed_(viewed.shape.texel), window_(window_of(viewed).value()), plain_(viewed) {
    plain_.view.reset();
    array_.texel = storage_format(array.texel);
    if (viewed.kind == ObjectKind::texture) {
        plan_texture(access.alpha);
    } else {
        plan_surface(access);
    }
    if (offset_in_array()) {
        const bool is_whole = plain_.shape.level_count() == array.level_count();
        plain_.storage = is_whole ? ImageStorage::array : ImageStorage::array_level;
        plain_.shape.flags = array.flags;
    }
}

void StandIn::plan_texture(bool uses_alpha) {
    std::array<Component, 4>& components = window_.components;
    std::array<Component, 4> in_cuda = plain_components(viewed_);
    in_cuda[3] = viewed_.channels < 4 ? Component::zero : in_cuda[3];
    if (!uses_alpha) {
        components[3] = in_cuda[3];
    }
    const bool is_swizzled = components != in_cuda;
    converts_ = is_swizzled || is_vulkan_only(viewed_);
    plain_.shape.texel = is_swizzled ? with_four_channels(holding_format(viewed_)) : holding_format(viewed_);

    // Alpha has fewer bits in one format, and no curve in the other.
    const bool is_srgb = (plain_.sampler.flags & Sampler::srgb) != 0;
    const bool alpha_is_special = is_packed(plain_.shape.texel) || is_srgb;
    const std::array<std::uint32_t, 4> border = plain_.sampler.border_bits;
    const bool is_integer = viewed_.kind() <= ChannelKind::signed_integer;
    for (unsigned channel = 0; channel < 4 && converts_; ++channel) {
        const Component source = components[channel];
        if (alpha_is_special && source <= Component::alpha && (source == Component::alpha) != (channel == 3)) {
            fail("its swizzle moves a channel to or from the alpha of {}{}", viewed_.name(), is_srgb ? " (sRGB)" : "");
        }
        const std::uint32_t constant = source == Component::zero ? 0 : is_integer ? 1 : float_one;
        plain_.sampler.border_bits[channel] =
            source <= Component::alpha ? border[static_cast<unsigned>(source)] : constant;
    }
}

void StandIn::plan_surface(const ImageAccess& access) {
    window_.components = plain_components(viewed_);
    if (!access.formatted) {
        // Bytes are bytes, whatever the format.
        plain_.shape.texel = array_.texel;
    } else if (is_vulkan_only(viewed_)) {
        if (access.bytes || viewed_.format > vulkan_format::rg11_b10) {
            fail("CUDA has no {} surfaces, and the kernel may use this one both by bytes and by channels",
                 viewed_.name());
        }
        converts_ = true;
        plain_.shape.texel = holding_format(viewed_);
    }
}

std::optional<std::uint64_t> StandIn::offset_in_array() const {
    constexpr std::uint32_t geometry = ImageShape::layered | ImageShape::cubemap;
    const ImageShape& shape = plain_.shape;
    if (converts_ || shape.texel != array_.texel || (shape.flags & geometry) != (array_.flags & geometry) ||
        (shape.depth == 0) != (array_.depth == 0) || (shape.mip_levels != 0 && shape.mip_levels != array_.mip_levels) ||
        shape.extent(0).slices != array_.extent(window_.first_level).slices) {
        return std::nullopt;
    }
    return array_.level_offset(window_.first_level);
}

// In the stand-in's encoding.
std::uint32_t StandIn::channel_of(const std::byte* texel, Component component) const {
    if (component > Component::alpha) {
        return component == Component::one ? code_of_one(plain_.shape.texel) : 0;
    }
    const auto channel = static_cast<unsigned>(component);
    if (viewed_.format == vulkan_format::rg11_b10) {
        return load_channel(viewed_, texel, channel) << (15 - channel_field(viewed_, channel).bits);
    }
    if (viewed_.format == vulkan_format::rgb9_e5 || viewed_.format == vulkan_format::depth24) {
        std::array<float, 4> values{};
        decode_texels(viewed_, {texel, 4}, std::span(values).first(viewed_.channels));
        return viewed_.channels == 1 ? std::bit_cast<std::uint32_t>(values[0]) : encode_f16(values[channel]);
    }
    return load_channel(viewed_, texel, channel);
}

// visit(offset in the array, offset in the stand-in, texels)
template <typename Visit>
void StandIn::for_each_level(const Visit& visit) const {
    for (std::uint32_t level = 0; level < plain_.shape.level_count(); ++level) {
        const LevelExtent extent = plain_.shape.extent(level);
        const std::uint64_t slice_texels = std::uint64_t{extent.width} * extent.height;
        const std::uint64_t skipped = window_.first_layer * slice_texels * viewed_.texel_bytes();
        visit(array_.level_offset(window_.first_level + level) + skipped, plain_.shape.level_offset(level),
              slice_texels * extent.slices);
    }
}

void StandIn::fill(ByteView array, MutableByteView texels) const {
    const TexelFormat& plain = plain_.shape.texel;
    const std::uint64_t source_bytes = viewed_.texel_bytes();
    const std::uint64_t plain_bytes = plain.texel_bytes();
    for_each_level([&](std::uint64_t in_array, std::uint64_t in_plain, std::uint64_t count) {
        const ByteView from = slice(array, in_array, count * source_bytes);
        const MutableByteView to = slice(texels, in_plain, count * plain_bytes);
        if (!converts_) {
            std::ranges::copy(from, to.begin());
        }
        for (std::uint64_t index = 0; converts_ && index < count; ++index) {
            for (unsigned channel = 0; channel < plain.channels; ++channel) {
                const std::uint32_t code = channel_of(&from[index * source_bytes], window_.components[channel]);
                store_channel(plain, &to[index * plain_bytes], channel, code);
            }
        }
    });
}

void StandIn::write_back(ByteView before, ByteView after, MutableByteView array) const {
    const TexelFormat& plain = plain_.shape.texel;
    const std::uint64_t array_bytes = viewed_.texel_bytes();
    const std::uint64_t plain_bytes = plain.texel_bytes();
    const bool narrows = viewed_.format == vulkan_format::rg11_b10;
    for_each_level([&](std::uint64_t in_array, std::uint64_t in_plain, std::uint64_t count) {
        const ByteView old = slice(before, in_plain, count * plain_bytes);
        const ByteView now = slice(after, in_plain, count * plain_bytes);
        const MutableByteView to = slice(array, in_array, count * array_bytes);
        for (std::uint64_t index = 0; index < count; ++index) {
            const std::byte* const texel = &now[index * plain_bytes];
            if (std::memcmp(&old[index * plain_bytes], texel, plain_bytes) == 0) {
                continue;
            }
            if (!converts_) {
                std::memcpy(&to[index * array_bytes], texel, array_bytes);
            }
            for (unsigned channel = 0; converts_ && channel < (narrows ? 3 : 4); ++channel) {
                const std::uint32_t code = load_channel(plain, texel, channel);
                store_channel(viewed_, &to[index * array_bytes], channel,
                              narrows ? narrow_float(code, channel_field(viewed_, channel).bits) : code);
            }
        }
    });
}

std::optional<std::uint64_t> StandIn::place_of(std::uint64_t in_array) const {
    const TexelFormat& plain = plain_.shape.texel;
    const std::uint64_t array_bytes = viewed_.texel_bytes();
    std::uint64_t within = in_array % array_bytes;
    for (unsigned channel = 0; converts_ && channel < viewed_.channels; ++channel) {
        const BitField field = channel_field(viewed_, channel);
        if (8 * (in_array % array_bytes) + 4 - field.shift < field.bits) {
            within = channel_field(plain, channel).shift / 8;
        }
    }
    std::optional<std::uint64_t> place;
    for_each_level([&](std::uint64_t start, std::uint64_t in_plain, std::uint64_t count) {
        if (in_array - start < count * array_bytes) {
            place = in_plain + (in_array - start) / array_bytes * plain.texel_bytes() + within;
        }
    });
    return place;
}

std::uint64_t StandIn::origin_of(std::uint64_t in_stand_in) const {
    const TexelFormat& plain = plain_.shape.texel;
    const std::uint64_t plain_bytes = plain.texel_bytes();
    std::uint64_t within = in_stand_in % plain_bytes;
    if (converts_) {
        const auto source = static_cast<unsigned>(window_.components[within * plain.channels / plain_bytes]);
        within = source < viewed_.channels ? channel_field(viewed_, source).shift / 8 : 0;
    }
    std::uint64_t origin = 0;
    for_each_level([&](std::uint64_t in_array, std::uint64_t start, std::uint64_t count) {
        if (in_stand_in - start < count * plain_bytes) {
            origin = in_array + (in_stand_in - start) / plain_bytes * viewed_.texel_bytes() + within;
        }
    });
    return origin;
}

}  // namespace d4r
