// The ways in which a tensor core, or exact arithmetic, adds up products and an accumulator.
#pragma once

#include <cstdint>
#include <span>

#include "formats/numbers.h"

namespace d4r::cpu::matrix {

// A float taken apart but not normalised: a subnormal keeps the least exponent of its format, as in the hardware.
struct Number {
    enum class Kind : std::uint8_t { finite, infinite, nan };

    std::uint64_t significand = 0;  // a finite value is significand * 2^(exponent - fraction_bits)
    std::int16_t exponent = 0;
    std::uint8_t fraction_bits = 0;
    bool negative = false;
    Kind kind = Kind::finite;

    bool is_zero() const { return kind == Kind::finite && significand == 0; }
};

Number take_apart(FloatFormat format, std::uint64_t code);

// a[0] * b[0] + a[1] * b[1] + ... + c
struct Terms {
    std::span<const Number> a;
    std::span<const Number> b;
    Number c;
};

// How a tensor core treats one block of products.
struct Alignment {
    int fraction_bits = 25;      // what each term keeps below the largest exponent of the block
    int least_exponent = -133;   // the largest exponent counts as no less than this
    int f32_fraction_bits = 23;  // what an f32 result keeps
};

// Cuts each term toward zero at the alignment and adds exactly. An f32 result is cut toward zero, though it overflows
// to infinity; an f16 result is rounded to nearest even. Zero is always +0. For factors of at most 32 bits.
std::uint32_t aligned_sum(const Terms& terms, const Alignment& alignment, FloatFormat result);

// The true sum, rounded once, with IEEE 754's signs of zero. Any NaN gives the canonical one.
std::uint64_t exact_sum(const Terms& terms, FloatFormat result, RoundingMode rounding);

}  // namespace d4r::cpu::matrix
