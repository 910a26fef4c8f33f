// NVIDIA's texture filter and texel conversions, on one channel's bits. docs/textures.md has the rules.

const uint WRAP = 0u;
const uint CLAMP = 1u;
const uint MIRROR = 2u;
const uint BORDER = 3u;

// In place of a weight: the texel takes no part. One whose weight merely rounds to 0 still passes on a NaN.
const int ABSENT = -1;

// Subnormals and NaNs are zero.
float unit_input(uint bits) {
    return uintBitsToFloat(choose((bits & ~SIGN) - 0x800000u > 0x7f000000u, 0u, bits));
}

int floor_fixed(float value, const float limit, int bits) {
    precise float scaled = floor(clamp(value, -limit, limit) * float(1 << bits));
    return int(scaled);
}

// The first texel, and the second one's weight. `bits` is what a normalised coordinate keeps, or 0.
ivec2 place_on_axis(uint coordinate, int size, const uint mode, int bits, const bool normalised, const bool is_linear) {
    const int rounding = int(is_linear);
    int position = ((floor_fixed(unit_input(coordinate), 1048576.0, 9) + rounding) >> 1) - 128 * rounding;
    int start = 0;
    if (normalised) {
        // Wrapping and mirroring repeat every 2, and all floats from 2^24 up are even.
        precise float reduced = clamp(unit_input(coordinate), -16777216.0, 16777216.0);
        if (mode == WRAP || mode == MIRROR) {
            reduced -= 2.0 * trunc(reduced * 0.5);
        }
        const int cut = floor_fixed(reduced, 32.0, bits);
        const int low_bits = bits - 8;
        const uint low = (uint(cut & ((1 << low_bits) - 1)) * uint(size) + uint(rounding << (low_bits - 1))) >> low_bits;
        position = (cut >> low_bits & 255) * size + int(low) - 128 * rounding;
        start = (cut >> bits) * size;
    }
    return ivec2(start + (position >> 8), position & 255 * rounding);
}

int wrapped(int index, int period) {
    return choose(index < 0, period - 1 - int(uint(~index) % uint(period)), int(uint(index) % uint(period)));
}

// Both texels, which are -1 on the border, and the second one's weight.
ivec3 apply_address_mode(ivec2 place, int size, const uint mode) {
    const ivec2 both = ivec2(place.x, place.x + 1);
    switch (mode) {
        case WRAP: return ivec3(wrapped(both.x, size), wrapped(both.y, size), place.y);
        case MIRROR: {
            const ivec2 folded = ivec2(wrapped(both.x, 2 * size), wrapped(both.y, 2 * size));
            return ivec3(min(folded, 2 * size - 1 - folded), place.y);
        }
        case BORDER: return ivec3(choose(lessThan(uvec2(both), uvec2(size)), both, ivec2(-1)), place.y);
        // It is the position that is clamped, so beyond the middle of an outer texel the weight is 0.
        default: return ivec3(clamp(both, 0, size - 1), choose(uint(place.x) < uint(size - 1), place.y, 0));
    }
}

// Splits a share along x and then along y, so that the four weights add up to it exactly.
ivec4 split_share(int share, int across, int down) {
    const int right = (share * across + 128) >> 8;
    const int lower_right = (right * down + 128) >> 8;
    const int lower_left = ((share - right) * down + 127) >> 8;
    const int no_share = choose(share <= 0, ABSENT, 0);
    const int no_right = choose(across == 0, ABSENT, no_share);
    const int no_lower = choose(down == 0, ABSENT, no_share);
    return ivec4(share - right - lower_left, right - lower_right, lower_left, lower_right) |
           ivec4(no_share, no_right, no_lower, no_right | no_lower);
}

// A weighted sum with its exponent. The specials are 1 and 2 for the infinities, both for a NaN, and 4 for all but -0.
struct Blend {
    int64_t sum;
    int exponent;
    int specials;
};

Blend weighted_sum(ivec4 values, ivec4 weights) {
    const ivec4 terms = values * max(weights, 0);
    return Blend(int64_t(terms.x + terms.y + terms.z + terms.w), 0, 0);
}

Blend weighted_wide_sum(i64vec4 values, ivec4 weights) {
    const i64vec4 terms = values * i64vec4(max(weights, 0));
    return Blend(terms.x + terms.y + terms.z + terms.w, 0, 0);
}

