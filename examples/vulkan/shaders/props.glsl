// The objects in the landscape, each in its own frame, as in scene/props.cpp.

const vec3 timber = vec3(0.022, 0.012, 0.014);
const vec3 lamplight = vec3(3.2, 1.7, 0.45);

// A letter is one stroke through a range of these points, which are 10 x + y on a grid 4 wide and 6 high.
const int stroke_points[] = {
    30, 36, 2, 42,  // 4
    0, 26, 40, 32, 12, 0,  // A
    45, 36, 16, 5, 1, 10, 30, 41,  // C
    0, 6, 26, 44, 42, 20, 0,  // D
    46, 6, 3, 33, 3, 0, 40,  // E
    6, 0, 40,  // L
    0, 6, 36, 45, 44, 33, 3,  // P
    0, 6, 36, 45, 44, 33, 3, 23, 40,  // R
    6, 46, 26, 20,  // T
    6, 1, 10, 30, 41, 46,  // U
    6, 23, 46, 23, 20  // Y
};
const ivec2 letter_4 = {0, 4};
const ivec2 letter_a = {4, 10};
const ivec2 letter_c = {10, 18};
const ivec2 letter_d = {18, 25};
const ivec2 letter_e = {25, 32};
const ivec2 letter_l = {32, 35};
const ivec2 letter_p = {35, 42};
const ivec2 letter_r = {42, 51};
const ivec2 letter_t = {51, 55};
const ivec2 letter_u = {55, 61};
const ivec2 letter_y = {61, 66};
const ivec2 space = {0, 0};
const ivec2 sign_letters[] = {
    letter_d, letter_4, letter_r,
    letter_c, letter_a, letter_p, letter_t, letter_u, letter_r, letter_e, space,
    letter_r, letter_e, letter_p, letter_l, letter_a, letter_y
};

vec2 stroke_point(int index) {
    return vec2(stroke_points[index] / 10, stroke_points[index] % 10);
}

// The text is `count` of the sign's letters, centred on x = 0 and standing on y = 0.
bool on_lettering(vec2 point, int first, int count, float height) {
    const float advance = 6;
    vec2 grid = point * (6 / height) + vec2(advance / 2 * count, 0);
    int index = int(floor(grid.x / advance));
    if (grid.y < -1 || grid.y > 7 || index < 0 || index >= count) {
        return false;
    }
    ivec2 letter = sign_letters[first + index];
    for (int at = letter.x + 1; at < letter.y; ++at) {
        if (on_line(grid - vec2(advance * index + 1, 0), stroke_point(at - 1), stroke_point(at), 0.48)) {
            return true;
        }
    }
    return false;
}

vec3 signboard(vec2 point) {
    float inset = min(0.135 - abs(point.x), 0.068 - abs(point.y));
    if (inset < 0) {
        return point.y < 0.078 && abs(abs(point.x) - 0.1) < 0.006 ? timber : nothing;
    }
    bool is_title = point.y > -0.022;
    if (abs(inset - 0.007) < 0.0012 || on_lettering(point + vec2(0, is_title ? 0.01 : 0.046), is_title ? 0 : 3,
                                                    is_title ? 3 : 14, is_title ? 0.055 : 0.0165)) {
        return vec3(1.3, 0.95, 0.6);
    }
    return vec3(0.015, 0.05, 0.065) * (1 + 0.3 * smooth_noise(point * vec2(14, 260)));
}

vec3 windmill_tower(vec2 point) {
    float side = abs(point.x);
    if (point.y > -0.022) {
        vec2 cap = (point + vec2(0, 0.022)) / vec2(0.039, 0.052);
        return length(cap) < 1 ? mix(vec3(0.03, 0.014, 0.022), vec3(0.42, 0.1, 0.05), ease(0.2, -1.1, cap.x)) : nothing;
    }
    float gallery = point.y + 0.19;
    bool on_railing = gallery < 0 || gallery > 0.019 || fract(point.x * 90 + 0.12) < 0.24;
    if (side < 0.078 && gallery > -0.005 && gallery < 0.022 && on_railing) {
        return timber;
    }
    float half_width = 0.03 - 0.11 * point.y;
    if (side > half_width) {
        return nothing;
    }
    vec3 from_windows = abs(point.y + vec3(0.075, 0.135, 0.235));
    float above = min(from_windows.x, min(from_windows.y, from_windows.z));
    if (side < 0.009 && above < 0.014) {
        return min(side, above) < 0.0012 ? timber : lamplight;
    }
    vec3 wall = mix(vec3(0.06, 0.04, 0.07), vec3(0.85, 0.38, 0.19), ease(0.5, -1.2, point.x / half_width));
    return fract(point.y * 75) < 0.2 ? wall * 0.55 : wall;
}

