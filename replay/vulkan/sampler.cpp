// Carries over filters, address modes and border colours.
#include "replay/vulkan/sampler.h"

#include <algorithm>
#include <cmath>

namespace d4r::replay::vulkan {
namespace {

// CUDA clamps where it is asked to wrap or mirror unnormalised coordinates.
VkSamplerAddressMode address_mode_for(AddressMode mode, bool is_normalised) {
    if (mode == AddressMode::border) {
        return VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER;
    }
    if (!is_normalised || mode == AddressMode::clamp) {
        return VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE;
    }
    return mode == AddressMode::wrap ? VK_SAMPLER_ADDRESS_MODE_REPEAT : VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT;
}

// CUDA keeps as many bits of an integer border as the channel has; Vulkan wants a value that is in range.
VkClearColorValue border_colour(const Sampler& sampler, const ImageFormat& format) {
    VkClearColorValue colour{};
    const std::uint32_t spare = format.number() == NumberKind::floating ? 0 : 32 - format.bits;
    for (std::uint32_t channel = 0; channel < format.channels; ++channel) {
        const std::uint32_t at_top = sampler.border_bits[channel] << spare;
        colour.uint32[channel] = format.number() == NumberKind::signed_integer
                                     ? static_cast<std::uint32_t>(static_cast<std::int32_t>(at_top) >> spare)
                                     : at_top >> spare;
    }
    return colour;
}

float within(float value, float least, float most) {
    return std::isnan(value) ? least : std::clamp(value, least, most);
}

void set_levels(const Features& features, const Sampler& sampler, VkSamplerCreateInfo& info) {
    const VkPhysicalDeviceLimits& limits = features.limits();
    info.mipmapMode =
        sampler.mip_filter == FilterMode::linear ? VK_SAMPLER_MIPMAP_MODE_LINEAR : VK_SAMPLER_MIPMAP_MODE_NEAREST;
    info.mipLodBias = within(sampler.mip_bias, -limits.maxSamplerLodBias, limits.maxSamplerLodBias);
    info.minLod = within(sampler.min_mip_level, 0, VK_LOD_CLAMP_NONE);
    info.maxLod = within(sampler.max_mip_level, info.minLod, VK_LOD_CLAMP_NONE);
    if (sampler.max_anisotropy > 1 && features.enabled.features.samplerAnisotropy != VK_FALSE) {
        info.anisotropyEnable = VK_TRUE;
        info.maxAnisotropy = std::min(static_cast<float>(sampler.max_anisotropy), limits.maxSamplerAnisotropy);
    }
}

void require_extension(const Device& device, const char* extension, const char* purpose) {
    if (!device.features().has_extension(extension)) {
        refuse("{} needs {}, which {} lacks; use texelFetch, or choose another --device", purpose, extension,
               device.name());
    }
}

}  // namespace

bool takes_texel_coordinates(const Sampler& sampler, const Descriptor& descriptor) {
    return descriptor.uses.sampled && (sampler.flags & Sampler::normalized_coordinates) == 0 &&
           descriptor.image.dimension != spv::DimCube;
}

Owned<VkSampler> create_sampler(const Device& device, const Sampler& sampler, const ImageFormat& format,
                                const Descriptor& descriptor) {
    VkSamplerCreateInfo info{VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO};
    if (!descriptor.uses.sampled) {
        info.maxLod = VK_LOD_CLAMP_NONE;
        return D4R_VK_CREATE(device, Sampler, info);
    }
    const ImageType& type = descriptor.image;
    const bool is_normalised = !takes_texel_coordinates(sampler, descriptor);
    if (is_normalised) {
        set_levels(device.features(), sampler, info);
    } else if (type.is_arrayed || type.dimension == spv::Dim3D || descriptor.uses.sampled_with_offset ||
               descriptor.uses.sampled_with_projection) {
        refuse(
            "its sampler takes unnormalised coordinates, which Vulkan has neither for 3D or layered images nor with "
            "an offset or a projection; use texelFetch");
    }
    info.unnormalizedCoordinates = is_normalised ? VK_FALSE : VK_TRUE;
    info.magFilter = sampler.filter == FilterMode::linear ? VK_FILTER_LINEAR : VK_FILTER_NEAREST;
    info.minFilter = info.magFilter;
    info.addressModeU = address_mode_for(sampler.address_modes[0], is_normalised);
    info.addressModeV =
        address_mode_for(type.dimension == spv::Dim1D ? AddressMode::clamp : sampler.address_modes[1], is_normalised);
    info.addressModeW =
        address_mode_for(type.dimension == spv::Dim3D ? sampler.address_modes[2] : AddressMode::clamp, is_normalised);
    if (type.dimension == spv::DimCube && (sampler.flags & Sampler::seamless_cubemap) == 0) {
        require_extension(device, VK_EXT_NON_SEAMLESS_CUBE_MAP_EXTENSION_NAME, "a cube map with seams");
        info.flags |= VK_SAMPLER_CREATE_NON_SEAMLESS_CUBE_MAP_BIT_EXT;
    }

    const bool is_float = format.number() == NumberKind::floating;
    const VkSamplerCustomBorderColorCreateInfoEXT border{VK_STRUCTURE_TYPE_SAMPLER_CUSTOM_BORDER_COLOR_CREATE_INFO_EXT,
                                                         nullptr, border_colour(sampler, format), format.format};
    const std::uint32_t* const colour = border.customBorderColor.uint32;
    const bool has_border = info.addressModeU == VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER ||
                            info.addressModeV == VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER ||
                            info.addressModeW == VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER;
    info.borderColor = is_float ? VK_BORDER_COLOR_FLOAT_TRANSPARENT_BLACK : VK_BORDER_COLOR_INT_TRANSPARENT_BLACK;
    if (has_border && (colour[0] | colour[1] | colour[2] | colour[3]) != 0) {
        require_extension(device, VK_EXT_CUSTOM_BORDER_COLOR_EXTENSION_NAME, "its border colour");
        info.borderColor = is_float ? VK_BORDER_COLOR_FLOAT_CUSTOM_EXT : VK_BORDER_COLOR_INT_CUSTOM_EXT;
        info.pNext = &border;
    }
    return D4R_VK_CREATE(device, Sampler, info);
}

}  // namespace d4r::replay::vulkan
