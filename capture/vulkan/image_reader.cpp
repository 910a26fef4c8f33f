// Makes a view for each plane of an image, and tells the gate how its texels are packed.
#include "capture/vulkan/image_reader.h"

#include "capture/vulkan/own_objects.h"
#include "formats/packed_formats.h"
#include "formats/vulkan/images.h"

namespace d4r::capture::vulkan {
namespace {

bool is_srgb_format(VkFormat format) {
    return format == VK_FORMAT_R8_SRGB || format == VK_FORMAT_R8G8_SRGB || format == VK_FORMAT_R8G8B8A8_SRGB ||
           format == VK_FORMAT_B8G8R8A8_SRGB || format == VK_FORMAT_A8B8G8R8_SRGB_PACK32;
}

gate::Encoding encoding_of(VkFormat format) {
    const TexelFormat texel = d4r::vulkan::texel_format_of(format);
    switch (texel.kind()) {
        case ChannelKind::unorm: return is_srgb_format(format) ? gate::Encoding::srgb : gate::Encoding::unorm;
        case ChannelKind::snorm: return gate::Encoding::snorm;
        case ChannelKind::floating:
            return texel.format == vulkan_format::rgb9_e5 ? gate::Encoding::shared_exponent
                   : texel.channel_bits() < 32            ? gate::Encoding::small_float
                                                          : gate::Encoding::bits;
        default: return gate::Encoding::bits;
    }
}

}  // namespace

int Reading::fidelity() const {
    return is_surface ? 1 : -static_cast<int>(encoding_of(format));
}

ImageReader::ImageReader(const Device& device, VkImage image, const VkImageCreateInfo& info, const Reading& reading)
    : device_(device), reading_(reading) {
    try {
        create(image, info);
    } catch (const Error&) {
        destroy();
        throw;
    }
}

void ImageReader::create(VkImage image, const VkImageCreateInfo& info) {
    if (!reading_.is_surface) {
        const VkSamplerCreateInfo nearest{.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO};
        D4R_REQUIRE(device_, vkCreateSampler, device_.handle, &nearest, nullptr, &sampler_);
    }
    const ImageShape shape = d4r::vulkan::shape_of(info);
    std::uint64_t texels = 0;
    for (std::uint32_t level = 0; level < info.mipLevels; ++level) {
        const LevelExtent extent = shape.extent(level);
        const std::uint32_t depth = extent.slices / info.arrayLayers;
        for (std::uint32_t layer = 0; layer < info.arrayLayers; ++layer) {
            planes_.push_back({static_cast<std::uint32_t>(texels), add_view(image, info.imageType, level, layer),
                               extent.width, extent.height, depth});
            texels += std::uint64_t{extent.width} * extent.height * depth;
        }
    }
    if (texels > UINT32_MAX) {
        fail("a {} image has too many texels", shape.name());
    }

    const TexelFormat texel = d4r::vulkan::texel_format_of(reading_.format);
    layout_ = {static_cast<std::uint32_t>(planes_.size()), static_cast<std::uint32_t>(info.imageType) + 1,
               texel.texel_bytes(), encoding_of(reading_.format)};
    for (unsigned channel = 0; channel < texel.channels; ++channel) {
        const BitField field = is_packed(texel) ? packed_field(texel.format, channel)
                                                : BitField{channel * texel.channel_bits(), texel.channel_bits()};
        layout_.shifts[channel] = field.shift;
        layout_.bits[channel] = field.bits;
    }
}

std::uint32_t ImageReader::add_view(VkImage image, VkImageType type, std::uint32_t level, std::uint32_t layer) {
    const bool is_depth = reading_.format >= VK_FORMAT_D16_UNORM && reading_.format <= VK_FORMAT_D32_SFLOAT_S8_UINT;
    const VkImageViewUsageCreateInfo usage{
        VK_STRUCTURE_TYPE_IMAGE_VIEW_USAGE_CREATE_INFO, nullptr,
        static_cast<VkImageUsageFlags>(reading_.is_surface ? VK_IMAGE_USAGE_STORAGE_BIT : VK_IMAGE_USAGE_SAMPLED_BIT)};
    // A kernel reads only zeros from a one-dimensional texture that has no layers.
    const bool is_layered = type == VK_IMAGE_TYPE_1D && !reading_.is_surface;
    const VkImageViewCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
        .pNext = reading_.limits_usage ? &usage : nullptr,
        .image = image,
        .viewType = is_layered ? VK_IMAGE_VIEW_TYPE_1D_ARRAY : static_cast<VkImageViewType>(type),
        .format = reading_.format,
        .subresourceRange = {
            static_cast<VkImageAspectFlags>(is_depth ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT), level, 1,
            layer, 1}};
    VkImageView view = nullptr;
    D4R_REQUIRE(device_, vkCreateImageView, device_.handle, &info, nullptr, &view);
    views_.push_back(view);
    const VkImageViewHandleInfoNVX request{
        VK_STRUCTURE_TYPE_IMAGE_VIEW_HANDLE_INFO_NVX, nullptr, view,
        reading_.is_surface ? VK_DESCRIPTOR_TYPE_STORAGE_IMAGE : VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, sampler_};
    return device_.next.vkGetImageViewHandleNVX(device_.handle, &request);
}

void ImageReader::destroy() {
    for (VkImageView view : views_) {
        device_.next.vkDestroyImageView(device_.handle, view, nullptr);
    }
    device_.next.vkDestroySampler(device_.handle, sampler_, nullptr);
}

}  // namespace d4r::capture::vulkan
