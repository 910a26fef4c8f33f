// Correct rounding on top of the C library, whose last bits differ from machine to machine.
#include "ptx/exact_functions.h"

#include <cmath>

namespace d4r::ptx {
namespace {

template <typename Real>
Real library_value(Opcode opcode, Real x) {
    switch (opcode) {
        case Opcode::rcp: return 1 / x;
        case Opcode::sqrt: return std::sqrt(x);
        case Opcode::rsqrt: return 1 / std::sqrt(x);
        case Opcode::ex2: return std::exp2(x);
        case Opcode::lg2: return std::log2(x);
        case Opcode::sin: return std::sin(x);
        case Opcode::cos: return std::cos(x);
        default: return std::tanh(x);
    }
}

std::uint64_t flushed(FloatFormat format, std::uint64_t code, bool flush) {
    return flush && format.is_subnormal(code) ? code & format.sign_mask() : code;
}

// For formats of up to 32 bits. A double settles all but the few values that lie very near a tie.
std::uint64_t narrow_value(const ExactFunction& function, double x) {
    constexpr double doubt = 0x1p-48;
    const double estimate = library_value(function.opcode, x);
    const std::uint64_t code = encode_float(function.format, estimate * (1 - doubt));
    if (code == encode_float(function.format, estimate * (1 + doubt))) {
        return code;
    }
    int exponent = 0;
    const long double scaled =
        std::ldexp(std::frexp(std::abs(library_value<long double>(function.opcode, x)), &exponent), 62);
    const auto significand = static_cast<std::uint64_t>(scaled);
    return encode_scaled(function.format, estimate < 0, significand | (significand != scaled ? 1 : 0), exponent - 62);
}

// Whether (odd * 2^-54)^2 * (scaled_x * 2^-52) is less than 1.
bool below_inverse_root(std::uint64_t odd, std::uint64_t scaled_x) {
    const __uint128_t square = __uint128_t{odd} * odd;
    const __uint128_t low = __uint128_t{static_cast<std::uint64_t>(square)} * scaled_x;
    return ((square >> 64) * scaled_x + (low >> 64)) >> 96 == 0;
}

// Steps from the library's estimate until the true value lies between the ties on either side.
double inverse_root(double x) {
    if (!std::isfinite(x) || x <= 0) {
        return 1 / std::sqrt(x);
    }
    const int half_exponent = std::ilogb(x) >> 1;
    const double reduced = std::ldexp(x, -2 * half_exponent);
    const auto scaled_x = static_cast<std::uint64_t>(std::ldexp(reduced, 52));
    auto root = static_cast<std::uint64_t>(std::ldexp(1 / std::sqrt(reduced), 53));
    while (below_inverse_root(2 * root + 1, scaled_x)) {
        ++root;
    }
    while (!below_inverse_root(2 * root - 1, scaled_x)) {
        --root;
    }
    return std::ldexp(static_cast<double>(root), -53 - half_exponent);
}

}  // namespace

std::uint64_t exact_value(const ExactFunction& function, std::uint64_t code) {
    const FloatFormat format = function.format;
    const double x = decode_float(format, flushed(format, code, function.flush));
    std::uint64_t result = 0;
    if (format != f64_format) {
        result = narrow_value(function, x);
    } else {
        result = encode_float(format,
                              function.opcode == Opcode::rsqrt ? inverse_root(x) : library_value(function.opcode, x));
    }
    return flushed(format, result, function.flush);
}

std::uint32_t exact_quotient(std::uint32_t dividend, std::uint32_t divisor, bool flush) {
    // A double has over twice the digits, so its own rounding is harmless.
    const double quotient = decode_float(f32_format, flushed(f32_format, dividend, flush)) /
                            decode_float(f32_format, flushed(f32_format, divisor, flush));
    return static_cast<std::uint32_t>(flushed(f32_format, encode_float(f32_format, quotient), flush));
}

}  // namespace d4r::ptx
