// The approximations of f64.
#include "replay/cpu/special/instructions.h"

namespace d4r::cpu::special {
namespace {

constexpr std::uint64_t high_word = 0xffffffff00000000;
constexpr std::uint64_t high_word_nan = f64_format.canonical_nan() & high_word;
constexpr std::uint64_t f64_infinity = f64_format.exponent_mask();

int exponent_of(std::uint64_t x) {
    return static_cast<int>((x & f64_infinity) >> 52) - f64_format.bias();
}

// An f32 from 1 to 2 with the fraction of the high word.
std::uint32_t narrowed(std::uint64_t x) {
    return unit::one | static_cast<std::uint32_t>((x & high_word & f64_format.fraction_mask()) >> 29);
}

// The high word of an f32 times 2^exponent; zero if that is subnormal.
std::uint64_t widened(std::uint32_t y, int exponent) {
    const int field = unit::field_of(y) - f32_format.bias() + f64_format.bias() + exponent;
    return field <= 0
               ? 0
               : (static_cast<std::uint64_t>(field) << 52 | std::uint64_t{y & unit::fraction_mask} << 29) & high_word;
}

double refined_inverse_root(double x) {
    const auto estimate = std::bit_cast<double>(rsqrt_ftz_f64(std::bit_cast<std::uint64_t>(x)));
    const double error = std::fma(x, -(estimate * estimate), 1.0);
    return std::fma(std::fma(error, 0.375, 0.5), estimate * error, estimate);
}

}  // namespace

std::uint64_t rcp_ftz_f64(std::uint64_t x) {
    const std::uint64_t sign = x & f64_format.sign_mask();
    if (!f64_format.is_finite(x)) {
        return f64_format.is_nan(x & high_word) ? high_word_nan : sign;
    }
    return sign | ((x & f64_infinity) == 0 ? f64_infinity : widened(unit::rcp(narrowed(x)), -exponent_of(x)));
}

std::uint64_t rsqrt_ftz_f64(std::uint64_t x) {
    if ((x & f64_infinity) == 0) {
        return (x & f64_format.sign_mask()) | f64_infinity;
    }
    if ((x & high_word) >= f64_infinity) {
        return (x & high_word) == f64_infinity ? 0 : high_word_nan;
    }
    const int exponent = exponent_of(x);
    return widened(unit::rsqrt(narrowed(x) + (exponent % 2 == 0 ? 0 : unit::least_normal)), -(exponent >> 1));
}

std::uint64_t rsqrt_f64(std::uint64_t x) {
    constexpr std::uint64_t quiet = std::uint64_t{1} << 51;
    const auto value = std::bit_cast<double>(x);
    if (value == 0 || x == f64_infinity) {
        return x ^ f64_infinity;
    }
    if (f64_format.is_nan(x)) {
        return x | quiet;
    }
    if (value < 0) {
        return f64_format.sign_mask() | f64_infinity | quiet;
    }
    return std::bit_cast<std::uint64_t>(f64_format.is_subnormal(x) ? refined_inverse_root(value * 0x1p54) * 0x1p27
                                                                   : refined_inverse_root(value));
}

}  // namespace d4r::cpu::special