vec3 windmill_sails(vec2 point) {
    const float reach = 0.215;
    if (length(point) < 0.011) {
        return timber;
    }
    // Turns whichever of the four sails is nearest onto the x axis.
    point = abs(point.y) > abs(point.x) ? vec2(point.y, -point.x) : point;
    point *= sign(point.x);
    if (point.x > reach || point.y < -0.0035 || point.y > 0.046 || (point.y >= 0.0035 && point.x < 0.047)) {
        return nothing;
    }
    if (point.y < 0.0035 || fract((reach - point.x) * 60.5) < 0.18 || fract((0.046 - point.y) * 68) < 0.18) {
        return timber;
    }
    return point.y < 0.016 ? vec3(0.95, 0.5, 0.28) : nothing;
}

bool on_rigging(vec2 point) {
    const vec2 masthead = vec2(0, 0.235);
    const vec2 bowsprit = vec2(0.118, 0.034);
    return (abs(point.x) < 0.0018 && point.y < 0.248) || on_line(point, vec2(0, 0.036), vec2(-0.08, 0.04), 0.0016) ||
           on_line(point, masthead, bowsprit, 0.0009) || on_line(point, masthead, vec2(-0.087, 0.028), 0.0009) ||
           on_line(point, vec2(0.08, 0.026), bowsprit, 0.0015);
}

vec3 sailing_boat(vec2 point) {
    if (point.y < 0 || point.y > 0.25 || abs(point.x) > 0.125) {
        return nothing;
    }
    float sheer = 0.02 + 0.9 * point.x * point.x;
    if (point.y < sheer && point.x > -0.078 - 0.4 * point.y && point.x < 0.062 + 1.2 * point.y) {
        return abs(point.y - sheer + 0.007) < 0.0015 ? vec3(0.8, 0.5, 0.3) : vec3(0.03, 0.016, 0.03);
    }
    if (on_rigging(point)) {
        return timber;
    }
    if (point.x < 0 && abs(point.y - 0.242) < 0.006 + 0.22 * point.x) {
        return vec3(0.7, 0.04, 0.03);
    }
    float rise = (point.y - 0.042) / 0.185;
    float belly = rise * (1 - rise);
    if (belly < 0) {
        return nothing;
    }
    if (point.x < -0.004 && point.x > -0.076 * (1 - rise) - 0.035 * belly) {
        bool stripe = fract(rise * 7 + 3 * point.x) < 0.3;
        return (stripe ? vec3(0.6, 0.06, 0.05) : vec3(1.25, 0.85, 0.6)) * (0.7 - 6 * point.x);
    }
    if (point.x > 0.012 * (1 - rise) + 0.04 * belly && point.x < 0.104 * (0.93 - rise)) {
        return vec3(1.1, 0.7, 0.5) * (fract(rise * 9 - 14 * point.x) < 0.1 ? 0.4 : 0.95 - 5 * point.x);
    }
    return nothing;
}

// For both fences, y is the height above the ground.
vec3 picket_fence(vec2 point) {
    float across = fract(point.x * 42) - 0.5;
    if (abs(across) < 0.17 && point.y < 0.092 - 0.05 * abs(across)) {
        return (across < -0.05 ? vec3(1, 0.55, 0.32) : vec3(0.3, 0.22, 0.28)) * (0.3 + 8 * point.y);
    }
    return abs(abs(point.y - 0.05) - 0.016) < 0.002 ? vec3(0.16, 0.1, 0.12) : nothing;
}

vec3 wire_fence(vec2 point) {
    bool post = point.y < 0.028 && fract(point.x * 28) < 0.1;
    bool wire = abs(abs(point.y - 0.017) - 0.005) < 0.0008;
    return point.x > 3.0 / 28 && (post || wire) ? vec3(0.03, 0.016, 0.018) : nothing;
}

vec3 gull(vec2 point, float flap) {
    vec2 folded = vec2(abs(point.x), point.y);
    vec2 elbow = vec2(0.009, 0.005 + 0.002 * flap);
    vec2 tip = vec2(0.021, 0.003 + 0.006 * flap);
    bool on_wing = on_line(folded, vec2(0), elbow, 0.0017) || on_line(folded, elbow, tip, 0.0012);
    return on_wing ? vec3(0.05, 0.025, 0.05) : nothing;
}
