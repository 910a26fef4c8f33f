// Decoding texels of each kind of format to floats.
#include "formats/texels.h"

#include <gtest/gtest.h>

#include <limits>

namespace d4r {
namespace {

template <typename Stored>
std::vector<float> decoded_texel(ChannelFormat format, std::uint32_t channels, const std::vector<Stored>& stored) {
    std::vector<float> values(channels);
    decode_texels({format, channels}, std::as_bytes(std::span(stored)), values);
    return values;
}

TEST(Texels, NormalisedChannelsSpanTheirRange) {
    EXPECT_EQ(decoded_texel<std::uint8_t>(ChannelFormat::unorm8x4, 4, {0, 51, 255, 1}),
              (std::vector{0.0F, 0.2F, 1.0F, 1.0F / 255}));
    EXPECT_EQ(decoded_texel<std::int16_t>(ChannelFormat::snorm16x4, 4, {-32768, -32767, 0, 32767}),
              (std::vector{-1.0F, -1.0F, 0.0F, 1.0F}));
    EXPECT_EQ(decoded_texel<std::uint32_t>(ChannelFormat::unorm10_10_10_2, 4, {1023U | 341U << 20 | 2U << 30}),
              (std::vector{1.0F, 0.0F, 1.0F / 3, 2.0F / 3}));
}

TEST(Texels, IntegersAndFloatsKeepTheirValues) {
    EXPECT_EQ(decoded_texel<std::int8_t>(ChannelFormat::signed8, 2, {-128, 7}), (std::vector{-128.0F, 7.0F}));
    EXPECT_EQ(decoded_texel<std::uint32_t>(ChannelFormat::unsigned32, 1, {1U << 31}), std::vector{0x1p31F});
    EXPECT_EQ(decoded_texel<std::uint16_t>(ChannelFormat::float16, 2, {0x0001, 0xfc00}),
              (std::vector{0x1p-24F, -std::numeric_limits<float>::infinity()}));
}

TEST(Texels, RefusesSizesThatDisagree) {
    EXPECT_THROW(decoded_texel<std::uint8_t>(ChannelFormat::unorm8x4, 4, {1, 2, 3}), Error);
    EXPECT_THROW(decoded_texel<float>(ChannelFormat::float32, 1, {1, 2}), Error);
    EXPECT_THROW(decoded_texel<float>(ChannelFormat{145}, 1, {1}), Error);
}

}  // namespace
}  // namespace d4r
