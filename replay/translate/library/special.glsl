// NVIDIA's special-function unit, and the code that ptxas puts around it. docs/special-functions.md has the design.

// The rows of all tables: 27 bits of base, 20 of slope and 17 of curve.
layout(binding = TABLES_BINDING) readonly buffer Tables {
    uint64_t rows[];
} tables;

// `table` is the first row, the bias, and the zeros that its slopes have lost; its curves have lost twice as many.
// `position` is the row and the offset. The value has 31 fraction bits in x, and 9 more in y.
uvec2 interpolate(const ivec3 table, uint position) {
    const uint64_t row = tables.rows[uint(table.x) + (position >> 17)];
    const int slope = int(row >> 15) >> 12 << table.z;
    const int curve = int(high_word(row)) >> 15 << (2 * table.z);
    const int offset = int(position) & 0x1ffff;
    // The square over 2^19, without the partial products below that.
    const ivec4 lower = (ivec4(offset) >> ivec4(2, 3, 4, 5) & 1) * (ivec4(offset) >> ivec4(16, 15, 14, 13));
    const ivec3 upper = (ivec3(offset) >> ivec3(6, 7, 8) & 1) * (ivec3(offset) >> ivec3(12, 11, 10));
    const int square =
        ((offset >> 9) * (offset >> 9) >> 1) + lower.x + lower.y + lower.z + lower.w + upper.x + upper.y + upper.z;
    const int fine = slope * (offset & 511) + curve * (square & 511) + table.y;
    const int coarse = slope * (offset >> 9) + curve * (square >> 9) + (fine >> 9);
    return uvec2((low_word(row) << 5) + uint(coarse), fine & 511);
}

// Cuts a magnitude in units of 2^-40 to an f32.
uint normalise(uint64_t value) {
    const int top = highest_bit(value);
    return choose(value == 0ul, 0u, (uint(top + 86) << 23) + uint(value << (63 - max(top, 0)) >> 40));
}

uint normalise_parts(uvec2 value) {
    return normalise(uint64_t(value.x) << 9 | value.y);
}

#define field_of(a) int((a) >> 23 & 255u)

// For a value from 1/2 to 1.
uint scale_below_one(uvec2 value, int exponent) {
    return (uint(exponent + 125) << 23) + min(value.x >> 7, 1u << 24);
}

// |a| * 2^bits, cut toward zero and wrapped.
uint to_fixed(uint a, const int bits) {
    const int shift = field_of(a) - 150 + bits;
    return ((a & 0x7fffffu) | 0x800000u) << clamp(shift, 0, 31) >> clamp(-shift, 0, 31);
}

uint rcp_approx_ftz(uint a) {
    const uint result = scale_below_one(interpolate(RCP_TABLE, (a & 0x7fffffu) << 1), 127 - field_of(a));
    const uint magnitude = choose(field_of(a) == 0, INFINITE, choose(int(result) < 0x800000, 0u, result));
    return choose(is_nan_f32(a), NOT_A_NUMBER, magnitude | (a & SIGN));
}

uint rsqrt_approx_ftz(uint a) {
    const uint position = (a ^ 0x800000u) & 0xffffffu;
    // The table falls just short of 1 at its start, where the unit is exact.
    const uint result = scale_below_one(interpolate(RSQRT_TABLE, position), -((field_of(a) - 127) >> 1)) + uint(position == 0u);
    const uint of_normal = choose(a > INFINITE, NOT_A_NUMBER, choose(a == INFINITE, 0u, result));
    return choose(field_of(a) == 0, (a & SIGN) | INFINITE, of_normal);
}

uint sqrt_approx_ftz(uint a) {
    const uint result = (uint(field_of(a) + 125) >> 1 << 23) + (interpolate(SQRT_TABLE, (a ^ 0x800000u) & 0xffffffu).x >> 8);
    return choose(field_of(a) == 0, a & SIGN, choose(a > INFINITE, NOT_A_NUMBER, choose(a == INFINITE, a, result)));
}

