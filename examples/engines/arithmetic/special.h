// NVIDIA's special-function unit: ex2, lg2, rcp and rsqrt with .approx.ftz. docs/special-functions.md has the design.
#ifndef PORT_SPECIAL_H
#define PORT_SPECIAL_H

#include "rounding.h"
#include "special_tables.h"

const int offset_bits = 17;

// The square over 2^19, without the partial products below that.
DEVICE int truncated_square(int offset) {
    int square = (offset >> 9) * (offset >> 9) >> 1;
    UNROLL
    for (int bit = 2; bit < 9; ++bit) {
        square += (offset >> bit & 1) * (offset >> (18 - bit));
    }
    return square;
}

// A value below 2, in two parts so that 32-bit arithmetic is enough.
struct Interpolated {
    uint high;  // 31 fraction bits
    uint low;   // the next 9
};

// The leading bits of `position` chose the row, and the rest are the offset in it.
DEVICE Interpolated interpolate(TableRow row, int bias, uint position) {
    const int offset = int(position) & ((1 << offset_bits) - 1);
    const int square = truncated_square(offset);
    const int fine = row.slope * (offset & 511) + row.curve * (square & 511) + bias;
    const int coarse = row.slope * (offset >> 9) + row.curve * (square >> 9) + (fine >> 9);
    const Interpolated value = {(uint(row.base) << 5) + uint(coarse), uint(fine & 511)};
    return value;
}

DEVICE int exponent_of(uint bits) {
    return int(bits >> 23 & 255u) - 127;
}

// The bits of value * 2^exponent, for a value from 1/2 to 1. A subnormal result is flushed.
DEVICE uint scale_below_one(Interpolated value, int exponent) {
    const int bits = (exponent + 125) * (1 << 23) + int(min(value.high >> 7, 1u << 24));
    return bits < (1 << 23) ? 0u : uint(bits);
}

DEVICE float approximate_reciprocal(float x) {
    const uint bits = floatBitsToUint(x);
    const uint position = (bits & fraction_mask) << 1;
    const Interpolated value = interpolate(rcp_rows[position >> offset_bits], rcp_bias, position);
    const uint magnitude = (bits & exponent_mask) == 0u ? exponent_mask : scale_below_one(value, -exponent_of(bits));
    return uintBitsToFloat(magnitude | (bits & sign_bit));
}

// For positive normal numbers.
DEVICE float approximate_inverse_root(float x) {
    const uint bits = floatBitsToUint(x);
    const uint position = (bits ^ 0x00800000u) & 0x00ffffffu;
    const Interpolated value = interpolate(rsqrt_rows[position >> offset_bits], rsqrt_bias, position);
    // The table falls just short of 1 at its start, where the unit is exact.
    return uintBitsToFloat(scale_below_one(value, -(exponent_of(bits) >> 1)) + (position == 0u ? 1u : 0u));
}

DEVICE float approximate_exp2(float x) {
    const int magnitude = int(min(abs(x), 128.0f) * 8388608.0f);
    // A negative argument is complemented, and so is one step too low, unless it is a whole number.
    const int negated = (uint(magnitude) & fraction_mask) == 0u ? -magnitude : ~magnitude;
    const int argument = x < 0.0f ? negated : magnitude;
    const uint position = uint(argument) & fraction_mask;
    const Interpolated value = interpolate(ex2_rows[position >> offset_bits], ex2_bias, position);
    const int bits = ((argument >> 23) + 126) * (1 << 23) + int(value.high >> 8);
    return uintBitsToFloat(bits < (1 << 23) ? 0u : uint(bits));
}

// For positive normal numbers.
DEVICE float approximate_log2(float x) {
    const uint bits = floatBitsToUint(x);
    const uint position = bits & fraction_mask;
    const Interpolated value = interpolate(lg2_rows[position >> offset_bits], lg2_bias, position);
    // The exponent is added at 36 fraction bits, and a negative sum is complemented.
    const Int64 fraction = Int64(value.high) << 5 | Int64(value.low >> 4);
    const Int64 sum = Int64(exponent_of(bits)) * (Int64(1) << 36) + fraction;
    const Int64 magnitude = x < 1.0f ? ~sum : sum;
    const int dropped = findMSB(uint(magnitude >> 24)) + 1;
    const float cut = float(int(magnitude >> dropped)) * float(1 << dropped) * (1.0f / 262144 / 262144);
    return x == 1.0f ? 0.0f : x < 1.0f ? -cut : cut;
}

// The logistic function in base two, as the network computes it.
DEVICE float sigmoid(float x) {
    return approximate_reciprocal(1.0f + approximate_exp2(-x));
}

#endif
