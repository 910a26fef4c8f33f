// Rounding to f16, e4m3 and UNORM8. Narrow values are kept in floats, which hold them exactly.
//
// Drivers round a conversion as they like, or drop a round trip altogether. These functions only scale by powers of two
// and round to whole numbers, which leaves a driver no choice.
#ifndef PORT_ROUNDING_H
#define PORT_ROUNDING_H

const uint sign_bit = 0x80000000u;
const uint exponent_mask = 0x7f800000u;
const uint fraction_mask = 0x007fffffu;
const float least_normal_half = 1.0f / 16384;

// The power of two at or below a magnitude, and 0 for 0.
DEVICE float binade(float value) {
    return uintBitsToFloat(floatBitsToUint(value) & exponent_mask);
}

DEVICE float inverse_power_of_two(float power) {
    return uintBitsToFloat(0x7f000000u - floatBitsToUint(power));
}

// The distance between the f16 values around this one.
DEVICE float half_step(float value) {
    return max(binade(value), least_normal_half) * (1.0f / 1024);
}

// cvt.rn.f16.f32, for values that do not overflow.
DEVICE float to_half(float value) {
    const float spacing = half_step(value);
    return roundEven(value * inverse_power_of_two(spacing)) * spacing;
}

DEVICE vec4 to_halves(vec4 values) {
    return vec4(to_half(values.x), to_half(values.y), to_half(values.z), to_half(values.w));
}

// What a formatted store does with an f16 channel.
DEVICE float cut_to_half(float value) {
    const float spacing = half_step(value);
    return clamp(trunc(value * inverse_power_of_two(spacing)) * spacing, -65504.0f, 65504.0f);
}

DEVICE vec4 cut_to_halves(vec4 values) {
    return vec4(cut_to_half(values.x), cut_to_half(values.y), cut_to_half(values.z), cut_to_half(values.w));
}

// What a formatted store does with a UNORM8 channel: it cuts the value to 12 bits before it rounds.
DEVICE float to_unorm8(float value) {
    const int cut = int(clamp(value, 0.0f, 1.0f) * 4096.0f);
    return float((cut + 7 - (cut >> 8)) >> 4) * (1.0f / 255);
}

// cvt.rn.satfinite.e4m3
DEVICE float to_e4m3(float value) {
    const float spacing = max(binade(value), 1.0f / 64) * (1.0f / 8);
    return clamp(roundEven(value * inverse_power_of_two(spacing)) * spacing, -448.0f, 448.0f);
}

// The byte that stands for the nearest e4m3 value.
DEVICE uint encode_e4m3(float value) {
    const float magnitude = to_e4m3(abs(value));
    const uint normal = (floatBitsToUint(magnitude) >> 20) - (120u << 3);
    return (floatBitsToUint(value) >> 31 << 7) | (magnitude < 1.0f / 64 ? uint(magnitude * 512.0f) : normal);
}

DEVICE uint encode_e4m3(vec4 values) {
    return encode_e4m3(values.x) | encode_e4m3(values.y) << 8 | encode_e4m3(values.z) << 16 |
           encode_e4m3(values.w) << 24;
}

// An e4m3 value's fields, set into an f16, give the value over 256.
DEVICE vec4 decode_e4m3(uint bytes) {
    const vec2 even = unpackHalf2x16((bytes & 0x00800080u) << 8 | (bytes & 0x007f007fu) << 7);
    const vec2 odd = unpackHalf2x16((bytes & 0x80008000u) | (bytes & 0x7f007f00u) >> 1);
    return vec4(even.x, odd.x, even.y, odd.y) * 256.0f;
}

#endif
