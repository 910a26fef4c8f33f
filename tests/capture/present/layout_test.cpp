// The swapchain formats that no display here offers.
#include <gtest/gtest.h>

#include "capture/vulkan/present_layout.h"

namespace d4r::capture::vulkan {
namespace {

std::optional<PresentedLayout> layout_of(VkFormat format, bool is_opaque) {
    return PresentedLayout::of(
        {.imageFormat = format,
         .imageExtent = {1, 1},
         .compositeAlpha = is_opaque ? VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR : VK_COMPOSITE_ALPHA_PRE_MULTIPLIED_BIT_KHR});
}

TEST(PresentedLayouts, PutRedFirstAndFillInOpaqueAlpha) {
    const struct {
        VkFormat format;
        const char* name;
        std::uint64_t given;
        std::uint64_t blended;
        std::uint64_t opaque;
    } cases[] = {
        {VK_FORMAT_B8G8R8A8_SRGB, "rgba8", 0x44332211, 0x44112233, 0xff112233},
        {VK_FORMAT_R8G8B8A8_UNORM, "rgba8", 0x44332211, 0x44332211, 0xff332211},
        {VK_FORMAT_A2R10G10B10_UNORM_PACK32, "rgb10_a2", 0x7ff00801, 0x40100bff, 0xc0100bff},
        {VK_FORMAT_A2B10G10R10_UNORM_PACK32, "rgb10_a2", 0x7ff00801, 0x7ff00801, 0xfff00801},
        {VK_FORMAT_R16G16B16A16_UNORM, "rgba16", 0x4444333322221111, 0x4444333322221111, 0xffff333322221111},
        {VK_FORMAT_R16G16B16A16_SFLOAT, "rgba16f", 0xc444333322221111, 0xc444333322221111, 0x3c00333322221111}};
    for (const auto& each : cases) {
        for (const bool is_opaque : {false, true}) {
            const PresentedLayout layout = layout_of(each.format, is_opaque).value_or(PresentedLayout{});
            ASSERT_EQ(layout.image.shape.texel.name(), each.name);
            const std::size_t size = layout.image.shape.byte_size();
            std::uint64_t converted = 0;
            layout.convert(std::as_bytes(std::span(&each.given, 1)).first(size),
                           std::as_writable_bytes(std::span(&converted, 1)).first(size));
            EXPECT_EQ(converted, is_opaque ? each.opaque : each.blended) << each.format;
        }
    }
    EXPECT_FALSE(layout_of(VK_FORMAT_R5G6B5_UNORM_PACK16, true));
}

}  // namespace
}  // namespace d4r::capture::vulkan
