// How Hopper's tensor cores add up products, for finite values. docs/tensor-cores.md has the rules.
#ifndef PORT_TENSOR_CORE_H
#define PORT_TENSOR_CORE_H

#include "rounding.h"

// The f16 factors that a tensor core takes from a row or a column at once. Their order does not matter.
struct Block {
    float values[16];
};

// 32 e4m3 factors make two blocks: the first has the lower two bytes of each word.
struct BlockPair {
    Block first;
    Block second;
};

// A subnormal counts as having the least normal exponent, and a zero has none.
DEVICE float half_binade(float value) {
    return value == 0.0f ? 0.0f : max(binade(value), least_normal_half);
}

// Cuts c and each product at 25 bits below the largest exponent, or below `least_alignment`, and adds them exactly.
// The sum is cut to 24 bits; with `sticky`, its last bit also tells whether any were lost.
DEVICE float aligned_sum(Block a, Block b, float c, float least_alignment, bool sticky) {
    float alignment = least_alignment;
    UNROLL
    for (int k = 0; k < 16; ++k) {
        alignment = max(alignment, half_binade(a.values[k]) * half_binade(b.values[k]));
    }
    const float unit = alignment * (1.0f / 33554432);
    const float scale = inverse_power_of_two(unit);
    // The whole sum can need 33 bits, so it is gathered in two parts.
    int left = int(c * scale);
    int right = 0;
    UNROLL
    for (int k = 0; k < 8; ++k) {
        left += int(a.values[k] * b.values[k] * scale);
        right += int(a.values[k + 8] * b.values[k + 8] * scale);
    }
    const bool negative = left < -right;
    const uint magnitude = negative ? uint(-left) - uint(right) : uint(left) + uint(right);
    const int dropped = findMSB(magnitude >> 24) + 1;
    const uint kept = magnitude >> dropped;
    const int significand = int(sticky && kept << dropped != magnitude ? kept | 1u : kept);
    return float(negative ? -significand : significand) * float(1 << dropped) * unit;
}

// One element of mma.m16n8k16.f32.f16.f16.f32, for a c that is 0 or at least 2^-100.
DEVICE float mma_f32(Block a, Block b, float c) {
    return aligned_sum(a, b, c, max(binade(c), uintBitsToFloat(27u << 23)), false);
}

// One element of mma.m16n8k16.f16.f16.f16.f16. A zero result is always positive.
DEVICE float mma_f16(Block a, Block b, float c) {
    const uint bits = floatBitsToUint(to_half(aligned_sum(a, b, c, max(half_binade(c), 1.0f / 2097152), true)));
    return uintBitsToFloat(bits == sign_bit ? 0u : bits);
}

// One element of mma.m16n8k32.f16.e4m3.e4m3.f16: two f16 steps from zero, and then an ordinary add.
DEVICE float mma_e4m3(BlockPair a, BlockPair b, float c) {
    return to_half(mma_f16(a.second, b.second, mma_f16(a.first, b.first, 0.0f)) + c);
}

#endif