uint ex2_approx_ftz(uint a) {
    const uint magnitude = choose(field_of(a) >= 134, 128u << 23, to_fixed(a, 23));
    // A negative argument is complemented, and so is one step too low, unless it is a whole number.
    const uint steps = choose(a >= SIGN, ~magnitude + uint((magnitude & 0x7fffffu) == 0u), magnitude);
    const uint result = (steps & 0xff800000u) + (126u << 23) + (interpolate(EX2_TABLE, steps & 0x7fffffu).x >> 8);
    return choose(is_nan_f32(a), NOT_A_NUMBER, choose(int(result) < 0x800000, 0u, result));
}

uint lg2_approx_ftz(uint a) {
    // The sum keeps 36 fraction bits, and a negative one is complemented.
    const uint flip = choose(field_of(a) < 127, ~0u, 0u);
    const uvec2 value = interpolate(LG2_TABLE, a & 0x7fffffu);
    const uint whole = ((uint(field_of(a) - 127) + (value.x >> 31)) ^ flip) & 255u;
    const uint64_t sum = uint64_t(whole) << 40 | uint64_t((value.x ^ flip) & ~SIGN) << 9 | ((value.y ^ flip) & 0x1f0u);
    const uint result = choose(a == 0x3f800000u, 0u, normalise(sum) | (flip & SIGN));
    const uint of_normal = choose(a > INFINITE, NOT_A_NUMBER, choose(a == INFINITE, a, result));
    return choose(field_of(a) == 0, SIGN | INFINITE, of_normal);
}

// The angle times 1 / 2 pi, toward zero.
uint turns_of(uint a) {
    precise double turns = widen(a) * widen(0x3e22f983u);
    return narrow_as(turns, F32, TOWARD_ZERO);
}

// Of an angle in 2^-25 of a turn. The second and fourth quarters mirror the table by complement.
uint sine_of_steps(uint steps) {
    return normalise_parts(interpolate(SIN_TABLE, (steps ^ (0u - (steps >> 23 & 1u))) & 0x7fffffu)) | (steps << 7 & SIGN);
}

uint sin_approx(uint a) {
    return choose(field_of(a) == 255, NOT_A_NUMBER, sine_of_steps(to_fixed(turns_of(a), 25)) ^ (a & SIGN));
}

uint cos_approx(uint a) {
    return choose(field_of(a) == 255, NOT_A_NUMBER, sine_of_steps(to_fixed(turns_of(a), 25) + 0x800000u));
}

// Small arguments come back as they are.
uint tanh_approx(uint a) {
    const int index = field_of(a) - 119;
    const int binade = clamp(index, 0, 10);
    const uint first_row = uint(tables.rows[TANH_BINADES + binade]);
    const uint row_bits = high_word(tables.rows[TANH_BINADES + binade]);
    const uint result = normalise_parts(interpolate(TANH_TABLE, (first_row << 17) + ((a & 0x7fffffu) >> (6u - row_bits))));
    return choose(is_nan_f32(a), NOT_A_NUMBER, choose(index < 0, a, choose(index > 10, 0x3f800000u, result) | (a & SIGN)));
}

uint power_if_subnormal(uint a, const int exponent) {
    return choose(field_of(a) == 0, uint(127 + exponent) << 23, 0x3f800000u);
}

// The power of two that gives a number and its reciprocal room in the normal range.
uint reciprocal_scale(uint a) {
    return choose((a & ~SIGN) > 0x7e800000u, 0x3e800000u, power_if_subnormal(a, 24));
}

uint rcp_approx(uint a) {
    const uint scale = reciprocal_scale(a);
    return mul_f32(rcp_approx_ftz(mul_f32(a, scale)), scale);
}

uint rsqrt_approx(uint a) {
    return mul_f32(rsqrt_approx_ftz(mul_f32(a, power_if_subnormal(a, 24))), power_if_subnormal(a, 12));
}

uint sqrt_approx(uint a) {
    return mul_f32(sqrt_approx_ftz(mul_f32(a, power_if_subnormal(a, 24))), power_if_subnormal(a, -12));
}

uint ex2_approx(uint a) {
    const bool is_halved = less_f32(a, 0xc2fc0000u);
    const uint power = ex2_approx_ftz(choose(is_halved, a - 0x800000u, a));
    return choose(is_halved, mul_f32(power, power), power);
}

