// The table of formats, and CUDA's rules for reading an array through a texture.
#include "replay/vulkan/image_formats.h"

namespace d4r::replay::vulkan {
namespace {

// Vulkan's two-channel sRGB format decodes both channels, and CUDA's only the first, so it is left out.
constexpr ImageFormat image_formats[] = {
    {VK_FORMAT_R8_UINT, spv::ImageFormatR8ui, "r8ui", Reading::unsigned_integer, 1, 8},
    {VK_FORMAT_R8_SINT, spv::ImageFormatR8i, "r8i", Reading::signed_integer, 1, 8},
    {VK_FORMAT_R8_UNORM, spv::ImageFormatR8, "r8", Reading::unorm, 1, 8},
    {VK_FORMAT_R8_SNORM, spv::ImageFormatR8Snorm, "r8_snorm", Reading::snorm, 1, 8},
    {VK_FORMAT_R8_SRGB, spv::ImageFormatUnknown, "r8_srgb", Reading::srgb, 1, 8},
    {VK_FORMAT_R8G8_UINT, spv::ImageFormatRg8ui, "rg8ui", Reading::unsigned_integer, 2, 8},
    {VK_FORMAT_R8G8_SINT, spv::ImageFormatRg8i, "rg8i", Reading::signed_integer, 2, 8},
    {VK_FORMAT_R8G8_UNORM, spv::ImageFormatRg8, "rg8", Reading::unorm, 2, 8},
    {VK_FORMAT_R8G8_SNORM, spv::ImageFormatRg8Snorm, "rg8_snorm", Reading::snorm, 2, 8},
    {VK_FORMAT_R8G8B8A8_UINT, spv::ImageFormatRgba8ui, "rgba8ui", Reading::unsigned_integer, 4, 8},
    {VK_FORMAT_R8G8B8A8_SINT, spv::ImageFormatRgba8i, "rgba8i", Reading::signed_integer, 4, 8},
    {VK_FORMAT_R8G8B8A8_UNORM, spv::ImageFormatRgba8, "rgba8", Reading::unorm, 4, 8},
    {VK_FORMAT_R8G8B8A8_SNORM, spv::ImageFormatRgba8Snorm, "rgba8_snorm", Reading::snorm, 4, 8},
    {VK_FORMAT_R8G8B8A8_SRGB, spv::ImageFormatUnknown, "rgba8_srgb", Reading::srgb, 4, 8},
    {VK_FORMAT_R16_UINT, spv::ImageFormatR16ui, "r16ui", Reading::unsigned_integer, 1, 16},
    {VK_FORMAT_R16_SINT, spv::ImageFormatR16i, "r16i", Reading::signed_integer, 1, 16},
    {VK_FORMAT_R16_SFLOAT, spv::ImageFormatR16f, "r16f", Reading::floating, 1, 16},
    {VK_FORMAT_R16_UNORM, spv::ImageFormatR16, "r16", Reading::unorm, 1, 16},
    {VK_FORMAT_R16_SNORM, spv::ImageFormatR16Snorm, "r16_snorm", Reading::snorm, 1, 16},
    {VK_FORMAT_R16G16_UINT, spv::ImageFormatRg16ui, "rg16ui", Reading::unsigned_integer, 2, 16},
    {VK_FORMAT_R16G16_SINT, spv::ImageFormatRg16i, "rg16i", Reading::signed_integer, 2, 16},
    {VK_FORMAT_R16G16_SFLOAT, spv::ImageFormatRg16f, "rg16f", Reading::floating, 2, 16},
    {VK_FORMAT_R16G16_UNORM, spv::ImageFormatRg16, "rg16", Reading::unorm, 2, 16},
    {VK_FORMAT_R16G16_SNORM, spv::ImageFormatRg16Snorm, "rg16_snorm", Reading::snorm, 2, 16},
    {VK_FORMAT_R16G16B16A16_UINT, spv::ImageFormatRgba16ui, "rgba16ui", Reading::unsigned_integer, 4, 16},
    {VK_FORMAT_R16G16B16A16_SINT, spv::ImageFormatRgba16i, "rgba16i", Reading::signed_integer, 4, 16},
    {VK_FORMAT_R16G16B16A16_SFLOAT, spv::ImageFormatRgba16f, "rgba16f", Reading::floating, 4, 16},
    {VK_FORMAT_R16G16B16A16_UNORM, spv::ImageFormatRgba16, "rgba16", Reading::unorm, 4, 16},
    {VK_FORMAT_R16G16B16A16_SNORM, spv::ImageFormatRgba16Snorm, "rgba16_snorm", Reading::snorm, 4, 16},
    {VK_FORMAT_R32_UINT, spv::ImageFormatR32ui, "r32ui", Reading::unsigned_integer, 1, 32},
    {VK_FORMAT_R32_SINT, spv::ImageFormatR32i, "r32i", Reading::signed_integer, 1, 32},
    {VK_FORMAT_R32_SFLOAT, spv::ImageFormatR32f, "r32f", Reading::floating, 1, 32},
    {VK_FORMAT_R32G32_UINT, spv::ImageFormatRg32ui, "rg32ui", Reading::unsigned_integer, 2, 32},
    {VK_FORMAT_R32G32_SINT, spv::ImageFormatRg32i, "rg32i", Reading::signed_integer, 2, 32},
    {VK_FORMAT_R32G32_SFLOAT, spv::ImageFormatRg32f, "rg32f", Reading::floating, 2, 32},
    {VK_FORMAT_R32G32B32A32_UINT, spv::ImageFormatRgba32ui, "rgba32ui", Reading::unsigned_integer, 4, 32},
    {VK_FORMAT_R32G32B32A32_SINT, spv::ImageFormatRgba32i, "rgba32i", Reading::signed_integer, 4, 32},
    {VK_FORMAT_R32G32B32A32_SFLOAT, spv::ImageFormatRgba32f, "rgba32f", Reading::floating, 4, 32},
    {VK_FORMAT_A2B10G10R10_UNORM_PACK32, spv::ImageFormatRgb10A2, "rgb10_a2", Reading::unorm, 4, 10},
    {VK_FORMAT_A2B10G10R10_UINT_PACK32, spv::ImageFormatRgb10a2ui, "rgb10_a2ui", Reading::unsigned_integer, 4, 10},
};

const ImageFormat* find_format(Reading reading, std::uint32_t channels, std::uint32_t bits) {
    for (const ImageFormat& format : image_formats) {
        if (format.reading == reading && format.channels == channels && format.bits == bits) {
            return &format;
        }
    }
    return nullptr;
}

const ImageFormat& declared_format(const Descriptor& descriptor) {
    for (const ImageFormat& format : image_formats) {
        if (format.spirv == descriptor.image.format) {
            return format;
        }
    }
    refuse("the shader declares a format for it that no CUDA array has");
}

Reading plain_reading(NumberKind number) {
    return number == NumberKind::floating           ? Reading::floating
           : number == NumberKind::unsigned_integer ? Reading::unsigned_integer
                                                    : Reading::signed_integer;
}

// What a float sees: integer channels of fewer than 32 bits are normalised.
Reading reading_as_float(const TexelFormat& texel) {
    const bool is_wide = texel.channel_bits() == 32;
    switch (texel.kind()) {
        case ChannelKind::floating: return Reading::floating;
        case ChannelKind::unsigned_integer: return is_wide ? Reading::unsigned_integer : Reading::unorm;
        case ChannelKind::signed_integer: return is_wide ? Reading::signed_integer : Reading::snorm;
        case ChannelKind::unorm: return Reading::unorm;
        default: return Reading::snorm;
    }
}

const ImageFormat& texture_format(const ImageDescription& description, const Descriptor& descriptor) {
    const TexelFormat texel = description.viewed_texel();
    const std::uint32_t flags = description.sampler.flags;
    Reading reading = reading_as_float(texel);
    // A shader that only fetches may take any channel's bits as they are.
    const bool takes_bits = descriptor.image.number == NumberKind::unsigned_integer && !descriptor.uses.sampled;
    if (takes_bits || ((flags & Sampler::read_as_integer) != 0 && texel.kind() == ChannelKind::unsigned_integer)) {
        reading = Reading::unsigned_integer;
    } else if ((flags & Sampler::read_as_integer) != 0 && texel.kind() == ChannelKind::signed_integer) {
        reading = Reading::signed_integer;
    } else if ((flags & Sampler::srgb) != 0 && reading == Reading::unorm && texel.channel_bits() == 8) {
        reading = Reading::srgb;
    }
    const ImageFormat* const format = find_format(reading, texel.channels, texel.channel_bits());
    if (format == nullptr) {
        refuse("Vulkan has no sRGB format like it");
    }
    if (format->number() != descriptor.image.number) {
        Descriptor fitting = descriptor;
        fitting.image.number = format->number();
        refuse("it reads as {}, so declare it as {}, not {}", format->name, fitting.type_name(),
               descriptor.type_name());
    }
    return *format;
}

// A surface is untyped bytes, so any integer format of the texel's size may stand for it.
const ImageFormat& surface_format(const TexelFormat& texel, const Descriptor& descriptor) {
    const bool is_float = descriptor.image.number == NumberKind::floating;
    const ImageFormat* format = nullptr;
    if (descriptor.image.format != spv::ImageFormatUnknown) {
        format = &declared_format(descriptor);
    } else {
        format = find_format(is_float ? reading_as_float(texel) : plain_reading(descriptor.image.number),
                             texel.channels, texel.channel_bits());
    }
    if (format == nullptr || format->number() != descriptor.image.number) {
        refuse("it cannot be declared as {}; use a uimage", descriptor.type_name());
    }
    const bool is_alike = format->channels == texel.channels && format->bits == texel.channel_bits() &&
                          (format->reading == Reading::floating) == (texel.kind() == ChannelKind::floating);
    if (is_float ? !is_alike : format->texel_bytes() != texel.texel_bytes()) {
        refuse("the shader declares it as {}; declare its own format, or an integer one of {}", format->name,
               counted(texel.texel_bytes(), "byte"));
    }
    return *format;
}

}  // namespace

NumberKind ImageFormat::number() const {
    return reading == Reading::unsigned_integer ? NumberKind::unsigned_integer
           : reading == Reading::signed_integer ? NumberKind::signed_integer
                                                : NumberKind::floating;
}

const ImageFormat& format_for(const ImageDescription& description, const Descriptor& descriptor) {
    return descriptor.is_surface() ? surface_format(description.shape.texel, descriptor)
                                   : texture_format(description, descriptor);
}

const ImageFormat& blank_format_for(const Descriptor& descriptor) {
    return descriptor.image.format != spv::ImageFormatUnknown
               ? declared_format(descriptor)
               : *find_format(plain_reading(descriptor.image.number), 4, 32);
}

}  // namespace d4r::replay::vulkan
