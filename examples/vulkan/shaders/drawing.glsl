// Curves and noise, as in scene/drawing.h.

// The colour of a place that a material leaves uncovered.
const vec3 nothing = vec3(-1000);

bool is_nothing(vec3 colour) {
    return colour.r == nothing.r;
}

// Unlike smoothstep, it runs in either direction.
float ease(float from, float to, float value) {
    return smoothstep(0, 1, (value - from) / (to - from));
}

float sine(float turns) {
    return sin(radians(360) * (fract(turns + 0.5) - 0.5));
}

float signed_noise(uint seed) {
    uint value = seed + 0x9e3779b9u;
    value = (value ^ value >> 16) * 0x85ebca6bu;
    value = (value ^ value >> 13) * 0xc2b2ae35u;
    return float(int(value ^ value >> 16) >> 8) / (1 << 23);
}

float smooth_noise(float x, int row) {
    uint cell = int(floor(x)) + row * 7919;
    return mix(signed_noise(cell), signed_noise(cell + 1), ease(0, 1, fract(x)));
}

float smooth_noise(vec2 point) {
    int row = int(floor(point.y));
    return mix(smooth_noise(point.x, row), smooth_noise(point.x, row + 1), ease(0, 1, fract(point.y)));
}

bool on_line(vec2 point, vec2 from, vec2 to, float half_width) {
    vec2 along = to - from;
    float share = clamp(dot(point - from, along) / dot(along, along), 0, 1);
    return distance(point, from + along * share) < half_width;
}
