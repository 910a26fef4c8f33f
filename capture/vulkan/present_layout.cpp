// Puts red first, and makes an opaque swapchain's alpha, which the display ignores, one.
#include "capture/vulkan/present_layout.h"

#include <cstring>

namespace d4r::capture::vulkan {
namespace {

struct SwapchainFormat {
    VkFormat format;
    ChannelFormat channels;
    bool has_blue_first;
};

constexpr SwapchainFormat swapchain_formats[] = {
    {VK_FORMAT_B8G8R8A8_UNORM, ChannelFormat::unorm8x4, true},
    {VK_FORMAT_B8G8R8A8_SRGB, ChannelFormat::unorm8x4, true},
    {VK_FORMAT_R8G8B8A8_UNORM, ChannelFormat::unorm8x4, false},
    {VK_FORMAT_R8G8B8A8_SRGB, ChannelFormat::unorm8x4, false},
    {VK_FORMAT_A8B8G8R8_UNORM_PACK32, ChannelFormat::unorm8x4, false},
    {VK_FORMAT_A8B8G8R8_SRGB_PACK32, ChannelFormat::unorm8x4, false},
    {VK_FORMAT_A2R10G10B10_UNORM_PACK32, ChannelFormat::unorm10_10_10_2, true},
    {VK_FORMAT_A2B10G10R10_UNORM_PACK32, ChannelFormat::unorm10_10_10_2, false},
    {VK_FORMAT_R16G16B16A16_UNORM, ChannelFormat::unorm16x4, false},
    {VK_FORMAT_R16G16B16A16_SFLOAT, ChannelFormat::float16, false},
};

template <typename Word>
void convert_texels(const PresentedLayout& layout, ByteView from, MutableByteView to) {
    const TexelFormat texel = layout.image.shape.texel;
    const unsigned bits = texel.channel_bits();
    const Word channel = (Word{1} << bits) - 1;
    const Word alpha = ~Word{0} << 3 * bits;
    const Word one = texel.kind() == ChannelKind::floating ? Word{0x3c00} << 3 * bits : alpha;
    for (std::size_t offset = 0; offset < to.size(); offset += sizeof(Word)) {
        Word word = 0;
        std::memcpy(&word, &from[offset], sizeof word);
        if (layout.has_blue_first) {
            word = (word & (alpha | channel << bits)) | (word & channel) << 2 * bits | (word >> 2 * bits & channel);
        }
        word = layout.is_opaque ? (word & ~alpha) | one : word;
        std::memcpy(&to[offset], &word, sizeof word);
    }
}

}  // namespace

std::optional<PresentedLayout> PresentedLayout::of(const VkSwapchainCreateInfoKHR& swapchain) {
    for (const SwapchainFormat& known : swapchain_formats) {
        if (known.format == swapchain.imageFormat) {
            return PresentedLayout{
                {.shape = {{known.channels, 4}, swapchain.imageExtent.width, swapchain.imageExtent.height},
                 .vulkan_format = static_cast<std::uint32_t>(known.format),
                 .colour_space = static_cast<std::uint32_t>(swapchain.imageColorSpace)},
                known.has_blue_first,
                swapchain.compositeAlpha == VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR};
        }
    }
    return std::nullopt;
}

void PresentedLayout::convert(ByteView from, MutableByteView to) const {
    (image.shape.texel.texel_bytes() == 4 ? convert_texels<std::uint32_t> : convert_texels<std::uint64_t>)(*this, from,
                                                                                                           to);
}

}  // namespace d4r::capture::vulkan
