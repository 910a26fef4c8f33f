// Checks the floating-point formats against known codes, the processor's own conversions, and their own order.
#include "formats/numbers.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace d4r {
namespace {

constexpr double infinite_value = std::numeric_limits<double>::infinity();

TEST(Numbers, DecodesEachFormatsLimits) {
    EXPECT_EQ(decode_e4m3(0x7e), 448);
    EXPECT_EQ(decode_e4m3(0x81), -0x1p-9);
    EXPECT_TRUE(std::isnan(decode_e4m3(0xff)));
    EXPECT_EQ(decode_e5m2(0x7b), 57344);
    EXPECT_EQ(decode_e5m2(0xfc), -infinite_value);
    EXPECT_EQ(decode_f16(0x7bff), 65504);
    EXPECT_EQ(decode_f16(0x0001), 0x1p-24);
    EXPECT_EQ(decode_bf16(0x3fc0), 1.5);
    EXPECT_EQ(decode_float(f64_format, 1), std::numeric_limits<double>::denorm_min());
}

TEST(Numbers, FastDecodersAgreeWithTheGeneralOne) {
    const auto same = [](double left, double right) {
        return std::signbit(left) == std::signbit(right) && (left == right || (std::isnan(left) && std::isnan(right)));
    };
    for (unsigned code = 0; code < 0x10000; ++code) {
        ASSERT_TRUE(same(decode_f16(code), decode_float(f16_format, code))) << code;
        ASSERT_TRUE(same(decode_bf16(code), decode_float(bf16_format, code))) << code;
        ASSERT_TRUE(same(decode_e4m3(code & 0xff), decode_float(e4m3_format, code))) << code;
        ASSERT_TRUE(same(decode_e5m2(code & 0xff), decode_float(e5m2_format, code))) << code;
    }
}

TEST(Numbers, RoundsBetweenEveryPairOfNeighbours) {
    for (const FloatFormat format : {e4m3_format, e5m2_format, f16_format, bf16_format}) {
        for (std::uint64_t code = 0; code < format.largest_finite(); ++code) {
            const double low = decode_float(format, code);
            const double middle = (low + decode_float(format, code + 1)) / 2;
            ASSERT_EQ(encode_float(format, low, RoundingMode::up), code);
            ASSERT_EQ(encode_float(format, middle), code + code % 2);
            ASSERT_EQ(encode_float(format, std::nextafter(middle, 0.0)), code);
            ASSERT_EQ(encode_float(format, std::nextafter(middle, infinite_value)), code + 1);
            ASSERT_EQ(encode_float(format, middle, RoundingMode::nearest_away), code + 1);
            ASSERT_EQ(encode_float(format, middle, RoundingMode::toward_zero), code);
            ASSERT_EQ(encode_float(format, std::nextafter(low, infinite_value), RoundingMode::up), code + 1);
            ASSERT_EQ(encode_float(format, -middle, RoundingMode::down), format.sign_mask() | (code + 1));
            ASSERT_EQ(encode_float(format, -middle, RoundingMode::up), format.sign_mask() | code);
        }
    }
}

TEST(Numbers, OverflowDependsOnRoundingAndSaturation) {
    EXPECT_EQ(encode_f16(65519.9), 0x7bff);
    EXPECT_EQ(encode_f16(65520), 0x7c00);
    EXPECT_EQ(encode_f16(1e300, RoundingMode::toward_zero), 0x7bff);
    EXPECT_EQ(encode_f16(-1e300, RoundingMode::up), 0xfbff);
    EXPECT_EQ(encode_f16(-1e300, RoundingMode::down), 0xfc00);
    EXPECT_EQ(encode_f16(infinite_value, RoundingMode::toward_zero), 0x7c00);
    EXPECT_EQ(encode_e4m3(-infinite_value), 0xfe);
    EXPECT_EQ(encode_e5m2(1e9), 0x7b);
    EXPECT_EQ(encode_float(e4m3_format, 480), 0x7fU);
    EXPECT_EQ(encode_e4m3(-std::nan("")), 0x7f);
}

TEST(Numbers, EncodesWideIntegersAsTheProcessorDoes) {
    for (std::uint64_t value = 1; value < UINT64_MAX / 3; value = value * 3 + 1) {
        EXPECT_EQ(encode_scaled(f32_format, false, value, 0), std::bit_cast<std::uint32_t>(static_cast<float>(value)));
        EXPECT_EQ(encode_scaled(f64_format, true, value, 0), std::bit_cast<std::uint64_t>(-static_cast<double>(value)));
    }
}

}  // namespace
}  // namespace d4r
