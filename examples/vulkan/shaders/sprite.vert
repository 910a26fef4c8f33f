// Places a corner of a sprite, now and a frame ago.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "sprite.glsl"

layout(location = 0) out vec2 local;
layout(location = 1) out vec2 point;
layout(location = 2) out vec2 travel;

vec2 placed(vec2 corner, vec2 origin, vec2 heading) {
    return origin + corner.x * heading + corner.y * vec2(-heading.y, heading.x);
}

void main() {
    local = mix(sprite.low, sprite.high, bvec2(gl_VertexIndex & 1, gl_VertexIndex >> 1));
    point = placed(local, sprite.now.origin, sprite.now.heading);
    travel = placed(local, sprite.before.origin, sprite.before.heading) - point;
    vec2 pixel = vec2(point.x, 0.5 - point.y) * sprite.size.y - sprite.jitter;
    gl_Position = vec4(2 * pixel / sprite.size, sprite.depth, 1);
}
