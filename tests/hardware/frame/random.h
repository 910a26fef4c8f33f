// Seeded test inputs that are the same on every machine and compiler.
#pragma once

#include <iterator>

#include "formats/bytes.h"
#include "formats/numbers.h"

namespace d4r::hardware {

// Compilers evaluate a call's arguments, and an operator's operands, in different orders: draw at most once in an
// expression. For the same reason keep to exact arithmetic, and use no <random> distribution or libm function.
class Random {
public:
    explicit Random(std::uint64_t seed) : state_(seed) {}

    // SplitMix64.
    std::uint64_t next() {
        state_ += 0x9e3779b97f4a7c15;
        std::uint64_t mixed = (state_ ^ state_ >> 30) * 0xbf58476d1ce4e5b9;
        mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
        return mixed ^ mixed >> 31;
    }
    std::uint64_t bits(int count) { return count == 0 ? 0 : next() >> (64 - count); }
    std::uint32_t below(std::uint64_t limit) { return static_cast<std::uint32_t>(next() % limit); }
    // Both ends are included.
    int between(int lowest, int highest) { return lowest + static_cast<int>(below(highest - lowest + 1)); }
    bool one_in(std::uint32_t count) { return below(count) == 0; }
    // A multiple of 2^-24 of the way from `lowest` up to `limit`.
    float uniform(float lowest, float limit) {
        return lowest + (limit - lowest) * (static_cast<float>(bits(24)) * 0x1p-24F);
    }
    template <typename Choices>
    const auto& pick(const Choices& choices) {
        return std::data(choices)[below(std::size(choices))];
    }
    Bytes bytes(std::size_t count);

    // Often zero, a limit, a small count or a power of two and its neighbours.
    std::uint64_t edgy_integer(int width);
    // Often one of special_floats(), near a limit of this or a narrower format, or short enough to make ties.
    std::uint64_t edgy_float(FloatFormat format);
    // A number of either sign whose exponent is in the range, with all fractions equally likely.
    std::uint64_t finite_float(FloatFormat format, int lowest_exponent, int highest_exponent);

private:
    std::uint64_t edgy_fraction(int width);

    std::uint64_t state_;
};

// Zeros, ones, infinities, the ends of the subnormal and normal ranges, and quiet and signalling NaNs, of both signs.
std::vector<std::uint64_t> special_floats(FloatFormat format);

}  // namespace d4r::hardware
