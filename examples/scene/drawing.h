// Points, colours and curves for drawing, without the transcendental functions that differ between C libraries.
#pragma once

#include <algorithm>
#include <cmath>

#include "examples/numbers.h"

namespace example {

struct Point {
    float x = 0;
    float y = 0;
};

inline Point operator+(Point a, Point b) {
    return {a.x + b.x, a.y + b.y};
}

inline Point operator-(Point a, Point b) {
    return {a.x - b.x, a.y - b.y};
}

inline Point operator*(Point a, float factor) {
    return {a.x * factor, a.y * factor};
}

inline float dot(Point a, Point b) {
    return a.x * b.x + a.y * b.y;
}

// Linear radiance.
struct Colour {
    float red = 0;
    float green = 0;
    float blue = 0;
};

inline Colour operator+(Colour a, Colour b) {
    return {a.red + b.red, a.green + b.green, a.blue + b.blue};
}

inline Colour operator*(Colour a, float factor) {
    return {a.red * factor, a.green * factor, a.blue * factor};
}

inline Colour mix(Colour from, Colour to, float share) {
    return from * (1 - share) + to * share;
}

inline int round_down(float value) {
    const int truncated = static_cast<int>(value);
    return truncated - (value < static_cast<float>(truncated) ? 1 : 0);
}

inline float fraction(float value) {
    return value - static_cast<float>(round_down(value));
}

// Eases from 0 at `from` to 1 at `to`, in either direction.
inline float ease(float from, float to, float value) {
    const float t = std::min(std::max((value - from) * (1 / (to - from)), 0.0F), 1.0F);
    return t * t * (3 - 2 * t);
}

// The angle is in whole turns. Good to four decimals.
inline float sine(float turns) {
    const float x = 1 - 4 * std::abs(fraction(turns + 0.25F) - 0.5F);
    return x * (1.5703200F + x * x * (-0.6421132F + x * x * 0.0718609F));
}

// The unit vector at an angle.
inline Point heading(float turns) {
    return {sine(turns + 0.25F), sine(turns)};
}

inline Point rotate(Point point, Point by) {
    return {point.x * by.x - point.y * by.y, point.x * by.y + point.y * by.x};
}

inline Point rotate_back(Point point, Point by) {
    return rotate(point, {by.x, -by.y});
}

// Noise from -1 to 1 that changes smoothly between whole coordinates.
inline float smooth_noise(float x, int row) {
    const std::uint32_t cell = static_cast<std::uint32_t>(round_down(x)) + static_cast<std::uint32_t>(row) * 7919;
    const float left = signed_noise(cell);
    return left + (signed_noise(cell + 1) - left) * ease(0, 1, fraction(x));
}

inline float smooth_noise(Point point) {
    const int row = round_down(point.y);
    const float near = smooth_noise(point.x, row);
    return near + (smooth_noise(point.x, row + 1) - near) * ease(0, 1, fraction(point.y));
}

inline bool on_line(Point point, Point from, Point to, float half_width) {
    const Point along = to - from;
    const float share = std::clamp(dot(point - from, along) / dot(along, along), 0.0F, 1.0F);
    const Point offset = point - from - along * share;
    return dot(offset, offset) < half_width * half_width;
}

}  // namespace example
