// Typed comparison, masks and tolerances, against values worked out by hand.
#include "compare/comparer.h"

#include <gtest/gtest.h>

#include <cmath>

#include "compare/report.h"
#include "tests/support/recording.h"

namespace d4r::compare {
namespace {

using test::bytes_from;

// Both sides start from bytes of 0x55.
template <typename Code>
Difference under(const ResourceRule& rule, const std::vector<Code>& expected, const std::vector<Code>& actual,
                 Resource resource = {}) {
    resource.size = expected.size() * sizeof(Code);
    const Bytes before(resource.size, std::byte{0x55});
    return Comparer(resource, rule).compare(0, {before, bytes_from(expected), before, bytes_from(actual)});
}

template <typename Code>
NumberDifference as(ElementType type, const std::vector<Code>& expected, const std::vector<Code>& actual) {
    return under({.types = {{{}, type}}}, expected, actual).typed.at(0);
}

TEST(TypedComparison, OneStepAboveOneInEachFloatingType) {
    const auto expect_step = [](const NumberDifference& difference, int fraction_bits) {
        EXPECT_EQ(difference.largest_ulps, 1);
        EXPECT_EQ(difference.largest_error, std::ldexp(1, -fraction_bits));
        EXPECT_NEAR(psnr(difference), 20 * std::log10(2) * fraction_bits, 1e-9);
    };
    expect_step(as<std::uint8_t>(ElementType::e4m3, {0x38}, {0x39}), 3);
    expect_step(as<std::uint8_t>(ElementType::e5m2, {0x3c}, {0x3d}), 2);
    expect_step(as<std::uint16_t>(ElementType::f16, {0x3c00}, {0x3c01}), 10);
    expect_step(as<std::uint16_t>(ElementType::bf16, {0x3f80}, {0x3f81}), 7);
    expect_step(as<float>(ElementType::f32, {1}, {1 + 0x1p-23F}), 23);
    expect_step(as<double>(ElementType::f64, {1}, {1 + 0x1p-52}), 52);
}

TEST(TypedComparison, StepsCrossZeroAndSpanWholeIntegerTypes) {
    EXPECT_EQ(as<std::uint16_t>(ElementType::f16, {0x8002}, {0x0001}).largest_ulps, 3);
    EXPECT_EQ(as<float>(ElementType::f32, {-0.0F}, {0.0F}).largest_ulps, 0);
    EXPECT_EQ(as<std::int8_t>(ElementType::i8, {-1}, {1}).largest_error, 2);
    EXPECT_EQ(as<std::int8_t>(ElementType::u8, {-1}, {1}).largest_error, 254);
    EXPECT_EQ(as<std::int64_t>(ElementType::i64, {INT64_MIN}, {INT64_MAX}).largest_ulps, UINT64_MAX);
    EXPECT_EQ(as<std::uint64_t>(ElementType::u64, {UINT64_MAX}, {UINT64_MAX - 1}).largest_error, 1);
}

TEST(TypedComparison, NansAndInfinitiesPassNoGate) {
    const Difference difference = under<float>({.types = {{{}, ElementType::f32}}}, {NAN, 1, INFINITY, INFINITY, NAN},
                                               {-NAN, NAN, -INFINITY, 1, INFINITY});
    EXPECT_EQ(difference.typed[0].nan_mismatches, 2);
    EXPECT_EQ(difference.typed[0].infinity_mismatches, 2);
    EXPECT_EQ(judge_resource({}, difference, {.max_differing_share = 1}), LaunchVerdict::different);
    EXPECT_EQ(as<std::uint8_t>(ElementType::e4m3, {0x7e, 0x78}, {0x7f, 0x79}).nan_mismatches, 1);
}

TEST(TypedComparison, UntouchedValuesDoNotFlatterThePsnr) {
    const NumberDifference difference = as<std::uint8_t>(ElementType::u8, {10, 0x55, 0x55}, {11, 0x55, 0x55});
    EXPECT_EQ(difference.written_values, 1);
    EXPECT_DOUBLE_EQ(psnr(difference), 20);
}

TEST(TypedComparison, ARangeWithinAnotherWinsAndTheRestMustBeIdentical) {
    const ResourceRule rule{.types = {{{2, 2}, ElementType::u16}, {{0, 6}, ElementType::u8}}};
    const Difference difference = under<std::uint8_t>(rule, {1, 1, 1, 1, 1, 1, 1}, {1, 2, 1, 2, 1, 3, 1});
    EXPECT_EQ(difference.typed[0].largest_ulps, 2);
    EXPECT_EQ(difference.typed[1].largest_ulps, 256);
    EXPECT_EQ(judge_resource({}, difference, {.max_ulps = 256}), LaunchVerdict::within);
    EXPECT_EQ(judge_resource({}, difference, {.max_ulps = 256, .max_error = 255}), LaunchVerdict::different);

    const Difference untyped = under<std::uint8_t>(rule, {1, 1, 1, 1, 1, 1, 1, 1}, {1, 1, 1, 1, 1, 1, 1, 2});
    EXPECT_EQ(judge_resource({}, untyped, {.max_ulps = 256}), LaunchVerdict::different);
    EXPECT_EQ(judge_resource({}, untyped, {.max_differing_share = 0.125}), LaunchVerdict::within);
    EXPECT_EQ(judge_resource({}, untyped, {.max_ulps = 256, .max_differing_share = 1}), LaunchVerdict::different);
    EXPECT_EQ(judge_resource({}, untyped, {.max_differing_share = 0.12}), LaunchVerdict::different);
    EXPECT_THROW(under<float>({.types = {{{2}, ElementType::f32}}}, {1, 1}, {1, 1}), Error);
}

TEST(Masks, IgnoredChannelsCountNowhere) {
    const Resource image{.kind = ResourceKind::array, .shape = {{ChannelFormat::float32, 2}, 1, 1}};
    const Difference difference = under<float>({.ignored_channels = 2}, {1, 1}, {0.5, NAN}, image);
    EXPECT_EQ(difference.non_finite_mismatches, 0);
    EXPECT_EQ(difference.largest_ulps, 1 << 23);
    EXPECT_DOUBLE_EQ(psnr(difference, image.shape), 10 * std::log10(4));

    const Resource packed{.kind = ResourceKind::array, .shape = {{ChannelFormat::unorm10_10_10_2, 4}, 1, 1}};
    EXPECT_EQ(under<std::uint32_t>({.ignored_channels = 8}, {0}, {3U << 30}, packed).differing_bytes, 0);
    EXPECT_EQ(under<std::uint32_t>({.ignored_channels = 8}, {0}, {7U << 29}, packed).largest_ulps, 512);

    const ResourceRule third{.types = {{{1}, ElementType::u8, 3, 4}}};
    EXPECT_EQ(under<std::uint8_t>(third, {0, 1, 1, 1, 1, 1, 1}, {0, 1, 1, 9, 1, 2, 9}).first_offset, 5);
}

TEST(Masks, AValueIsInheritedOnlyIfNeitherSideTouchedAnyOfIt) {
    const Comparer comparer({.size = 4}, {.types = {{{}, ElementType::u16}}});
    const auto bytes = bytes_from<std::uint16_t>;
    const Difference difference =
        comparer.compare(0, {bytes({0x100, 5}), bytes({0x101, 5}), bytes({0x200, 6}), bytes({0x201, 6})}, true);
    EXPECT_EQ(difference.typed[0].differing_values, 1);
    EXPECT_EQ(difference.typed[0].largest_ulps, 256);
}

TEST(Timings, AreQuartilesAroundTheMedian) {
    const Timing timing = timing_of({100, 2, 1, 4, 3});
    EXPECT_EQ(timing.median, 3);
    EXPECT_EQ(timing.spread, 2);
    EXPECT_EQ(timing_of({1, 2}).median, 1.5);
}

}  // namespace
}  // namespace d4r::compare
