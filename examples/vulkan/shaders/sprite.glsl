// What the host pushes for each sprite; renderer.cpp has its mirror. Lengths are in picture heights, with y up.

const uint meadow_material = 0;
const uint signboard_material = 1;
const uint picket_fence_material = 2;
const uint sails_material = 3;
const uint headland_material = 4;
const uint tower_material = 5;
const uint wire_fence_material = 6;
const uint boat_material = 7;
const uint gull_material = 8;
const uint sea_material = 9;
const uint near_ridge_material = 10;
const uint far_ridge_material = 11;
const uint sky_material = 12;

struct Placement {
    vec2 origin;
    vec2 heading;
};

layout(push_constant, std430) uniform Sprite {
    uint material;
    float depth;
    vec2 low;
    vec2 high;
    Placement now;
    Placement before;
    float settings[6];
    vec2 size;    // of the picture, in pixels
    vec2 jitter;  // in pixels, with y down
    uint seed;
} sprite;
