// Integer and bit instructions that GLSL has no operator for, or defines for fewer operands than PTX does.

int signed_8(uint a) {
    return int(a << 24) >> 24;
}

int signed_16(uint a) {
    return int(a << 16) >> 16;
}

uint shl_b32(uint a, uint count) {
    return choose(count < 32u, a << (count & 31u), 0u);
}

uint shr_u32(uint a, uint count) {
    return choose(count < 32u, a >> (count & 31u), 0u);
}

uint shr_s32(uint a, uint count) {
    return uint(int(a) >> min(count, 31u));
}

uint64_t shl_b64(uint64_t a, uint count) {
    return choose(count < 64u, a << (count & 63u), 0ul);
}

uint64_t shr_u64(uint64_t a, uint count) {
    return choose(count < 64u, a >> (count & 63u), 0ul);
}

uint64_t shr_s64(uint64_t a, uint count) {
    return uint64_t(int64_t(a) >> min(count, 63u));
}

uint mul_hi_u32(uint a, uint b) {
    return high_word(uint64_t(a) * b);
}

uint mul_hi_s32(uint a, uint b) {
    return high_word(uint64_t(int64_t(int(a)) * int(b)));
}

uint64_t mul_hi_u64(uint64_t a, uint64_t b) {
    const uint64_t middle = (a >> 32) * low_word(b) + mul_hi_u32(low_word(a), low_word(b));
    const uint64_t other = (b >> 32) * low_word(a) + low_word(middle);
    return (a >> 32) * high_word(b) + high_word(middle) + high_word(other);
}

uint64_t mul_hi_s64(uint64_t a, uint64_t b) {
    return mul_hi_u64(a, b) - (shr_s64(a, 63u) & b) - (shr_s64(b, 63u) & a);
}

uint mul24_u32(uint a, uint b, uint shift) {
    return uint(uint64_t(a & 0xffffffu) * (b & 0xffffffu) >> shift);
}

uint mul24_s32(uint a, uint b, uint shift) {
    return uint(int64_t(int(a << 8) >> 8) * (int(b << 8) >> 8) >> shift);
}

uint saturate_s32(int64_t a) {
    return uint(clamp(a, -0x80000000l, 0x7fffffffl));
}

// Dividing by zero sets every bit of the quotient and of the remainder.
uint div_u32(uint a, uint b) {
    return choose(b == 0u, ~0u, a / max(b, 1u));
}

uint div_s32(uint a, uint b) {
    const uint magnitude = choose(int(a) < 0, 0u - a, a) / max(choose(int(b) < 0, 0u - b, b), 1u);
    return choose(b == 0u, ~0u, choose(int(a ^ b) < 0, 0u - magnitude, magnitude));
}

uint64_t div_u64(uint64_t a, uint64_t b) {
    return choose(b == 0ul, ~0ul, a / max(b, 1ul));
}

uint64_t div_s64(uint64_t a, uint64_t b) {
    const uint64_t magnitude = choose(int64_t(a) < 0l, 0ul - a, a) / max(choose(int64_t(b) < 0l, 0ul - b, b), 1ul);
    return choose(b == 0ul, ~0ul, choose(int64_t(a ^ b) < 0l, 0ul - magnitude, magnitude));
}

uint rem_u32(uint a, uint b) {
    return choose(b == 0u, ~0u, a - div_u32(a, b) * b);
}

uint rem_s32(uint a, uint b) {
    return choose(b == 0u, ~0u, a - div_s32(a, b) * b);
}

uint64_t rem_u64(uint64_t a, uint64_t b) {
    return choose(b == 0ul, ~0ul, a - div_u64(a, b) * b);
}

uint64_t rem_s64(uint64_t a, uint64_t b) {
    return choose(b == 0ul, ~0ul, a - div_s64(a, b) * b);
}

// The GPU subtracts by adding the complement, so after a subtraction this is set where there was no borrow.
uint carry = 0u;

uint add_carrying_b32(uint a, uint b, uint carried, bool keeps_carry) {
    const uint total = a + b + carried;
    carry = choose(keeps_carry, ((a & b) | ((a | b) & ~total)) >> 31, carry);
    return total;
}

uint64_t add_carrying_b64(uint64_t a, uint64_t b, uint carried, bool keeps_carry) {
    const uint64_t total = a + b + carried;
    carry = choose(keeps_carry, uint(((a & b) | ((a | b) & ~total)) >> 63), carry);
    return total;
}

