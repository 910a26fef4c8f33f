// Exactly rounded f64 arithmetic, in integers: Vulkan promises doubles neither subnormals nor a fused multiply-add.

const uint64_t SIGN_64 = 0x8000000000000000ul;
const uint64_t INFINITE_64 = 0x7ff0000000000000ul;
const uint64_t ONE_64 = 0x3ff0000000000000ul;
const uint64_t INVALID_64 = 0xfff8000000000000ul;

#define is_nan_f64(a) (((a) & ~SIGN_64) > INFINITE_64)

#define is_infinite_f64(a) (((a) & ~SIGN_64) == INFINITE_64)

#define is_zero_f64(a) (((a) & ~SIGN_64) == 0ul)

// `a`, made quiet, if it is a NaN. Unlike f32, f64 passes on an operand's sign and payload.
uint64_t nan_or(uint64_t a, uint64_t otherwise) {
    return choose(is_nan_f64(a), a | 1ul << 51, otherwise);
}

// The value is significand * 2^exponent, and the significand has 53 bits unless it is zero.
struct Unpacked {
    uint64_t significand;
    int exponent;
};

Unpacked unpack_f64(uint64_t a) {
    const int field = int(a >> 52) & 2047;
    const uint64_t significand = (a & 0xffffffffffffful) | uint64_t(min(field, 1)) << 52;
    const int shift = 52 - highest_bit(significand);
    return Unpacked(significand << shift, choose(significand == 0ul, -9999, max(field, 1) - 1075 - shift));
}

// Bits that were lost below the significand must have set its last one, and it must then have 55 or more.
uint64_t pack_f64(uint64_t sign_bit, uint64_t significand, int exponent, const uint rounding) {
    const int zeros = 63 - highest_bit(significand);
    const uint64_t normal = significand << (zeros & 63);
    const int field = exponent + 63 - zeros + 1023;
    const uint dropped = uint(11 + max(1 - field, 0));
    const uint64_t kept = shr_u64(normal, dropped);
    const uint64_t lost = choose(dropped <= 64u, shl_b64(normal, 64u - dropped), 1ul);
    const bool outward = rounds_outward(rounding, sign_bit != 0ul);
    const bool carries = choose(rounding == NEAREST, lost > SIGN_64 - (kept & 1ul), all(bvec2(outward, lost != 0ul)));
    const uint64_t magnitude = (uint64_t(clamp(field - 1, 0, 2047)) << 52) + kept + uint64_t(carries);
    const uint64_t largest = INFINITE_64 - uint64_t(all(bvec2(rounding != NEAREST, !outward)));
    return sign_bit | choose(significand == 0ul, 0ul, min(magnitude, largest));
}

// Shifts 128 bits, low word first. What falls out sets the last bit.
u64vec2 shift_jamming(u64vec2 a, uint count) {
    const uint64_t low = shr_u64(a.x, count) | shl_b64(a.y, 64u - count) | shr_u64(a.y, count - 64u);
    const uint64_t lost = (a.x & ~shl_b64(~0ul, count)) | (a.y & ~shl_b64(~0ul, max(count, 64u) - 64u));
    return u64vec2(low | uint64_t(lost != 0ul), shr_u64(a.y, count));
}

u64vec2 negated_if(bool negates, u64vec2 a) {
    return choose(bvec2(negates), u64vec2(0ul - a.x, ~a.y + uint64_t(a.x == 0ul)), a);
}

// For operands that are not NaNs.
uint64_t fuse_numbers_f64(uint64_t a, uint64_t b, uint64_t c, const uint rounding) {
    const Unpacked first = unpack_f64(a);
    const Unpacked second = unpack_f64(b);
    const Unpacked third = unpack_f64(c);
    const uint64_t product_sign = (a ^ b) & SIGN_64;
    const int product_exponent = first.exponent + second.exponent - 20;
    const int exponent = max(product_exponent, third.exponent - 72);
    const uint64_t left = first.significand << 10;
    const uint64_t right = second.significand << 10;
    const u64vec2 product = shift_jamming(u64vec2(left * right, mul_hi_u64(left, right)), exponent - product_exponent);
    const bool opposed = product_sign != (c & SIGN_64);
    const u64vec2 addend =
        negated_if(opposed, shift_jamming(u64vec2(0ul, third.significand << 8), exponent - (third.exponent - 72)));
    const uint64_t low = product.x + addend.x;
    const uint64_t high = product.y + addend.y + uint64_t(low < product.x);
    const u64vec2 total = negated_if(high >= SIGN_64, u64vec2(low, high));
    const int excess = highest_bit(total.y) + 1;
    const uint64_t zero_sign = choose(rounding == DOWN, product_sign | c, product_sign & c) & SIGN_64;
    const uint64_t sign_bit = choose((low | high) == 0ul, zero_sign, product_sign ^ (high & SIGN_64));
    const uint64_t finite = pack_f64(sign_bit, shift_jamming(total, excess).x, exponent + excess, rounding);
    const bool is_invalid = any(bvec3(is_zero_f64(a), is_zero_f64(b), all(bvec2(is_infinite_f64(c), opposed))));
    return choose(any(bvec2(is_infinite_f64(a), is_infinite_f64(b))),
                  choose(is_invalid, INVALID_64, product_sign | INFINITE_64), choose(is_infinite_f64(c), c, finite));
}

uint64_t fma_f64_as(uint64_t a, uint64_t b, uint64_t c, const uint rounding) {
    return nan_or(b, nan_or(c, nan_or(a, fuse_numbers_f64(a, b, c, rounding))));
}

