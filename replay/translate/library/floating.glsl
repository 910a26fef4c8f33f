// Exactly rounded f32, f16 and bf16 arithmetic, on bits.
//
// A driver may flush subnormal floats, split a fused multiply-add, and round or drop a conversion as it likes. So f32
// is computed in doubles, where none of its values is subnormal, and is rounded by an addition, which leaves no choice.

// A format is its bits of exponent and of fraction.
const ivec2 F32 = ivec2(8, 23);
const ivec2 TF32 = ivec2(8, 10);
const ivec2 BF16 = ivec2(8, 7);
const ivec2 F16 = ivec2(5, 10);

const uint NEAREST = 0u;
const uint TOWARD_ZERO = 1u;
const uint DOWN = 2u;
const uint UP = 3u;

const uint SIGN = 0x80000000u;
const uint INFINITE = 0x7f800000u;
const uint NOT_A_NUMBER = 0x7fffffffu;

#define is_nan_f32(a) (((a) & ~SIGN) > INFINITE)

uint canonical_f32(uint a) {
    return choose(is_nan_f32(a), NOT_A_NUMBER, a);
}

uint flush_f32(uint a) {
    return choose((a & INFINITE) == 0u, a & SIGN, a);
}

double power_of_two(int exponent) {
    return packDouble2x32(uvec2(0, (exponent + 1023) << 20));
}

double widen(uint bits) {
    const uint a = bits ^ hidden_zero;
    const bool is_tiny = (a & INFINITE) == 0u;
    const uint steps = floatBitsToUint(float(int(a & ~SIGN))) | (a & SIGN);
    precise double value = double(uintBitsToFloat(choose(is_tiny, steps, a))) *
                           choose(is_tiny, packDouble2x32(uvec2(0, (1023 - 149) << 20)), hidden_one);
    return value;
}

// Adding a power of two whose last place is the format's leaves the rounded significand in the sum's low word.
uint narrow(double value, const ivec2 format) {
    const uint high = unpackDouble2x32(value).y;
    const uint least = uint(1025 - (1 << (format.x - 1))) << 20;
    const uint exponent = max(high & 0x7ff00000u, least);
    precise double sum = abs(value) + packDouble2x32(uvec2(0, exponent + (uint(52 - format.y) << 20)));
    const uint code = ((exponent - least) >> 20 << format.y) + unpackDouble2x32(sum).x;
    const bool overflows = exponent >= uint(1023 + (1 << (format.x - 1))) << 20;
    const uint top = 1u << (format.x + format.y);
    const uint number = choose(overflows, top - (1u << format.y), code) | (high >> (31 - format.x - format.y) & top);
    return choose((high & ~SIGN) > 0x7ff00000u, top - 1u, number);
}

bool rounds_outward(uint rounding, bool negative) {
    return rounding == choose(negative, DOWN, UP);
}

// The same in any rounding. It reads only the value's bits, so that may be subnormal.
uint narrow_as(double value, const ivec2 format, const uint rounding) {
    if (rounding == NEAREST) {
        return narrow(value, format);
    }
    const uint64_t bits = doubleBitsToUint64(value);
    const int field = int(bits >> 52) & 2047;
    const int own_field = field - 1024 + (1 << (format.x - 1));
    const uint64_t significand = (bits & 0xffffffffffffful) | uint64_t(min(field, 1)) << 52;
    const int dropped = min(52 - format.y + max(1 - own_field, 0), 63);
    const uint top = 1u << (format.x + format.y);
    const uint infinity = top - (1u << format.y);
    const uint cut = (uint(clamp(own_field - 1, 0, 255)) << format.y) + uint(significand >> dropped);
    const bool is_inexact = any(bvec2(significand << (64 - dropped) != 0ul, cut >= infinity));
    const bool negative = bits >> 63 != 0ul;
    const uint code = min(cut, infinity - 1u) + uint(all(bvec2(is_inexact, rounds_outward(rounding, negative))));
    const uint number = choose(field == 2047, infinity, code) | choose(negative, top, 0u);
    return choose(bits << 1 > 0xffe0000000000000ul, top - 1u, number);
}

// With ftz, a result is flushed if it is below the normal range after rounding to a full 24 bits. Twice it has those.
uint narrow_f32(double value, const uint rounding, const bool flushes) {
    const uint code = narrow_as(value, F32, rounding);
    if (!flushes) {
        return code;
    }
    precise double twice = value + value;
    return choose((narrow_as(twice, F32, rounding) & ~SIGN) < 0x01000000u, code & SIGN, code);
}

// Of the two doubles around value + error, the one whose last bit is set. Rounding it again cannot meet a false tie.
double rounded_to_odd(double value, double error) {
    const int64_t bits = doubleBitsToInt64(value);
    const int64_t odd = (bits + ((bits ^ doubleBitsToInt64(error)) >> 63)) | 1l;
    precise bool is_inexact = abs(error) > 0.0lf;
    return int64BitsToDouble(choose(is_inexact, odd, bits));
}

double odd_sum(double a, double b) {
    precise double sum = a + b;
    precise double share = sum - a;
    precise double error = (a - (sum - share)) + (b - share);
    return rounded_to_odd(sum, error);
}

