// Which Vulkan format a recorded texture or surface has, in the eyes of the shader that declares it.
#pragma once

#include "replay/vulkan/shader.h"

namespace d4r::replay::vulkan {

enum class Reading { unsigned_integer, signed_integer, floating, unorm, snorm, srgb };

struct ImageFormat {
    VkFormat format;
    std::uint32_t spirv;  // its layout qualifier; spv::ImageFormatUnknown if it has none
    const char* name;     // as in GLSL
    Reading reading;
    std::uint32_t channels;
    std::uint32_t bits;  // of a channel; 10 for the packed formats

    std::uint32_t texel_bytes() const { return bits == 10 ? 4 : channels * bits / 8; }
    NumberKind number() const;
};

// Throws Refusal where the declaration does not fit the object.
const ImageFormat& format_for(const ImageDescription& description, const Descriptor& descriptor);
// For a descriptor with no object behind it.
const ImageFormat& blank_format_for(const Descriptor& descriptor);

}  // namespace d4r::replay::vulkan
