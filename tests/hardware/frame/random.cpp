// Edge-heavy distributions of integers and floating-point numbers. Changing one makes stored answers stale.
#include "tests/hardware/frame/random.h"

#include <algorithm>
#include <array>

namespace d4r::hardware {
namespace {

std::uint64_t low_ones(int count) {
    return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

}  // namespace

Bytes Random::bytes(std::size_t count) {
    Bytes result(count);
    for (std::size_t offset = 0; offset < count; offset += 8) {
        const std::uint64_t word = next();
        std::memcpy(&result[offset], &word, std::min<std::size_t>(8, count - offset));
    }
    return result;
}

std::uint64_t Random::edgy_integer(int width) {
    std::uint64_t result = 0;
    switch (below(8)) {
        case 0: result = between(-2, 2); break;
        case 1: result = below(70); break;
        case 2:
            result = std::uint64_t{1} << (8 * between(1, std::max(width / 8, 1)) - 1);
            result <<= below(2);
            result += between(-2, 1);
            break;
        case 3:
            result = std::uint64_t{1} << below(width);
            result += between(-1, 1);
            break;
        case 4:
        case 5: result = edgy_fraction(between(1, width)); break;
        default: result = next(); break;
    }
    return (one_in(5) ? 0 - result : result) & low_ones(width);
}

// Random leading bits, then zeros, ones, or a tie and its neighbours.
std::uint64_t Random::edgy_fraction(int width) {
    const std::uint64_t random = bits(width);
    const std::uint64_t tail = low_ones(between(0, width));
    const std::uint64_t leading = one_in(6) ? low_ones(width) : random;
    const std::uint64_t tie = (leading & ~tail) | (tail ^ tail >> 1);
    switch (below(8)) {
        case 0:
        case 1: return leading & ~tail;
        case 2: return leading | tail;
        case 3: return tie;
        case 4: return (tie + between(-1, 1)) & low_ones(width);
        case 5: return random & tail;
        default: return random;
    }
}

std::uint64_t Random::edgy_float(FloatFormat format) {
    // Where some format, or some integer type, begins or ends.
    static constexpr std::array limits{-149, -133, -126, -24, -16, -14, -9, -6, 7, 8, 15, 16, 23, 31, 32, 52, 63, 127};
    const int top_field = (1 << format.exponent_bits) - 1;
    int field = 0;
    switch (below(12)) {
        case 0: return pick(special_floats(format));
        case 1: field = between(0, 2); break;
        case 2: field = top_field - between(0, 2); break;
        case 3:
        case 4: field = between(0, top_field); break;
        case 5:
        case 6:
            field = format.bias() + pick(limits);
            field += between(-2, 1);
            break;
        case 7:
        case 8: field = format.bias() + between(-12, 12); break;
        default: field = format.bias() + between(-3, 2); break;
    }
    if (field < 0 || field > top_field) {
        field = between(0, top_field - 1);
    }
    const std::uint64_t sign = one_in(2) ? format.sign_mask() : 0;
    return sign | static_cast<std::uint64_t>(field) << format.fraction_bits | edgy_fraction(format.fraction_bits);
}

std::uint64_t Random::finite_float(FloatFormat format, int lowest_exponent, int highest_exponent) {
    const int exponent = between(lowest_exponent, highest_exponent);
    const bool negative = one_in(2);
    const std::uint64_t significand = (format.fraction_mask() + 1) | bits(format.fraction_bits);
    return encode_scaled(format, negative, significand, exponent - format.fraction_bits, RoundingMode::toward_zero);
}

std::vector<std::uint64_t> special_floats(FloatFormat format) {
    const std::uint64_t infinity = format.exponent_mask();
    const std::uint64_t quiet_bit = (format.fraction_mask() + 1) / 2;
    std::vector<std::uint64_t> result;
    for (const std::uint64_t magnitude :
         {std::uint64_t{0}, std::uint64_t{1}, format.fraction_mask(), format.fraction_mask() + 1, format.one(),
          format.largest_finite(), infinity, infinity | 1, infinity | quiet_bit, format.canonical_nan()}) {
        result.push_back(magnitude);
        result.push_back(magnitude | format.sign_mask());
    }
    return result;
}

}  // namespace d4r::hardware
