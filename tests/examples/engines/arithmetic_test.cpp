// The ports' arithmetic, compiled as C++, against the executor's, on far more values than the example's frames hold.
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <random>

#include "formats/files.h"
#include "formats/numbers.h"
#include "replay/cpu/matrix/sums.h"
#include "replay/cpu/special/unit.h"
#include "replay/cpu/texture/blend.h"
#include "tests/support/paths.h"

#define DEVICE inline
#define TABLE const
#define UNROLL

namespace port {

using std::abs;
using std::max;
using std::min;
using std::trunc;
using uint = std::uint32_t;
using Int64 = std::int64_t;

#include "examples/engines/hip/vectors.h"

constexpr auto floatBitsToUint = std::bit_cast<uint, float>;
constexpr auto uintBitsToFloat = std::bit_cast<float, uint>;
constexpr auto roundEven = [](float value) { return std::nearbyint(value); };
constexpr auto findMSB = [](uint value) { return 31 - std::countl_zero(value); };
constexpr auto fused = [](float a, float b, float c) { return std::fma(a, b, c); };
constexpr auto unpackHalf2x16 = [](uint pair) { return vec2(d4r::decode_f16(pair), d4r::decode_f16(pair >> 16)); };

struct Texture {
    ivec2 size;
};
constexpr auto size_of = [](Texture source) { return source.size; };
constexpr auto fetch = [](Texture /*source*/, ivec2 texel) { return vec4(texel.x, texel.y, 0, 0); };

#include "examples/engines/arithmetic/filter.h"
#include "examples/engines/arithmetic/special.h"
#include "examples/engines/arithmetic/tensor_core.h"

namespace {

namespace unit = d4r::cpu::special::unit;
namespace matrix = d4r::cpu::matrix;
namespace texture = d4r::cpu::texture;

// Visits about 400,000 finite values of both signs, then every power of two and its neighbours.
template <class Visit>
void for_many_floats(const Visit& visit) {
    for (uint bits = 0; bits < exponent_mask && !testing::Test::HasFailure(); bits += 10007) {
        visit(bits);
        visit(bits | sign_bit);
    }
    for (uint bits = 1U << 23; bits < exponent_mask; bits += 1U << 23) {
        for (const uint near : {bits - 1, bits, bits + 1}) {
            visit(near);
            visit(near | sign_bit);
        }
    }
}

TEST(PortArithmetic, TablesAreTheExecutors) {
    namespace special = d4r::cpu::special;
    d4r::Bytes all;
    const auto check = [&](const auto& table, int bias, const auto& rows) {
        const auto bytes = std::as_bytes(std::span(table.rows));
        all.insert(all.end(), bytes.begin(), bytes.end());
        const auto copy = std::as_bytes(std::span(rows));
        return bias == table.bias && std::equal(bytes.begin(), bytes.end(), copy.begin(), copy.end());
    };
    SCOPED_TRACE("run examples/engines/generate_tables.py");
    EXPECT_TRUE(check(special::rcp_table, rcp_bias, rcp_rows));
    EXPECT_TRUE(check(special::rsqrt_table, rsqrt_bias, rsqrt_rows));
    EXPECT_TRUE(check(special::ex2_table, ex2_bias, ex2_rows));
    EXPECT_TRUE(check(special::lg2_table, lg2_bias, lg2_rows));
    EXPECT_TRUE(all == d4r::read_file(d4r::test::source_path("examples/engines/arithmetic/special_tables.bin")));
}

TEST(PortArithmetic, SpecialFunctionsAreTheUnits) {
    for_many_floats([](uint bits) {
        const float x = uintBitsToFloat(bits);
        ASSERT_EQ(floatBitsToUint(approximate_reciprocal(x)), unit::rcp(bits)) << x;
        ASSERT_EQ(floatBitsToUint(approximate_exp2(x)), unit::ex2(bits)) << x;
        if (std::isnormal(x) && x > 0) {
            ASSERT_EQ(floatBitsToUint(approximate_inverse_root(x)), unit::rsqrt(bits)) << x;
            ASSERT_EQ(floatBitsToUint(approximate_log2(x)), unit::lg2(bits)) << x;
        }
    });
    EXPECT_EQ(sigmoid(-200), 0.0F);
    EXPECT_EQ(sigmoid(200), 1.0F);
}

TEST(PortArithmetic, RoundsLikeCvtAndSust) {
    const auto check = [](uint bits) {
        const float x = uintBitsToFloat(bits);
        ASSERT_EQ(encode_e4m3(x), d4r::encode_e4m3(x)) << x;
        ASSERT_EQ(floatBitsToUint(cut_to_half(x)), texture::from_float16(texture::to_float16(bits))) << x;
        ASSERT_EQ(std::lround(to_unorm8(x) * 255), texture::to_normalised(bits, 8, false)) << x;
        if (abs(x) <= 65504) {
            ASSERT_EQ(floatBitsToUint(to_half(x)), floatBitsToUint(d4r::decode_f16(d4r::encode_f16(x)))) << x;
        }
    };
    for_many_floats(check);
    for (std::uint16_t code = 0; code < 0x7bff; ++code) {
        check(floatBitsToUint(d4r::decode_f16(code)));
        check(floatBitsToUint((d4r::decode_f16(code) + d4r::decode_f16(code + 1)) / 2));
    }
    for (uint byte = 0; byte < 256; ++byte) {
        for (int place = 0; place < 4 && byte % 128 != 127; ++place) {
            EXPECT_EQ(floatBitsToUint(decode_e4m3(byte << 8 * place)[place]), floatBitsToUint(d4r::decode_e4m3(byte)));
        }
    }
}

// Some rounds are all subnormals, some have many zeros, and some fill the sum's 33 bits.
std::uint16_t random_half(std::mt19937& random, int round) {
    switch (round % 4) {
        case 0: return random() & 0x87ff;
        case 1: return random() % 3 == 0 ? random() & 0xcfff : 0;
        case 2: return 0x3ff0 | (random() & 15);
        default: return random() & 0xcfff;
    }
}

TEST(PortArithmetic, SumsLikeATensorCore) {
    std::mt19937 random(1);
    for (int round = 0; round < 20000; ++round) {
        Block a;
        Block b;
        std::array<matrix::Number, 16> a_numbers;
        std::array<matrix::Number, 16> b_numbers;
        for (int k = 0; k < 16; ++k) {
            const std::uint16_t left = random_half(random, round);
            const std::uint16_t right = random_half(random, round) ^ (round % 8 < 4 ? 0 : 0x8000);
            a.values[k] = d4r::decode_f16(left);
            b.values[k] = d4r::decode_f16(right);
            a_numbers[k] = matrix::take_apart(d4r::f16_format, left);
            b_numbers[k] = matrix::take_apart(d4r::f16_format, right);
        }
        const std::uint16_t half = random_half(random, round);
        const float single = d4r::decode_f16(half) * 0.999F;
        const uint narrow = matrix::aligned_sum({a_numbers, b_numbers, matrix::take_apart(d4r::f16_format, half)},
                                                {.least_exponent = -21}, d4r::f16_format);
        const uint wide = matrix::aligned_sum(
            {a_numbers, b_numbers, matrix::take_apart(d4r::f32_format, floatBitsToUint(single))}, {}, d4r::f32_format);
        ASSERT_EQ(floatBitsToUint(mma_f16(a, b, d4r::decode_f16(half))), texture::from_float16(narrow)) << round;
        ASSERT_EQ(floatBitsToUint(mma_f32(a, b, single)), wide) << round;
    }
}

TEST(PortArithmetic, FiltersUnorm8ToACorrectlyRoundedUnorm16) {
    for (int code = 0; code < 255; ++code) {
        for (int weight = 0; weight <= 256; ++weight) {
            const int steps = ((256 * code + weight) * 257 + 128) >> 8;
            const float blended =
                blend_unorm8(vec4(code / 255.0F, (code + 1) / 255.0F, 0, 0), vec4(256 - weight, weight, 0, 0));
            ASSERT_EQ(floatBitsToUint(blended), texture::normalised_value(steps, 65535)) << steps;
        }
    }
}

}  // namespace
}  // namespace port