uint64_t add_f64_as(uint64_t a, uint64_t b, const uint rounding) {
    return nan_or(b, nan_or(a, fuse_numbers_f64(a, ONE_64, b, rounding)));
}

uint64_t sub_f64_as(uint64_t a, uint64_t b, const uint rounding) {
    return nan_or(b, nan_or(a, fuse_numbers_f64(a, ONE_64, b ^ SIGN_64, rounding)));
}

uint64_t mul_f64_as(uint64_t a, uint64_t b, const uint rounding) {
    return nan_or(b, nan_or(a, fuse_numbers_f64(a, b, (a ^ b) & SIGN_64, rounding)));
}

// The device's estimate is a few steps out, so its remainder fits 64 bits although its product does not.
uint64_t div_f64_as(uint64_t a, uint64_t b, const uint rounding) {
    const Unpacked dividend = unpack_f64(a);
    const Unpacked divisor = unpack_f64(b);
    const uint64_t by = max(divisor.significand, 1ul << 52);
    const uint64_t estimate = uint64_t(double(dividend.significand) / double(by) * power_of_two(56)) - 256ul;
    const uint64_t rest = (dividend.significand << 56) - estimate * by;
    const uint64_t quotient = (estimate + rest / by) | uint64_t(rest % by != 0ul);
    const uint64_t sign_bit = (a ^ b) & SIGN_64;
    const uint64_t finite = pack_f64(sign_bit, quotient, dividend.exponent - divisor.exponent - 56, rounding);
    const bool is_huge = any(bvec2(is_infinite_f64(a), is_zero_f64(b)));
    const bool is_tiny = any(bvec2(is_zero_f64(a), is_infinite_f64(b)));
    const uint64_t number =
        choose(is_huge, choose(is_tiny, INVALID_64, sign_bit | INFINITE_64), choose(is_tiny, sign_bit, finite));
    return nan_or(a, nan_or(b, number));
}

uint64_t sqrt_f64_as(uint64_t a, const uint rounding) {
    const Unpacked parts = unpack_f64(a);
    const uint64_t square = max(parts.significand, 1ul << 52) << (parts.exponent & 1);
    const uint64_t estimate = uint64_t(sqrt(double(square)) * power_of_two(28)) - 64ul;
    // A step of Newton's from below lands on the root, or one above it.
    const uint64_t near = estimate + ((square << 56) - estimate * estimate) / (2ul * estimate);
    const int64_t rest = int64_t((square << 56) - near * near);
    const uint64_t root = (near - uint64_t(rest < 0l)) | uint64_t(rest != 0l);
    const uint64_t finite = pack_f64(0ul, root, (parts.exponent >> 1) - 28, rounding);
    return nan_or(a, choose(any(bvec2(is_zero_f64(a), a == INFINITE_64)), a, choose(a >= SIGN_64, INVALID_64, finite)));
}

uint64_t add_f64(uint64_t a, uint64_t b) {
    return add_f64_as(a, b, NEAREST);
}

uint64_t sub_f64(uint64_t a, uint64_t b) {
    return sub_f64_as(a, b, NEAREST);
}

uint64_t mul_f64(uint64_t a, uint64_t b) {
    return mul_f64_as(a, b, NEAREST);
}

uint64_t fma_f64(uint64_t a, uint64_t b, uint64_t c) {
    return fma_f64_as(a, b, c, NEAREST);
}

uint64_t div_f64(uint64_t a, uint64_t b) {
    return div_f64_as(a, b, NEAREST);
}

uint64_t sqrt_f64(uint64_t a) {
    return sqrt_f64_as(a, NEAREST);
}

uint64_t neg_f64(uint64_t a) {
    return nan_or(a, a ^ SIGN_64);
}

uint64_t abs_f64(uint64_t a) {
    return nan_or(a, a & ~SIGN_64);
}

uint64_t limit_f64(uint64_t a, uint64_t b, const bool greatest) {
    const bool is_less = int64_t(a ^ shr_s64(a, 63u) >> 1) < int64_t(b ^ shr_s64(b, 63u) >> 1);
    return choose(is_nan_f64(a), nan_or(b, b), choose(is_nan_f64(b), a, choose(is_less != greatest, a, b)));
}

uint64_t min_f64(uint64_t a, uint64_t b) {
    return limit_f64(a, b, false);
}

uint64_t max_f64(uint64_t a, uint64_t b) {
    return limit_f64(a, b, true);
}

bool ordered_f64(uint64_t a, uint64_t b) {
    return max(a & ~SIGN_64, b & ~SIGN_64) <= INFINITE_64;
}

int64_t rank_f64(uint64_t a) {
    return int64_t(choose(a >= SIGN_64, SIGN_64 - a, a));
}

bool less_f64(uint64_t a, uint64_t b) {
    return all(bvec2(ordered_f64(a, b), rank_f64(a) < rank_f64(b)));
}

bool at_most_f64(uint64_t a, uint64_t b) {
    return all(bvec2(ordered_f64(a, b), rank_f64(a) <= rank_f64(b)));
}

bool equal_f64(uint64_t a, uint64_t b) {
    return all(bvec2(ordered_f64(a, b), rank_f64(a) == rank_f64(b)));
}

bool differ_f64(uint64_t a, uint64_t b) {
    return all(bvec2(ordered_f64(a, b), rank_f64(a) != rank_f64(b)));
}