uint lg2_approx(uint a) {
    const uint logarithm = lg2_approx_ftz(mul_f32(a, power_if_subnormal(a, 24)));
    return choose(field_of(a) == 0, add_f32(logarithm, 0xc1c00000u), logarithm);
}

uint scaled_quotient(uint a, uint b, uint scale) {
    return mul_f32(mul_f32(a, scale), rcp_approx_ftz(mul_f32(b, scale)));
}

uint div_approx(uint a, uint b) {
    return scaled_quotient(a, b, power_if_subnormal(b, 24));
}

uint div_full(uint a, uint b) {
    return scaled_quotient(a, b, reciprocal_scale(b));
}

uint div_approx_ftz(uint a, uint b) {
    return mul_f32_as(a, rcp_approx_ftz(b), NEAREST, true);
}

uint div_full_ftz(uint a, uint b) {
    const uint scale = min(reciprocal_scale(b), 0x3f800000u);
    return div_approx_ftz(mul_f32_as(a, scale, NEAREST, true), mul_f32(b, scale));
}

// The 16-bit forms use the f32 unit and truncate, except that what is too large is infinite.
uint f16_result(uint a) {
    const uint code = choose(field_of(a) < 113, to_fixed(a, 24), min(((a & ~SIGN) >> 13) - (112u << 10), 0x7c00u));
    return choose(is_nan_f32(a), 0x7fffu, code | (a >> 16 & 0x8000u));
}

// The f64 forms with ftz take and give only the high word, whose 20 fraction bits go through the f32 tables.
uint64_t high_word_result(uint a, int exponent) {
    const int field = field_of(a) + 896 + exponent;
    return choose(field <= 0, 0ul, uint64_t(uint(field) << 20 | (a & 0x7fffffu) >> 3) << 32);
}

uint64_t rcp_approx_ftz_f64(uint64_t a) {
    const uint high = high_word(a);
    const int field = int(high >> 20) & 2047;
    const uint64_t result = high_word_result(rcp_approx_ftz(0x3f800000u | (high & 0xfffffu) << 3), 1023 - field);
    const uint64_t number = (a & SIGN_64) | choose(field == 0, INFINITE_64, choose(field == 2047, 0ul, result));
    return choose((high & ~SIGN) > 0x7ff00000u, 0x7fffffff00000000ul, number);
}

uint64_t rsqrt_approx_ftz_f64(uint64_t a) {
    const uint high = high_word(a);
    const int exponent = (int(high >> 20) & 2047) - 1023;
    const uint reduced = (0x3f800000u | (high & 0xfffffu) << 3) + (uint(exponent & 1) << 23);
    const uint64_t result = high_word_result(rsqrt_approx_ftz(reduced), -(exponent >> 1));
    const uint64_t of_normal = choose(high > 0x7ff00000u, 0x7fffffff00000000ul, choose(high == 0x7ff00000u, 0ul, result));
    return choose(exponent == -1023, (a & SIGN_64) | INFINITE_64, of_normal);
}

// One step of third order refines that estimate.
uint64_t rsqrt_approx_f64(uint64_t a) {
    const bool is_tiny = (a & INFINITE_64) == 0ul;
    const uint64_t scaled = mul_f64(a, choose(is_tiny, 0x4350000000000000ul, ONE_64));
    const uint64_t estimate = rsqrt_approx_ftz_f64(scaled);
    const uint64_t error = fma_f64(scaled, mul_f64(estimate, estimate) ^ SIGN_64, ONE_64);
    const uint64_t series = fma_f64(error, 0x3fd8000000000000ul, 0x3fe0000000000000ul);
    const uint64_t result = fma_f64(series, mul_f64(estimate, error), estimate) + choose(is_tiny, 27ul << 52, 0ul);
    const bool is_end = any(bvec2(is_zero_f64(a), a == INFINITE_64));
    return nan_or(a, choose(is_end, a ^ INFINITE_64, choose(a >= SIGN_64, INVALID_64, result)));
}
