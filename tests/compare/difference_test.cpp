// Byte counts, PSNR and the gate on one resource.
#include "compare/difference.h"

#include <gtest/gtest.h>

#include <cmath>

#include "compare/comparer.h"
#include "compare/report.h"

namespace d4r::compare {
namespace {

template <typename Value>
Bytes packed(const std::vector<Value>& values) {
    return copy_of(std::as_bytes(std::span(values)));
}

Difference compare_image(const ImageShape& shape, ByteView before, ByteView expected, ByteView actual) {
    return Comparer({.kind = ResourceKind::array, .shape = shape}, {}).compare(0, {before, expected, before, actual});
}

template <typename Value>
Difference image_difference(const ImageShape& shape, const std::vector<Value>& expected,
                            const std::vector<Value>& actual) {
    return compare_image(shape, Bytes(shape.byte_size(), std::byte{0x55}), packed(expected), packed(actual));
}

LaunchVerdict gated(const ImageShape& shape, const Difference& difference, double min_psnr) {
    return judge_resource({.kind = ResourceKind::array, .shape = shape}, difference, {.min_psnr = min_psnr});
}

const ImageShape four_floats{{ChannelFormat::float32, 2}, 2, 1};

TEST(Difference, CountsOnlyBytesThatEitherSideWrote) {
    const Bytes before(5000);
    Bytes expected = before;
    std::fill_n(expected.begin() + 1000, 100, std::byte{7});
    Bytes actual = expected;
    actual[1030] = std::byte{8};
    actual[1040] = std::byte{0};
    actual[4999] = std::byte{1};
    const Difference difference = compare_bytes(65536, before, expected, actual);
    EXPECT_EQ(difference.written_bytes, 101);
    EXPECT_EQ(difference.differing_bytes, 3);
    EXPECT_EQ(difference.stray_bytes, 1);
    EXPECT_EQ(difference.missed_bytes, 1);
    EXPECT_EQ(difference.first_offset, 65536 + 1030);
    EXPECT_EQ(difference.first_expected, 7);
    EXPECT_EQ(difference.first_actual, 8);
    EXPECT_EQ(judge_resource({}, difference, {.min_psnr = 0}), LaunchVerdict::different);
}

TEST(Difference, RefusesUnequalSizes) {
    EXPECT_THROW(compare_bytes(0, Bytes(4), Bytes(4), Bytes(3)), Error);
}

TEST(Psnr, IsZeroForBlackAgainstWhiteInEitherOrder) {
    const std::vector<std::uint8_t> black(4096, 0);
    const std::vector<std::uint8_t> white(4096, 255);
    for (const ChannelFormat format : {ChannelFormat::unsigned8, ChannelFormat::unorm8x4}) {
        const ImageShape shape{{format, 4}, 32, 32};
        EXPECT_NEAR(psnr(image_difference(shape, black, white), shape), 0, 1e-9);
        EXPECT_NEAR(psnr(image_difference(shape, white, black), shape), 0, 1e-9);
        EXPECT_EQ(image_difference(shape, white, black).differing_texels, 1024);
    }
}

TEST(Psnr, FollowsItsDefinitionWithoutClipping) {
    const Difference difference = image_difference<float>(four_floats, {1, 2, 3, 4}, {1, 2, 3.125, 4});
    EXPECT_DOUBLE_EQ(psnr(difference, four_floats), 10 * std::log10(4 / (0.125 * 0.125)));
    EXPECT_EQ(difference.largest_error, 0.125);
    EXPECT_EQ(gated(four_floats, difference, 24), LaunchVerdict::within);
    EXPECT_EQ(gated(four_floats, difference, 24.1), LaunchVerdict::different);
}

TEST(Psnr, SeesTheLastBitOfWideIntegers) {
    const ImageShape shape{{ChannelFormat::unsigned32, 1}, 1};
    EXPECT_EQ(image_difference<std::uint32_t>(shape, {0xf0000000}, {0xf0000001}).largest_error, 1);
}

TEST(Psnr, IsNotDilutedByUntouchedLevelsAndLayers) {
    const ImageShape shape{{ChannelFormat::unsigned8, 1}, 4, 4, 3, 2, ImageShape::layered};
    const Bytes before(shape.byte_size());
    Bytes expected = before;
    const std::uint64_t offset = shape.level_offset(1) + 4 + 3;
    expected[offset] = std::byte{255};
    const Difference difference = compare_image(shape, before, expected, before);
    EXPECT_DOUBLE_EQ(psnr(difference, shape), 10 * std::log10(4));
    EXPECT_TRUE(pixel_at(shape, offset) == (Pixel{.x = 1, .y = 1, .slice = 1, .level = 1}));
}

TEST(Psnr, NonFiniteMismatchesFailAndAreLocated) {
    for (const auto& [wanted, found] :
         {std::pair{1.0F, NAN}, {NAN, 1.0F}, {INFINITY, -INFINITY}, {INFINITY, 1e38F}, {INFINITY, NAN}}) {
        const Difference difference = image_difference<float>(four_floats, {0, 0, 0, wanted}, {1e-9F, 0, 0, found});
        EXPECT_EQ(difference.non_finite_mismatches, 1);
        EXPECT_TRUE(pixel_at(four_floats, difference.first_non_finite_offset) == (Pixel{.x = 1, .channel = 1}));
        EXPECT_EQ(gated(four_floats, difference, 0), LaunchVerdict::different);
    }
}

TEST(Psnr, EqualValuesWithOtherBitsPassOnlyAPsnrGate) {
    const Difference difference =
        image_difference<float>(four_floats, {0, NAN, INFINITY, 1}, {-0.0F, -NAN, INFINITY, 1});
    EXPECT_EQ(psnr(difference, four_floats), INFINITY);
    EXPECT_EQ(gated(four_floats, difference, 200), LaunchVerdict::within);
    EXPECT_EQ(judge_resource({.kind = ResourceKind::array, .shape = four_floats}, difference, {}),
              LaunchVerdict::different);
}

TEST(Psnr, DoesNotExcuseAnImageThatOnlyOneSideWrote) {
    const Bytes before = packed<float>({1, 1, 1, 1});
    const Bytes nudged = packed<float>({1, 1, 1, 1.000001F});
    EXPECT_EQ(gated(four_floats, compare_image(four_floats, before, nudged, before), 40), LaunchVerdict::different);
    EXPECT_EQ(gated(four_floats, compare_image(four_floats, before, before, nudged), 40), LaunchVerdict::different);
}

}  // namespace
}  // namespace d4r::compare
