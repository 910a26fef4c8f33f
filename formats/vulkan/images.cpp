// The table of Vulkan's formats, and the rules by which views and samplers become image objects.
#include "formats/vulkan/images.h"

#include <algorithm>

#include "formats/image_window.h"
#include "formats/packed_formats.h"

namespace d4r::vulkan {
namespace {

struct FormatEntry {
    VkFormat format;
    TexelFormat texel;
    bool is_srgb = false;
};

using enum ChannelFormat;
using namespace vulkan_format;

constexpr FormatEntry format_entries[] = {
    {VK_FORMAT_R8_UNORM, {unorm8x1, 1}},
    {VK_FORMAT_R8_SNORM, {snorm8x1, 1}},
    {VK_FORMAT_R8_UINT, {unsigned8, 1}},
    {VK_FORMAT_R8_SINT, {signed8, 1}},
    {VK_FORMAT_R8_SRGB, {unorm8x1, 1}, true},
    {VK_FORMAT_R8G8_UNORM, {unorm8x2, 2}},
    {VK_FORMAT_R8G8_SNORM, {snorm8x2, 2}},
    {VK_FORMAT_R8G8_UINT, {unsigned8, 2}},
    {VK_FORMAT_R8G8_SINT, {signed8, 2}},
    {VK_FORMAT_R8G8B8A8_UNORM, {unorm8x4, 4}},
    {VK_FORMAT_R8G8B8A8_SNORM, {snorm8x4, 4}},
    {VK_FORMAT_R8G8B8A8_UINT, {unsigned8, 4}},
    {VK_FORMAT_R8G8B8A8_SINT, {signed8, 4}},
    {VK_FORMAT_R8G8B8A8_SRGB, {unorm8x4, 4}, true},
    {VK_FORMAT_B8G8R8A8_UNORM, {bgra8, 4}},
    {VK_FORMAT_B8G8R8A8_SRGB, {bgra8, 4}, true},
    {VK_FORMAT_A8B8G8R8_UNORM_PACK32, {unorm8x4, 4}},
    {VK_FORMAT_A8B8G8R8_SNORM_PACK32, {snorm8x4, 4}},
    {VK_FORMAT_A8B8G8R8_UINT_PACK32, {unsigned8, 4}},
    {VK_FORMAT_A8B8G8R8_SINT_PACK32, {signed8, 4}},
    {VK_FORMAT_A8B8G8R8_SRGB_PACK32, {unorm8x4, 4}, true},
    {VK_FORMAT_A2R10G10B10_UNORM_PACK32, {bgr10_a2, 4}},
    {VK_FORMAT_A2B10G10R10_UNORM_PACK32, {unorm10_10_10_2, 4}},
    {VK_FORMAT_R16_UNORM, {unorm16x1, 1}},
    {VK_FORMAT_R16_SNORM, {snorm16x1, 1}},
    {VK_FORMAT_R16_UINT, {unsigned16, 1}},
    {VK_FORMAT_R16_SINT, {signed16, 1}},
    {VK_FORMAT_R16_SFLOAT, {float16, 1}},
    {VK_FORMAT_R16G16_UNORM, {unorm16x2, 2}},
    {VK_FORMAT_R16G16_SNORM, {snorm16x2, 2}},
    {VK_FORMAT_R16G16_UINT, {unsigned16, 2}},
    {VK_FORMAT_R16G16_SINT, {signed16, 2}},
    {VK_FORMAT_R16G16_SFLOAT, {float16, 2}},
    {VK_FORMAT_R16G16B16A16_UNORM, {unorm16x4, 4}},
    {VK_FORMAT_R16G16B16A16_SNORM, {snorm16x4, 4}},
    {VK_FORMAT_R16G16B16A16_UINT, {unsigned16, 4}},
    {VK_FORMAT_R16G16B16A16_SINT, {signed16, 4}},
    {VK_FORMAT_R16G16B16A16_SFLOAT, {float16, 4}},
    {VK_FORMAT_R32_UINT, {unsigned32, 1}},
    {VK_FORMAT_R32_SINT, {signed32, 1}},
    {VK_FORMAT_R32_SFLOAT, {float32, 1}},
    {VK_FORMAT_R32G32_UINT, {unsigned32, 2}},
    {VK_FORMAT_R32G32_SINT, {signed32, 2}},
    {VK_FORMAT_R32G32_SFLOAT, {float32, 2}},
    {VK_FORMAT_R32G32B32A32_UINT, {unsigned32, 4}},
    {VK_FORMAT_R32G32B32A32_SINT, {signed32, 4}},
    {VK_FORMAT_R32G32B32A32_SFLOAT, {float32, 4}},
    {VK_FORMAT_B10G11R11_UFLOAT_PACK32, {rg11_b10, 4}},
    {VK_FORMAT_E5B9G9R9_UFLOAT_PACK32, {rgb9_e5, 4}},
    {VK_FORMAT_D16_UNORM, {unorm16x1, 1}},
    {VK_FORMAT_X8_D24_UNORM_PACK32, {depth24, 1}},
    {VK_FORMAT_D32_SFLOAT, {float32, 1}},
    {VK_FORMAT_D16_UNORM_S8_UINT, {unorm16x1, 1}},
    {VK_FORMAT_D24_UNORM_S8_UINT, {depth24, 1}},
    {VK_FORMAT_D32_SFLOAT_S8_UINT, {float32, 1}},
};

const FormatEntry& entry_of(VkFormat format) {
    const auto* const found = std::ranges::find(format_entries, format, &FormatEntry::format);
    if (found == std::end(format_entries)) {
        fail("images of VkFormat {} are not supported", static_cast<int>(format));
    }
    return *found;
}

bool is_depth(VkFormat format) {
    return format >= VK_FORMAT_D16_UNORM && format <= VK_FORMAT_D32_SFLOAT_S8_UINT;
}

AddressMode address_mode_of(VkSamplerAddressMode mode) {
    switch (mode) {
        case VK_SAMPLER_ADDRESS_MODE_REPEAT: return AddressMode::wrap;
        case VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT: return AddressMode::mirror;
        case VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE: return AddressMode::clamp;
        case VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER: return AddressMode::border;
        default: fail("samplers that mirror once and then clamp are not supported");
    }
}

std::array<std::uint32_t, 4> border_of(const VkSamplerCreateInfo& sampler) {
    constexpr auto one = std::bit_cast<std::uint32_t>(1.0F);
    switch (sampler.borderColor) {
        case VK_BORDER_COLOR_FLOAT_OPAQUE_BLACK: return {0, 0, 0, one};
        case VK_BORDER_COLOR_INT_OPAQUE_BLACK: return {0, 0, 0, 1};
        case VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE: return {one, one, one, one};
        case VK_BORDER_COLOR_INT_OPAQUE_WHITE: return {1, 1, 1, 1};
        case VK_BORDER_COLOR_FLOAT_CUSTOM_EXT:
        case VK_BORDER_COLOR_INT_CUSTOM_EXT:
            if (const auto* custom = find_in_chain<VkSamplerCustomBorderColorCreateInfoEXT>(
                    sampler.pNext, VK_STRUCTURE_TYPE_SAMPLER_CUSTOM_BORDER_COLOR_CREATE_INFO_EXT)) {
                return std::bit_cast<std::array<std::uint32_t, 4>>(custom->customBorderColor);
            }
            [[fallthrough]];
        default: return {};
    }
}

ImageShape shape_of_view(const ImageShape& array, const VkImageViewCreateInfo& view) {
    const VkImageSubresourceRange& range = view.subresourceRange;
    const LevelExtent extent = array.extent(range.baseMipLevel);
    const std::uint32_t levels =
        range.levelCount == VK_REMAINING_MIP_LEVELS ? array.level_count() - range.baseMipLevel : range.levelCount;
    const std::uint32_t layers =
        range.layerCount == VK_REMAINING_ARRAY_LAYERS ? extent.slices - range.baseArrayLayer : range.layerCount;
    ImageShape shape{texel_format_of(view.format), extent.width, array.height == 0 ? 0 : extent.height};
    shape.mip_levels = levels > 1 ? levels : 0;
    switch (view.viewType) {
        case VK_IMAGE_VIEW_TYPE_1D:
        case VK_IMAGE_VIEW_TYPE_2D: return shape;
        case VK_IMAGE_VIEW_TYPE_3D: shape.depth = extent.slices; return shape;
        case VK_IMAGE_VIEW_TYPE_CUBE: shape.flags = ImageShape::cubemap; break;
        case VK_IMAGE_VIEW_TYPE_CUBE_ARRAY: shape.flags = ImageShape::cubemap | ImageShape::layered; break;
        default: shape.flags = ImageShape::layered;
    }
    shape.depth = layers;
    return shape;
}

std::array<Component, 4> components_of(const VkComponentMapping& mapping, const TexelFormat& texel) {
    const std::array<Component, 4> plain = plain_components(texel);
    const std::array swizzles{mapping.r, mapping.g, mapping.b, mapping.a};
    std::array<Component, 4> components{};
    for (std::size_t channel = 0; channel < components.size(); ++channel) {
        switch (swizzles[channel]) {
            case VK_COMPONENT_SWIZZLE_IDENTITY: components[channel] = plain[channel]; break;
            case VK_COMPONENT_SWIZZLE_ZERO: components[channel] = Component::zero; break;
            case VK_COMPONENT_SWIZZLE_ONE: components[channel] = Component::one; break;
            default: components[channel] = plain[(swizzles[channel] - VK_COMPONENT_SWIZZLE_R) % 4];
        }
    }
    return components;
}

}  // namespace

TexelFormat texel_format_of(VkFormat format) {
    return entry_of(format).texel;
}

ImageShape shape_of(const VkImageCreateInfo& image) {
    if (image.samples != VK_SAMPLE_COUNT_1_BIT) {
        fail("multisampled images are not supported");
    }
    ImageShape shape{texel_format_of(image.format), image.extent.width};
    shape.height = image.imageType == VK_IMAGE_TYPE_1D ? 0 : image.extent.height;
    shape.mip_levels = image.mipLevels > 1 ? image.mipLevels : 0;
    if (image.imageType == VK_IMAGE_TYPE_3D) {
        shape.depth = image.extent.depth;
    } else if (image.arrayLayers > 1) {
        shape.depth = image.arrayLayers;
        shape.flags = ImageShape::layered;
    }
    return shape;
}

std::vector<VkBufferImageCopy> copy_regions(const VkImageCreateInfo& image, VkDeviceSize offset) {
    const ImageShape shape = shape_of(image);
    const VkImageAspectFlags aspect = is_depth(image.format) ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
    std::vector<VkBufferImageCopy> regions;
    for (std::uint32_t level = 0; level < shape.level_count(); ++level) {
        const LevelExtent extent = shape.extent(level);
        const std::uint32_t depth = image.imageType == VK_IMAGE_TYPE_3D ? extent.slices : 1;
        regions.push_back({.bufferOffset = offset + shape.level_offset(level),
                           .imageSubresource = {aspect, level, 0, image.arrayLayers},
                           .imageExtent = {extent.width, extent.height, depth}});
    }
    return regions;
}

Sampler sampler_of(const VkSamplerCreateInfo& sampler) {
    const auto* reduction = find_in_chain<VkSamplerReductionModeCreateInfo>(
        sampler.pNext, VK_STRUCTURE_TYPE_SAMPLER_REDUCTION_MODE_CREATE_INFO);
    if (sampler.magFilter > VK_FILTER_LINEAR ||
        (reduction != nullptr && reduction->reductionMode != VK_SAMPLER_REDUCTION_MODE_WEIGHTED_AVERAGE)) {
        fail("samplers with a cubic, a minimum or a maximum filter are not supported");
    }
    const bool is_seamless = (sampler.flags & VK_SAMPLER_CREATE_NON_SEAMLESS_CUBE_MAP_BIT_EXT) == 0;
    const bool is_normalised = sampler.unnormalizedCoordinates == VK_FALSE;
    // A read that gives no level magnifies, and a CUDA sampler has one filter.
    return {
        .address_modes = {address_mode_of(sampler.addressModeU), address_mode_of(sampler.addressModeV),
                          address_mode_of(sampler.addressModeW)},
        .filter = static_cast<FilterMode>(sampler.magFilter),
        .flags = (is_normalised ? Sampler::normalized_coordinates : 0) | (is_seamless ? Sampler::seamless_cubemap : 0),
        .max_anisotropy = sampler.anisotropyEnable == VK_TRUE ? static_cast<std::uint32_t>(sampler.maxAnisotropy) : 0,
        .mip_filter = static_cast<FilterMode>(sampler.mipmapMode),
        .mip_bias = sampler.mipLodBias,
        .min_mip_level = sampler.minLod,
        .max_mip_level = sampler.maxLod,
        .border_bits = border_of(sampler)};
}

ImageObject object_of(const VkImageCreateInfo& image, const VkImageViewCreateInfo& view, VkDescriptorType type,
                      const Sampler* sampler) {
    const VkImageSubresourceRange& range = view.subresourceRange;
    if ((range.aspectMask & (VK_IMAGE_ASPECT_COLOR_BIT | VK_IMAGE_ASPECT_DEPTH_BIT)) == 0) {
        fail("views of a stencil or of one plane are not supported");
    }
    const ImageShape array = shape_of(image);
    ImageObject object;
    ImageDescription& description = object.description;
    description.shape = shape_of_view(array, view);
    const TexelFormat texel = description.shape.texel;
    ImageWindow window{range.baseMipLevel, range.baseArrayLayer, plain_components(texel)};
    if (type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE) {
        description.kind = ObjectKind::surface;
        description.shape.mip_levels = 0;
    } else {
        window.components = components_of(view.components, texel);
        description.sampler = sampler != nullptr ? *sampler : Sampler{.flags = Sampler::normalized_coordinates};
        std::uint32_t& flags = description.sampler.flags;
        flags &= (description.shape.flags & ImageShape::cubemap) != 0 ? ~0U : ~Sampler::seamless_cubemap;
        flags |= entry_of(view.format).is_srgb ? Sampler::srgb : 0;
        flags |= texel.kind() <= ChannelKind::signed_integer ? Sampler::read_as_integer : 0;
        // Blending levels sends a point read through the filter; in CUDA, only on an array that could have several.
        if (description.sampler.filter < description.sampler.mip_filter) {
            description.shape.mip_levels = description.shape.level_count();
        }
    }
    description.view = as_resource_view(window);
    if (!window_fits(description, array)) {
        fail("a {} view of a {} image is not supported", description.shape.name(), array.name());
    }
    // Most views are just what a CUDA object would be.
    const bool is_plain = description.kind == ObjectKind::surface || window.components == ImageWindow{}.components;
    if (is_plain && !is_vulkan_only(texel)) {
        const StandIn plain(description, array, {});
        if (const std::optional<std::uint64_t> offset = plain.offset_in_array()) {
            object.offset = *offset;
            description = plain.description();
        }
    }
    return object;
}

}  // namespace d4r::vulkan
