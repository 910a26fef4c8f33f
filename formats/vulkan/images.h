// Vulkan's images, views and samplers, as a kernel that is launched through VK_NVX_binary_import sees them.
// Every function throws Error, naming the thing, for what the recorded model cannot describe.
#pragma once

#include <vector>

#include "formats/vulkan/nvx.h"

namespace d4r::vulkan {

// Of depth and stencil, this is the depth alone, as a copy to a buffer packs it.
TexelFormat texel_format_of(VkFormat format);

// One array holds a whole image. Reads no pointer of the description.
ImageShape shape_of(const VkImageCreateInfo& image);
// The copies between the whole image and that array's bytes, at this offset of a buffer. The offset must be a multiple
// of 16. A queue that can neither draw nor compute may not take them.
std::vector<VkBufferImageCopy> copy_regions(const VkImageCreateInfo& image, VkDeviceSize offset);

// Reads the pNext chain, so it belongs in vkCreateSampler.
Sampler sampler_of(const VkSamplerCreateInfo& sampler);

// The object behind a handle from vkGetImageViewHandleNVX, but for its handle and its resource. `sampler` is null if
// the request had none. Reads no pointer of the descriptions.
ImageObject object_of(const VkImageCreateInfo& image, const VkImageViewCreateInfo& view, VkDescriptorType type,
                      const Sampler* sampler);

}  // namespace d4r::vulkan
