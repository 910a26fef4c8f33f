// Shades a sprite with its material, and writes colour with 1% noise and motion in pixels.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "sprite.glsl"

#include "drawing.glsl"
#include "props.glsl"
#include "layers.glsl"

layout(location = 0) in vec2 local;
layout(location = 1) in vec2 point;
layout(location = 2) in vec2 travel;
layout(location = 0) out vec4 colour_target;
layout(location = 1) out vec2 motion_target;

vec3 shade(inout vec2 motion) {
    float settings[] = sprite.settings;
    switch (sprite.material) {
        case meadow_material: return meadow(local);
        case signboard_material: return signboard(local);
        case picket_fence_material: return picket_fence(vec2(local.x, local.y - meadow_height(local.x)));
        case sails_material: return windmill_sails(local);
        case headland_material: return headland(local);
        case tower_material: return windmill_tower(local);
        case wire_fence_material: return wire_fence(vec2(local.x, local.y - headland_height(local.x)));
        case boat_material: return sailing_boat(local);
        case gull_material: return gull(local, settings[0]);
        case sea_material:
            return sea(point, settings[0], settings[1], vec2(settings[2], settings[3]), settings[4], motion);
        case near_ridge_material: return near_ridge(local.x, point);
        case far_ridge_material: return far_ridge(local.x, point);
        default: return sky(point, settings[0], settings[1], motion);
    }
}

void main() {
    vec2 motion = travel;
    vec3 colour = shade(motion);
    if (is_nothing(colour)) {
        discard;
    }
    uint seed = sprite.seed + 3 * (uint(gl_FragCoord.y) * uint(sprite.size.x) + uint(gl_FragCoord.x));
    vec3 noise = vec3(signed_noise(seed), signed_noise(seed + 1), signed_noise(seed + 2));
    colour_target = vec4(colour * (1 + 0.01 * sqrt(3) * noise), 1);
    motion_target = vec2(motion.x, -motion.y) * sprite.size.y;
}
