// The land, the sea and the sky, as in scene/landscape.cpp.

const float horizon = 0.42;
const vec2 sun = vec2(-0.17, 0.53);
const float sun_radius = 0.052;

float rough_outline(float x, int seed) {
    vec4 octaves = vec4(smooth_noise(x, seed), smooth_noise(2.3 * x, seed + 1), smooth_noise(5.9 * x, seed + 2),
                        smooth_noise(17 * x, seed + 3));
    return dot(octaves, vec4(1, 0.45, 0.2, 0.07));
}

float meadow_height(float x) {
    return 0.085 + 0.025 * sine(0.45 * x + 0.5);
}

float headland_height(float x) {
    return 0.1 + 0.33 * ease(-0.08, 0.5, x) + 0.007 * rough_outline(11 * x, 30);
}

// The ridges dip where the sun sets.
float away_from_valley(float x) {
    return ease(0.02, 0.6, abs(x - sun.x));
}

float far_ridge_height(float x) {
    float away = away_from_valley(x);
    return horizon + 0.025 + 0.1 * away + (0.012 + 0.03 * away) * rough_outline(6 * x, 10);
}

vec3 meadow(vec2 point) {
    float height = point.y - meadow_height(point.x);
    float blade = 1 - 2 * abs(fract(point.x * 130) - 0.5);
    if (height >= blade * (0.016 + 0.011 * signed_noise(int(floor(point.x * 130))))) {
        return nothing;
    }
    vec2 cell = point * vec2(45, 70);
    uint seed = int(floor(cell.x)) * 131 + int(floor(cell.y));
    vec2 petal = (fract(cell) - 0.5 + vec2(0.3 * signed_noise(seed + 77), 0)) * vec2(1, 0.64);
    if (height < -0.01 && signed_noise(seed) > 0.72 && dot(petal, petal) < 0.02) {
        return seed % 3 == 0 ? vec3(0.9, 0.6, 0.3) : vec3(0.8, 0.06, 0.03);
    }
    float tufts = smooth_noise(vec2(point.x * 170 + point.y * 40, point.y * 30));
    return mix(vec3(0.005, 0.012, 0.01), vec3(0.075, 0.085, 0.015), ease(-0.1, 0.03, height) * (0.6 + 0.4 * tufts));
}

vec3 headland(vec2 point) {
    float height = point.y - headland_height(point.x);
    if (height >= 0) {
        return nothing;
    }
    float rows = ease(-0.4, 0.4, sine(height * 42 / (1 - 2 * height) + 9 * point.x)) * ease(-0.015, -0.04, height);
    float light = 1 + 0.25 * smooth_noise(point * vec2(120, 160)) + 2 * height;
    vec3 field = mix(vec3(0.03, 0.04, 0.02), vec3(0.085, 0.04, 0.12), rows) * light;
    return mix(field, vec3(0.4, 0.19, 0.05), ease(-0.018, 0.006, height));
}

vec3 clear_sky(vec2 point) {
    vec3 colour = mix(vec3(1.25, 0.42, 0.11), vec3(0.42, 0.14, 0.22), ease(horizon - 0.03, 0.76, point.y));
    colour = mix(colour, vec3(0.035, 0.055, 0.2), ease(0.55, 1.02, point.y));
    vec2 from_sun = (point - sun) * vec2(0.7, 1);
    return colour + vec3(2.2, 0.95, 0.2) / (1 + 170 * dot(from_sun, from_sun));
}

// For both ridges, `x` is along the layer and `point` is in the picture.
vec3 near_ridge(float x, vec2 point) {
    if (point.y >= horizon - 0.012 + away_from_valley(x) * (0.06 + 0.022 * rough_outline(8 * x, 20))) {
        return nothing;
    }
    return mix(vec3(0.05, 0.03, 0.09), clear_sky(point), 0.06 + 0.09 * ease(0.51, horizon, point.y));
}

vec3 far_ridge(float x, vec2 point) {
    if (point.y >= far_ridge_height(x)) {
        return nothing;
    }
    return mix(vec3(0.11, 0.06, 0.17), clear_sky(point), 0.14 + 0.2 * ease(0.58, horizon, point.y));
}

vec3 sea(vec2 point, float ripples, float ripples_before, vec2 boat, float ridge_shift, out vec2 motion) {
    float below = horizon - point.y;
    float drift = 4 * below;
    motion = vec2((ripples - ripples_before) * drift, 0);
    vec2 surface = vec2((point.x + ripples * drift) * 3.4, 7) / (below + 0.07);
    float ripple = 0.65 * smooth_noise(surface) + 0.35 * smooth_noise(surface * vec2(2.1, 2.7));

    float mirrored = horizon + below * (1.25 + 0.9 * ripple);
    float on_ridge = ease(0.02, -0.02, mirrored - far_ridge_height(point.x + ridge_shift));
    vec3 colour = mix(clear_sky(vec2(point.x, mirrored)), vec3(0.1, 0.05, 0.13), 0.7 * on_ridge);
    colour = mix(colour * 0.6, vec3(0.012, 0.035, 0.085), 0.75 * ease(-0.05, 0.36, below));
    float path = ease(1, 0, abs(point.x - sun.x) / (0.07 + 0.55 * below));
    colour += vec3(3.6, 1.7, 0.45) * path * ease(0, 0.45, ripple + 0.45 * path - 0.4);

    vec2 from_boat = vec2(point.x - boat.x + 0.012 * ripple, (boat.y - point.y) * 1.7);
    vec3 reflected = sailing_boat(from_boat);
    return is_nothing(reflected) ? colour : mix(colour, reflected * 0.45, 0.65 * ease(0.25, 0, from_boat.y));
}

vec3 sky(vec2 point, float clouds, float clouds_before, out vec2 motion) {
    if (distance(point, sun) < sun_radius) {
        motion = vec2(0);
        return mix(vec3(7, 2.6, 0.5), vec3(9, 7, 3), ease(-sun_radius, sun_radius, point.y - sun.y));
    }
    motion = vec2(clouds - clouds_before, 0);
    vec2 cloud = vec2((point.x + clouds) * 2.6 + 2 * point.y, 21 * point.y);
    float density =
        smooth_noise(cloud) + 0.5 * smooth_noise(cloud * vec2(2.7, 2.3)) + 0.22 * smooth_noise(cloud * vec2(8, 5.5));
    vec3 clear = clear_sky(point);
    vec3 lit = mix(vec3(2, 0.75, 0.28), vec3(0.55, 0.17, 0.24), ease(0.55, 1, point.y));
    vec3 body = mix(lit, clear * 0.55, ease(0.45, 1.1, density));
    return mix(clear, body, 0.85 * ease(0.15, 0.55, density) * ease(0.55, 0.68, point.y));
}