// A double has over twice the digits of an f32, so rounding a sum twice does no harm.
uint add_f32(uint a, uint b) {
    precise double sum = widen(a) + widen(b);
    return narrow(sum, F32);
}

uint sub_f32(uint a, uint b) {
    return add_f32(a, b ^ SIGN);
}

uint mul_f32(uint a, uint b) {
    precise double product = widen(a) * widen(b);
    return narrow(product, F32);
}

uint fma_f32(uint a, uint b, uint c) {
    precise double product = widen(a) * widen(b);
    return narrow(odd_sum(product, widen(c)), F32);
}

double operand_f32(uint a, const bool flushes) {
    return widen(choose(flushes, flush_f32(a), a));
}

uint fma_f32_as(uint a, uint b, uint c, const uint rounding, const bool flushes) {
    precise double product = operand_f32(a, flushes) * operand_f32(b, flushes);
    const double sum = odd_sum(product, operand_f32(c, flushes));
    const bool is_falling_zero = all(bvec2(rounding == DOWN, doubleBitsToUint64(sum) << 1 == 0ul));
    return choose(is_falling_zero, ((a ^ b) | c) & SIGN, narrow_f32(sum, rounding, flushes));
}

uint add_f32_as(uint a, uint b, const uint rounding, const bool flushes) {
    return fma_f32_as(a, 0x3f800000u, b, rounding, flushes);
}

uint sub_f32_as(uint a, uint b, const uint rounding, const bool flushes) {
    return add_f32_as(a, b ^ SIGN, rounding, flushes);
}

uint mul_f32_as(uint a, uint b, const uint rounding, const bool flushes) {
    precise double product = operand_f32(a, flushes) * operand_f32(b, flushes);
    return narrow_f32(product, rounding, flushes);
}

// An estimate of 26 bits, whose product with another such is exact. A NaN stays one.
double shortened(double estimate) {
    const uint64_t bits = doubleBitsToUint64(estimate);
    const bool is_finite = (bits >> 52 & 2047ul) != 2047ul;
    return uint64BitsToDouble(choose(is_finite, (bits + (1ul << 26)) >> 27 << 27, bits));
}

// The device's quotient is only an estimate; the exact remainder says on which side of it the true one lies.
uint div_f32_as(uint a, uint b, const uint rounding, const bool flushes) {
    const double dividend = operand_f32(a, flushes);
    const double divisor = operand_f32(b, flushes);
    precise double estimate = dividend / divisor;
    const double quotient = shortened(estimate);
    precise double error = (dividend - quotient * divisor) * divisor;
    return narrow_f32(rounded_to_odd(quotient, error), rounding, flushes);
}

uint sqrt_f32_as(uint a, const uint rounding, const bool flushes) {
    const uint given = choose(flushes, flush_f32(a), a);
    const double square = widen(given);
    const double root = shortened(sqrt(square));
    precise double error = square - root * root;
    const uint code = narrow_as(rounded_to_odd(root, error), F32, rounding);
    const bool is_own_root = any(bvec2(given << 1 == 0u, given == INFINITE));
    return choose(is_own_root, given, choose(given > INFINITE, NOT_A_NUMBER, code));
}

uint div_f32(uint a, uint b) {
    return div_f32_as(a, b, NEAREST, false);
}

uint sqrt_f32(uint a) {
    return sqrt_f32_as(a, NEAREST, false);
}

uint neg_f32(uint a) {
    return canonical_f32(a ^ SIGN);
}

uint abs_f32(uint a) {
    return canonical_f32(a & ~SIGN);
}

// A NaN gives zero, and so does a negative zero.
uint saturate_f32(uint a) {
    return choose(a > INFINITE, 0u, min(a, 0x3f800000u));
}

// -0 is below +0, and a number wins over a NaN.
uint limit_f32(uint a, uint b, const bool greatest) {
    const bool is_less = int(a ^ (uint(int(a) >> 31) >> 1)) < int(b ^ (uint(int(b) >> 31) >> 1));
    const uint of_numbers = choose(is_less != greatest, a, b);
    return choose(is_nan_f32(a), canonical_f32(b), choose(is_nan_f32(b), a, of_numbers));
}

uint min_f32(uint a, uint b) {
    return limit_f32(a, b, false);
}

uint max_f32(uint a, uint b) {
    return limit_f32(a, b, true);
}

bool ordered_f32(uint a, uint b) {
    return max(a & ~SIGN, b & ~SIGN) <= INFINITE;
}

int rank_f32(uint a) {
    return choose(int(a) < 0, int(SIGN - a), int(a));
}

bool less_f32(uint a, uint b) {
    return all(bvec2(ordered_f32(a, b), rank_f32(a) < rank_f32(b)));
}

bool at_most_f32(uint a, uint b) {
    return all(bvec2(ordered_f32(a, b), rank_f32(a) <= rank_f32(b)));
}

bool equal_f32(uint a, uint b) {
    return all(bvec2(ordered_f32(a, b), rank_f32(a) == rank_f32(b)));
}

bool differ_f32(uint a, uint b) {
    return all(bvec2(ordered_f32(a, b), rank_f32(a) != rank_f32(b)));
}
