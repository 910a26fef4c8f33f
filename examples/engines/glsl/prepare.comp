// Compresses colour, and dilates motion by depth.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "platform.glsl"
#include "../stages/input.h"

layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer Arguments { PrepareArguments arguments; };
layout(binding = 1) uniform sampler2D colour;
layout(binding = 2) uniform sampler2D depth;
layout(binding = 3) uniform sampler2D motion;
layout(binding = 4) uniform sampler2D exposure;
layout(binding = 5, rgba16f) writeonly uniform image2D compressed;
layout(binding = 6, rg16f) writeonly uniform image2D dilated_motion;

void main() {
    const ivec2 pixel = ivec2(gl_GlobalInvocationID);
    if (inside(pixel, arguments.size)) {
        imageStore(compressed, pixel, to_halves(compress(fetch(colour, pixel), fetch(exposure, ivec2(0)).x)));
        imageStore(dilated_motion, pixel, dilate(depth, motion, pixel, arguments.size));
    }
}
