// Describes each pixel in eight e4m3 values.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "platform.glsl"
#include "../stages/input.h"

layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer Arguments { FeatureArguments arguments; };
layout(binding = 1) uniform sampler2D compressed;
layout(binding = 2) uniform sampler2D dilated_motion;
layout(binding = 3) uniform sampler2D previous_motion;
layout(binding = 4) uniform sampler2D history;

void main() {
    const ivec2 pixel = ivec2(gl_GlobalInvocationID);
    if (inside(pixel, arguments.features.size)) {
        write_features(arguments, compressed, dilated_motion, previous_motion, history, pixel);
    }
}
