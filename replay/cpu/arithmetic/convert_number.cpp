// Converts one number between any two types, with the GPU's treatment of NaNs and of values out of range.
#include "replay/cpu/arithmetic/convert_number.h"

#include <algorithm>
#include <cmath>

#include "replay/cpu/arithmetic/decoding.h"

namespace d4r::cpu::arithmetic {
namespace {

using AnyInteger = __int128_t;

AnyInteger clamped_to(Type type, AnyInteger value) {
    const AnyInteger count = AnyInteger{1} << ptx::bits_of(type);
    return ptx::is_signed(type) ? std::clamp(value, -count / 2, count / 2 - 1)
                                : std::clamp<AnyInteger>(value, 0, count - 1);
}

double whole_number_near(double value, RoundingMode rounding) {
    switch (rounding) {
        case RoundingMode::toward_zero: return std::trunc(value);
        case RoundingMode::down: return std::floor(value);
        case RoundingMode::up: return std::ceil(value);
        default: return std::nearbyint(value);
    }
}

std::uint64_t from_integer(const Conversion& how, std::uint64_t bits) {
    const unsigned unused = 64 - ptx::bits_of(how.from);
    const AnyInteger value = ptx::is_signed(how.from) ? AnyInteger{static_cast<std::int64_t>(bits << unused) >> unused}
                                                      : AnyInteger{bits << unused >> unused};
    if (!ptx::is_float(how.to)) {
        return static_cast<std::uint64_t>(how.saturate ? clamped_to(how.to, value) : value);
    }
    const FloatFormat format = float_format(how.to);
    if (how.saturate) {
        return value > 0 ? format.one() : 0;
    }
    return encode_scaled(format, value < 0, static_cast<std::uint64_t>(value < 0 ? -value : value), 0, how.rounding);
}

std::uint64_t float_to_integer(const Conversion& how, double value) {
    if (std::isnan(value)) {
        const unsigned width = ptx::bits_of(how.to);
        return how.from == Type::f64 || width == 64 ? std::uint64_t{1} << (width - 1) : 0;
    }
    const double bounded = std::clamp(whole_number_near(value, how.rounding), -0x1p64, 0x1p64);
    return static_cast<std::uint64_t>(clamped_to(how.to, static_cast<AnyInteger>(bounded)));
}

// Conversions to and from f64 keep a NaN's sign and the top of its payload, and make it quiet.
std::uint64_t converted_nan(const Conversion& how, double nan) {
    const FloatFormat format = float_format(how.to);
    if (how.from != Type::f64 && how.to != Type::f64) {
        return format.canonical_nan();
    }
    const auto bits = std::bit_cast<std::uint64_t>(nan);
    const std::uint64_t payload = (bits & f64_format.fraction_mask()) >> (52 - format.fraction_bits);
    const std::uint64_t quiet_bit = (format.fraction_mask() + 1) / 2;
    return (std::signbit(nan) ? format.sign_mask() : 0) | format.exponent_mask() | quiet_bit | payload;
}

std::uint64_t flushed_code(FloatFormat format, std::uint64_t code) {
    return format.is_subnormal(code) ? code & format.sign_mask() : code;
}

std::uint64_t float_to_float(const Conversion& how, double value) {
    if (how.to_whole_number && !std::isnan(value)) {
        value = whole_number_near(value, how.rounding);
    }
    if (how.saturate) {
        value = value > 0 ? std::min(value, 1.0) : 0;
    }
    if (how.relu && value <= 0) {
        value = 0;
    }
    const Overflow overflow = how.keep_finite ? Overflow::saturate : Overflow::ieee;
    if (how.to == Type::tf32) {
        return encode_float(tf32_format, value, how.rounding, overflow) << 13;
    }
    if (std::isnan(value)) {
        return converted_nan(how, value);
    }
    // Twice the value rounds to a full 24 bits where the value itself might round up from a subnormal's fewer.
    if (how.flush && how.to == Type::f32 &&
        std::fabs(decode_float(f32_format, encode_float(f32_format, 2 * value, how.rounding))) < 0x1p-125) {
        value = std::copysign(0.0, value);
    }
    return encode_float(float_format(how.to), value, how.rounding, overflow);
}

}  // namespace

std::uint64_t convert_number(const Conversion& how, std::uint64_t bits) {
    if (!ptx::is_float(how.from)) {
        return from_integer(how, bits);
    }
    const FloatFormat format = float_format(how.from);
    // The conversion to f16 ignores ftz, as its directed roundings show.
    const bool flush = how.flush && how.from == Type::f32 && how.to != Type::f16;
    const double value = decode_float(format, flush ? flushed_code(format, bits) : bits);
    return ptx::is_float(how.to) ? float_to_float(how, value) : float_to_integer(how, value);
}

}  // namespace d4r::cpu::arithmetic
