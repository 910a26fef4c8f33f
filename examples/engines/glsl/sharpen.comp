// Sharpens the history, and returns it to linear HDR.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "platform.glsl"
#include "../stages/output.h"

layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer Arguments { SharpenArguments arguments; };
layout(binding = 1) uniform sampler2D accumulated;
layout(binding = 2) uniform sampler2D exposure;
layout(binding = 3, rgba16f) writeonly uniform image2D result;

void main() {
    const ivec2 pixel = ivec2(gl_GlobalInvocationID);
    if (inside(pixel, arguments.size)) {
        const vec4 colour = sharpened(accumulated, fetch(exposure, ivec2(0)).x, pixel, arguments.size);
        imageStore(result, pixel, cut_to_halves(colour));
    }
}