// Significands are aligned to the largest exponent that has any weight, with 4 guard bits. f32 has no subnormals here.
Blend weighted_floats(uvec4 values, ivec4 weights, const ivec2 format) {
    const ivec4 signs = -ivec4(values >> (format.x + format.y) & 1u);
    const ivec4 fields = ivec4(values >> format.y) & ((1 << format.x) - 1);
    const ivec4 fractions = ivec4(values) & ((1 << format.y) - 1);
    const ivec4 significands = choose(equal(fields, ivec4(0)), fractions * int(format == F16), fractions | 1 << format.y);
    const ivec4 exponents = max(fields, 1) * ivec4(greaterThan(weights, ivec4(0)));
    const int largest = max(max(exponents.x, exponents.y), max(exponents.z, exponents.w));
    const ivec4 infinite = (1 - signs | 3 * min(fractions, 1)) * ivec4(equal(fields, ivec4((1 << format.x) - 1)));
    const ivec4 specials = (infinite | 4 * ivec4(notEqual(significands | ~signs, ivec4(0)))) & ~(weights >> 31);
    const ivec4 terms = (significands << 4 >> min(largest - exponents, 31) ^ signs) - signs;
    const int64_t sum = format == F16 ? weighted_sum(terms, weights).sum : weighted_wide_sum(i64vec4(terms), weights).sum;
    return Blend(sum * 8l, largest, specials.x | specials.y | specials.z | specials.w);
}

// Aligns two sums of floats, rounding down. The two quads of a level join the total at one exponent.
Blend add_blends(Blend total, Blend added, int partner_exponent, const bool of_floats) {
    const int exponent = choose(of_floats, max(max(total.exponent, added.exponent), partner_exponent) | 3, 0);
    const int64_t sum = (total.sum >> min(exponent - total.exponent, 63)) + (added.sum >> min(exponent - added.exponent, 63));
    return Blend(sum, exponent, total.specials | added.specials);
}

uint with_specials(Blend total, uint magnitude, const uint nan) {
    const uint finite = magnitude | choose(any(bvec2(total.sum < 0l, total.specials == 0)), SIGN, 0u);
    const int infinities = total.specials & 3;
    return choose(infinities == 0, finite, choose(infinities == 3, nan, INFINITE | uint(infinities >> 1) << 31));
}

// To an f16, ties away from zero, and then exactly to an f32.
uint finish_f16(Blend total) {
    const int magnitude = abs(int(total.sum));
    const int dropped = max(max(findMSB(magnitude) - 10, 16 - total.exponent), 0);
    const int rounded = (magnitude + (1 << dropped >> 1)) >> dropped;
    precise float value = float(rounded) * intBitsToFloat((total.exponent + dropped + 87) << 23);
    return with_specials(total, floatBitsToUint(value), 0x7fffe000u);
}

uint finish_f32(Blend total) {
    const uint64_t magnitude = uint64_t(abs(total.sum));
    const int digits = highest_bit(magnitude) + 1;
    const int rounded = int(((magnitude << (62 - digits) >> 37) + 1ul) >> 1);
    const int bits = (total.exponent + digits - 40) * (1 << 23) + rounded;
    return with_specials(total, choose(any(bvec2(magnitude == 0ul, bits < 1 << 23)), 0u, uint(bits)), NOT_A_NUMBER);
}

// The nearest f32 to steps / top. No such quotient is near enough to a tie for the doubles' error to matter.
uint normalised_value(int steps, const int top) {
    precise double value = double(max(steps, -top)) * (1.0lf / double(top));
    return narrow(value, F32);
}

// Close to sum * 32767 / (127 * 256), by a series whose last term keeps only four bits.
uint finish_snorm8(int sum) {
    return normalised_value(sum + ((sum + 64 + (sum >> 12) * 16) >> 7), 32767);
}

// An instruction has room for 4 bits of each offset, or 6 when it gathers.
ivec3 offsets_of(uvec3 given, const int bits) {
    return ivec3(given << (32 - bits)) >> (32 - bits);
}

// What a formatted store makes of an f32: it is cut to four more fraction bits than the channel has, and scaled.
uint to_normalised(uint value, const int bits, const bool keeps_sign) {
    const bool is_zero = choose(keeps_sign, value & ~SIGN, value) > INFINITE;
    const int cut = int(to_fixed(choose(is_zero, 0u, min(value & ~SIGN, 0x3f800000u)), bits + 4));
    const int scaled = (cut + 7 - (cut >> bits)) >> 4;
    return uint(choose(value >= SIGN, -scaled, scaled));
}

// Toward zero. A NaN keeps its sign and the top of its payload.
uint cut_to_f16(uint value) {
    const uint magnitude = value & ~SIGN;
    const uint finite = choose(magnitude >= 0x38800000u, min((magnitude - 0x38000000u) >> 13, 0x7bffu), to_fixed(value, 24));
    const uint other = max(magnitude >> 13 & 0x7fffu, choose(magnitude > INFINITE, 0x7c01u, 0u));
    return (value >> 16 & 0x8000u) | choose(magnitude >= INFINITE, other, finite);
}
