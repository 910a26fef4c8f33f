// As much of GLSL's vector types as the shared code uses, in C++.
#pragma once

// NOLINTBEGIN(readability-identifier-naming): the names are GLSL's
struct alignas(8) ivec2 {
    int x;
    int y;

    ivec2() = default;
    DEVICE ivec2(int first, int second) : x(first), y(second) {}
};

struct alignas(8) vec2 {
    float x;
    float y;

    vec2() = default;
    DEVICE vec2(float first, float second) : x(first), y(second) {}
};

struct vec4 {
    float x;
    float y;
    float z;
    float w;

    vec4() = default;
    DEVICE explicit vec4(float all) : x(all), y(all), z(all), w(all) {}
    DEVICE vec4(float first, float second, float third, float fourth) : x(first), y(second), z(third), w(fourth) {}

    DEVICE float& operator[](int index) { return index == 0 ? x : index == 1 ? y : index == 2 ? z : w; }
    DEVICE float operator[](int index) const { return index == 0 ? x : index == 1 ? y : index == 2 ? z : w; }
};

// NOLINTEND(readability-identifier-naming)

DEVICE vec2 operator+(vec2 a, vec2 b) {
    return {a.x + b.x, a.y + b.y};
}

DEVICE vec2 operator-(vec2 a, vec2 b) {
    return {a.x - b.x, a.y - b.y};
}

DEVICE vec2 operator*(vec2 a, vec2 b) {
    return {a.x * b.x, a.y * b.y};
}

DEVICE vec4 operator*(vec4 a, float factor) {
    return {a.x * factor, a.y * factor, a.z * factor, a.w * factor};
}

DEVICE vec4 min(vec4 a, vec4 b) {
    return {min(a.x, b.x), min(a.y, b.y), min(a.z, b.z), min(a.w, b.w)};
}

DEVICE vec4 max(vec4 a, vec4 b) {
    return {max(a.x, b.x), max(a.y, b.y), max(a.z, b.z), max(a.w, b.w)};
}

template <class Scalar>
DEVICE Scalar clamp(Scalar value, Scalar low, Scalar high) {
    return min(max(value, low), high);
}
