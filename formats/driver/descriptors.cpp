// Copies descriptors field by field; the model's enumerations have the driver's values.
#include "formats/driver/descriptors.h"

#include <cstring>

namespace d4r {

ImageShape shape_from(const CUDA_ARRAY3D_DESCRIPTOR& descriptor) {
    return {.texel = {static_cast<ChannelFormat>(descriptor.Format), descriptor.NumChannels},
            .width = static_cast<std::uint32_t>(descriptor.Width),
            .height = static_cast<std::uint32_t>(descriptor.Height),
            .depth = static_cast<std::uint32_t>(descriptor.Depth),
            .flags = descriptor.Flags};
}

Sampler sampler_from(const CUDA_TEXTURE_DESC& descriptor) {
    Sampler sampler{.filter = static_cast<FilterMode>(descriptor.filterMode),
                    .flags = descriptor.flags,
                    .max_anisotropy = descriptor.maxAnisotropy,
                    .mip_filter = static_cast<FilterMode>(descriptor.mipmapFilterMode),
                    .mip_bias = descriptor.mipmapLevelBias,
                    .min_mip_level = descriptor.minMipmapLevelClamp,
                    .max_mip_level = descriptor.maxMipmapLevelClamp};
    for (std::size_t axis = 0; axis < sampler.address_modes.size(); ++axis) {
        sampler.address_modes[axis] = static_cast<AddressMode>(descriptor.addressMode[axis]);
    }
    std::memcpy(sampler.border_bits.data(), descriptor.borderColor, sizeof sampler.border_bits);
    return sampler;
}

ResourceView view_from(const CUDA_RESOURCE_VIEW_DESC& descriptor) {
    return {.format = static_cast<std::uint32_t>(descriptor.format),
            .width = static_cast<std::uint32_t>(descriptor.width),
            .height = static_cast<std::uint32_t>(descriptor.height),
            .depth = static_cast<std::uint32_t>(descriptor.depth),
            .first_level = descriptor.firstMipmapLevel,
            .last_level = descriptor.lastMipmapLevel,
            .first_layer = descriptor.firstLayer,
            .last_layer = descriptor.lastLayer};
}

}  // namespace d4r
