// Turns the last tensor into the two guide images.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "platform.glsl"
#include "../stages/guide.h"

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Arguments { GuideArguments arguments; };
layout(binding = 1, rg16f) writeonly uniform image2D blend_guide;
layout(binding = 2, rgba8) writeonly uniform image2D edge_guide;

DEVICE vec4 guide_weights(GuideArguments given, int index) {
    return load_four_halves(given.weights, 2 * index);
}

void main() {
    const ivec2 pixel = guide_pixel(ivec2(gl_WorkGroupID), int(gl_LocalInvocationIndex));
    if (inside(pixel, arguments.size)) {
        const vec4 guide = guide_at(arguments, pixel);
        imageStore(blend_guide, pixel, vec4(cut_to_half(guide.x), cut_to_half(guide.y), 0, 1));
        imageStore(edge_guide, pixel, vec4(to_unorm8(guide.z), to_unorm8(guide.w), 0, 1));
    }
}