// `top` is 128 for signed bytes, and else 0.
uvec4 bytes_of(uint word, uint top) {
    return (uvec4(word) >> uvec4(0, 8, 16, 24) & 255u ^ top) - top;
}

uint dp4a(uint a, uint b, uint c, uint a_top, uint b_top) {
    const uvec4 products = bytes_of(a, a_top) * bytes_of(b, b_top);
    return c + products.x + products.y + products.z + products.w;
}

uint dp2a(uint a, uint b, uint c, uint a_top, uint b_top) {
    const uvec2 products = ((uvec2(a & 0xffffu, a >> 16) ^ a_top << 8) - (a_top << 8)) * bytes_of(b, b_top).xy;
    return c + products.x + products.y;
}

uint ones_b32(uint count) {
    return ~shl_b32(~0u, count);
}

uint bfe_u32(uint a, uint start, uint count) {
    return shr_u32(a, start & 255u) & ones_b32(count & 255u);
}

uint bfe_s32(uint a, uint start, uint count) {
    const uint mask = ones_b32(count & 255u);
    const uint top = mask ^ mask >> 1;
    return (shr_s32(a, start & 255u) & mask ^ top) - top;
}

uint64_t bfe_u64(uint64_t a, uint start, uint count) {
    return shr_u64(a, start) & ~shl_b64(~0ul, count);
}

uint64_t bfe_s64(uint64_t a, uint start, uint count) {
    const uint64_t mask = ~shl_b64(~0ul, count);
    const uint64_t top = mask ^ mask >> 1;
    return (shr_s64(a, start) & mask ^ top) - top;
}

uint bfi_b32(uint field, uint base, uint start, uint count) {
    const uint mask = shl_b32(ones_b32(count & 255u), start & 255u);
    return (shl_b32(field, start & 255u) & mask) | (base & ~mask);
}

uint64_t bfi_b64(uint64_t field, uint64_t base, uint start, uint count) {
    const uint64_t mask = shl_b64(~shl_b64(~0ul, count), start);
    return (shl_b64(field, start) & mask) | (base & ~mask);
}

uint shf_r(uint low, uint high, uint count) {
    return low_word(join_words(low, high) >> min(count, 32u));
}

uint shf_l(uint low, uint high, uint count) {
    return high_word(join_words(low, high) << min(count, 32u));
}

uint popc_b64(uint64_t a) {
    return uint(bitCount(low_word(a)) + bitCount(high_word(a)));
}

uint64_t brev_b64(uint64_t a) {
    return join_words(bitfieldReverse(high_word(a)), bitfieldReverse(low_word(a)));
}

// -1 for 0.
int highest_bit(uint64_t a) {
    return choose(high_word(a) != 0u, 32 + findMSB(high_word(a)), findMSB(low_word(a)));
}

uint shift_amount(int bit, int last) {
    return uint(choose(bit < 0, -1, last - bit));
}

uint fns(uint mask, uint base, uint offset) {
    const bool backwards = int(offset) < 0;
    uint rest = choose(backwards, bitfieldReverse(mask) & shl_b32(~0u, 31u - base), mask & shl_b32(~0u, base));
    for (uint skipped = 1u; skipped < min(choose(backwards, 0u - offset, offset), 33u); ++skipped) {
        rest &= rest - 1u;
    }
    const uint found = choose(rest == 0u, ~0u, uint(choose(backwards, 31 - findLSB(rest), findLSB(rest))));
    const uint in_place = choose((shr_u32(mask, base) & 1u) != 0u, base, ~0u);
    return choose(offset == 0x80000000u, 0u, choose(offset == 0u, in_place, found));
}

uint lop3(uint a, uint b, uint c, uint table) {
    uint result = 0u;
    [[unroll]] for (uint row = 0u; row < 8u; ++row) {
        const uvec3 inverted = (uvec3(row) >> uvec3(2, 1, 0) & 1u) - 1u;
        result |= (a ^ inverted.x) & (b ^ inverted.y) & (c ^ inverted.z) & 0u - (table >> row & 1u);
    }
    return result;
}

uint prmt(uint a, uint b, uint selector) {
    const uvec4 digits = uvec4(selector) >> uvec4(0, 4, 8, 12);
    const uvec4 bytes = choose(notEqual(digits & 4u, uvec4(0)), uvec4(b), uvec4(a)) >> (digits << 3 & 24u) & 255u;
    const uvec4 chosen = choose(notEqual(digits & 8u, uvec4(0)), (bytes >> 7) * 255u, bytes);
    return chosen.x | chosen.y << 8 | chosen.z << 16 | chosen.w << 24;
}
