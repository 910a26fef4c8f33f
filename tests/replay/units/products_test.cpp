// Matrix products: the vector code against the plain model, and the numerics that no recorded GPU vouches for.
#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>

#include "replay/cpu/handlers.h"
#include "replay/cpu/matrix/product.h"
#include "tests/hardware/frame/matrix_inputs.h"

namespace d4r::cpu::matrix {
namespace {

using ptx::Type;

// The registers of one warp, for products of up to 32 bits.
struct Operands {
    std::array<std::uint32_t, 4 * warp_size> a{};
    std::array<std::uint32_t, 2 * warp_size> b{};
    std::array<std::uint32_t, 4 * warp_size> c{};

    // D takes the place of C.
    Fragments fragments() {
        Fragments result{};
        for (unsigned index = 0; index < 4; ++index) {
            result.a[index] = &a[index * warp_size];
            result.b[index] = &b[index % 2 * warp_size];
            result.c[index] = result.d[index] = &c[index * warp_size];
        }
        return result;
    }
};

Product product_for(Numerics numerics, Type sums, Type a, Type b, unsigned k) {
    Product product{.d = sums, .a = a, .b = b, .c = sums, .k = k};
    choose_method(product, numerics);
    return product;
}

void expect_same_bits(const Product& product, VectorProduct fast, hardware::Random& random) {
    for (unsigned turn = 0; turn < 60; ++turn) {
        Operands plain;
        const auto part = [](Type type, auto& words, unsigned registers) {
            return hardware::FragmentBytes{type, std::as_writable_bytes(std::span(words).first(registers * warp_size))};
        };
        hardware::fill_fragments(random, turn, part(product.a, plain.a, product.a_registers()),
                                 part(product.b, plain.b, product.b_registers()),
                                 part(product.c, plain.c, product.c_registers()));
        Operands vector = plain;
        multiply(product, plain.fragments());
        fast(product, vector.fragments());
        ASSERT_EQ(vector.c, plain.c) << "turn " << turn;
    }
}

TEST(VectorProduct, GivesTheBitsOfThePlainModel) {
    if (!use_avx2()) {
        GTEST_SKIP() << "the processor has no AVX2";
    }
    const std::array<Type, 3> types[] = {
        {Type::f32, Type::f16, Type::f16},   {Type::f16, Type::f16, Type::f16},   {Type::f32, Type::bf16, Type::bf16},
        {Type::f32, Type::tf32, Type::tf32}, {Type::f32, Type::e4m3, Type::e4m3}, {Type::f16, Type::e4m3, Type::e4m3},
        {Type::f32, Type::e5m2, Type::e4m3}, {Type::f16, Type::e4m3, Type::e5m2}, {Type::f32, Type::e5m2, Type::e5m2}};
    hardware::Random random(1);
    for (const Numerics numerics : {Numerics::hopper, Numerics::ada, Numerics::blackwell}) {
        for (const auto& [sums, a, b] : types) {
            for (const unsigned bits : {128U, 256U}) {
                const Product product = product_for(numerics, sums, a, b, bits / ptx::bits_of(a));
                SCOPED_TRACE(text("numerics {}: k{} {} {} {}", static_cast<int>(numerics), product.k, name_of(sums),
                                  name_of(a), name_of(b)));
                const VectorProduct fast = vector_product(product);
                ASSERT_NE(fast, nullptr);
                expect_same_bits(product, fast, random);
            }
        }
    }
}

struct Term {
    unsigned k;
    double a;
    double b;
};

// The first element of an f32 D, for the longest k of the type.
double first_element(Numerics numerics, Type type, std::initializer_list<Term> terms, float c) {
    const FloatFormat format = type == Type::f16 ? f16_format : e4m3_format;
    const unsigned packed = 32 / format.bits();
    Operands operands;
    for (const auto& [k, a, b] : terms) {
        const unsigned index = k / (4 * packed);
        const unsigned lane = k / packed % 4;
        const unsigned shift = k % packed * format.bits();
        operands.a[2 * index * warp_size + lane] |= encode_float(format, a) << shift;
        operands.b[index * warp_size + lane] |= encode_float(format, b) << shift;
    }
    operands.c[0] = std::bit_cast<std::uint32_t>(c);
    multiply(product_for(numerics, Type::f32, type, type, 8 * packed), operands.fragments());
    return std::bit_cast<float>(operands.c[0]);
}

TEST(Generations, KeepTwentyFourOrTwentyFiveBitsBelowTheLargestTerm) {
    const auto residue = [](Numerics numerics) {
        return first_element(numerics, Type::f16, {{0, -1, 1}, {1, 0x7p-13, 0x1p-13}}, 1);
    };
    EXPECT_EQ(residue(Numerics::ampere), 0x4p-26);
    EXPECT_EQ(residue(Numerics::ada), 0x4p-26);
    EXPECT_EQ(residue(Numerics::hopper), 0x6p-26);
    EXPECT_EQ(residue(Numerics::blackwell), 0x6p-26);
    EXPECT_EQ(residue(Numerics::ieee), 0x7p-26);
}

TEST(Generations, ChainBlocksOfEightBeforeHopper) {
    // The first eight products cancel the accumulator, so a second block keeps a term that one long block loses.
    const auto residue = [](Numerics numerics) {
        return first_element(numerics, Type::f16, {{7, -1, 1}, {8, 0x1p-14, 0x1p-14}}, 1);
    };
    EXPECT_EQ(residue(Numerics::ada), 0x1p-28);
    EXPECT_EQ(residue(Numerics::hopper), 0);
    EXPECT_EQ(residue(Numerics::blackwell), 0);
}

TEST(Generations, DifferMostInFp8) {
    const auto residue = [](Numerics numerics) {
        return first_element(numerics, Type::e4m3, {{0, -1, 1}, {1, 0x7p-7, 0x1p-8}}, 1);
    };
    EXPECT_EQ(residue(Numerics::ada), 0x4p-15);
    EXPECT_EQ(residue(Numerics::blackwell), 0x7p-15);

    // Ada's result has 13 fraction bits, and here needs 14.
    EXPECT_EQ(first_element(Numerics::ada, Type::e4m3, {{0, 1, 1}, {1, 0x3p-6, 0x1p-7}}, 1), 2 + 0x2p-13);

    // Only Hopper adds C apart from the products, and so rounds to nearest.
    EXPECT_EQ(first_element(Numerics::hopper, Type::e4m3, {{0, 1.5, 1}}, 0x1p24F), 0x1p24 + 2);
    EXPECT_EQ(first_element(Numerics::blackwell, Type::e4m3, {{0, 1.5, 1}}, 0x1p24F), 0x1p24);
}

TEST(ExactSum, SurvivesCancellationAndRoundsOnce) {
    EXPECT_EQ(first_element(Numerics::ieee, Type::f16, {{0, 65504, 65504}, {9, -65504, 65504}}, 0x1p-149F), 0x1p-149);
    EXPECT_EQ(first_element(Numerics::ieee, Type::f16, {{0, 1, 1}}, 0x1p24F), 0x1p24);
    EXPECT_EQ(first_element(Numerics::ieee, Type::f16, {{0, 1, 1}, {15, 0x1p-24, 0x1p-24}}, 0x1p24F), 0x1p24 + 2);
}

TEST(ExactSum, OfOneProductIsTheFusedMultiplyAdd) {
    constexpr std::pair<RoundingMode, int> modes[] = {{RoundingMode::nearest_even, FE_TONEAREST},
                                                      {RoundingMode::toward_zero, FE_TOWARDZERO},
                                                      {RoundingMode::down, FE_DOWNWARD},
                                                      {RoundingMode::up, FE_UPWARD}};
    hardware::Random random(2);
    for (unsigned turn = 0; turn < 40000; ++turn) {
        const auto a = std::bit_cast<double>(random.edgy_float(f64_format));
        const auto b = std::bit_cast<double>(random.edgy_float(f64_format));
        const double c = turn % 3 == 0 ? -a * b : std::bit_cast<double>(random.edgy_float(f64_format));
        const auto [mode, host_mode] = modes[turn % 4];
        std::fesetround(host_mode);
        const volatile double fused = std::fma(a, b, c);
        std::fesetround(FE_TONEAREST);

        const auto number = [](double value) { return take_apart(f64_format, std::bit_cast<std::uint64_t>(value)); };
        const Number left = number(a);
        const Number right = number(b);
        ASSERT_EQ(exact_sum({{&left, 1}, {&right, 1}, number(c)}, f64_format, mode), encode_float(f64_format, fused))
            << text("{:a} * {:a} + {:a} in mode {}", a, b, c, turn % 4);
    }
}

}  // namespace
}  // namespace d4r::cpu::matrix
