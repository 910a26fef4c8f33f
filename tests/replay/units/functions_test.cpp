// The correctly rounded functions, and how far the special-function unit is from them.
#include <gtest/gtest.h>

#include "ptx/exact_functions.h"
#include "replay/cpu/special/instructions.h"
#include "tests/hardware/frame/random.h"

namespace d4r::cpu::special {
namespace {

using ptx::Opcode;

std::uint64_t exact_f32(Opcode opcode, float x, bool flush = false) {
    return ptx::exact_value({opcode, f32_format, flush}, std::bit_cast<std::uint32_t>(x));
}

TEST(ExactFunctions, GiveKnownValues) {
    EXPECT_EQ(exact_f32(Opcode::rcp, 3), 0x3eaaaaabU);
    EXPECT_EQ(exact_f32(Opcode::sqrt, 2), 0x3fb504f3U);
    EXPECT_EQ(exact_f32(Opcode::rsqrt, 2), 0x3f3504f3U);
    EXPECT_EQ(exact_f32(Opcode::ex2, 0.5F), 0x3fb504f3U);
    EXPECT_EQ(exact_f32(Opcode::lg2, 10), 0x40549a78U);
    EXPECT_EQ(exact_f32(Opcode::sin, 1), 0x3f576aa4U);
    EXPECT_EQ(exact_f32(Opcode::cos, 1), 0x3f0a5140U);
    EXPECT_EQ(exact_f32(Opcode::tanh, 1), 0x3f42f7d6U);
    EXPECT_EQ(ptx::exact_value({Opcode::ex2, f16_format}, 0x3800), 0x3da8U);
    EXPECT_EQ(ptx::exact_value({Opcode::tanh, bf16_format}, 0x3f80), 0x3f43U);
    EXPECT_EQ(ptx::exact_quotient(0x3f800000, 0x40400000, false), 0x3eaaaaabU);
}

TEST(ExactFunctions, KeepOrFlushSubnormalsAndGiveOneNan) {
    EXPECT_EQ(exact_f32(Opcode::ex2, -149), 1U);
    EXPECT_EQ(exact_f32(Opcode::ex2, -150), 0U) << "a tie";
    EXPECT_EQ(exact_f32(Opcode::ex2, -127, true), 0U);
    EXPECT_EQ(exact_f32(Opcode::rcp, -0x1p-127F), 0xff000000U);
    EXPECT_EQ(exact_f32(Opcode::rcp, -0x1p-127F, true), 0xff800000U);
    EXPECT_EQ(exact_f32(Opcode::sin, -0.0F), 0x80000000U);
    EXPECT_EQ(exact_f32(Opcode::lg2, -1), 0x7fffffffU);
    EXPECT_EQ(ptx::exact_quotient(0x80800000, 0x40000000, true), 0x80000000U);
}

TEST(ExactFunctions, RoundTheInverseRootOfADoubleOnce) {
    hardware::Random random(3);
    unsigned rounded_twice_differs = 0;
    for (unsigned turn = 0; turn < 20000; ++turn) {
        const std::uint64_t code = random.bits(turn % 16 == 0 ? 52 : 63) % f64_format.exponent_mask();
        const auto x = std::bit_cast<double>(code);
        const auto root = std::bit_cast<double>(ptx::exact_value({Opcode::rsqrt, f64_format}, code));
        // A long double has eleven more bits, of which two may be wrong.
        const long double error = std::abs(root - 1 / std::sqrt(static_cast<long double>(x)));
        ASSERT_LE(error, std::ldexp(0.502L, std::ilogb(root) - 52)) << x;
        rounded_twice_differs += root != 1 / std::sqrt(x) ? 1 : 0;
    }
    EXPECT_GT(rounded_twice_differs, 1000U);
}

TEST(SpecialFunctionUnit, StaysWithinTheErrorsThatPtxPromises) {
    struct Bound {
        Opcode opcode;
        UnitFunction approximate;
        std::int64_t ulps;
    };
    const Bound bounds[] = {{Opcode::rcp, rcp_f32, 1},
                            {Opcode::sqrt, sqrt_f32, 1},
                            {Opcode::rsqrt, rsqrt_f32, 2},
                            {Opcode::ex2, ex2_f32, 2},
                            {Opcode::tanh, unit::tanh, 1 << 12}};
    hardware::Random random(4);
    for (const auto& [opcode, approximate, ulps] : bounds) {
        for (unsigned turn = 0; turn < 20000; ++turn) {
            const auto x = static_cast<std::uint32_t>(random.finite_float(f32_format, -20, 5));
            const auto exact = static_cast<std::int64_t>(ptx::exact_value({opcode}, x));
            ASSERT_LE(std::abs(exact - approximate(x)), ulps) << text("{} of {:08x}", name_of(opcode), x);
        }
    }
}

}  // namespace
}  // namespace d4r::cpu::special
