// A recorded sampler as a Vulkan one.
#pragma once

#include "replay/vulkan/device.h"
#include "replay/vulkan/image_formats.h"

namespace d4r::replay::vulkan {

// Whether Vulkan is asked for unnormalised coordinates, which it gives only to a view of one level.
bool takes_texel_coordinates(const Sampler& sampler, const Descriptor& descriptor);

// Throws Refusal where Vulkan cannot sample as the recorded sampler does.
Owned<VkSampler> create_sampler(const Device& device, const Sampler& sampler, const ImageFormat& format,
                                const Descriptor& descriptor);

}  // namespace d4r::replay::vulkan
