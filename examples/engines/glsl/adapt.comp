// Adapts the exposure. The manifest binds the module global that it lasts in.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "platform.glsl"
#include "../stages/exposure.h"

layout(local_size_x = exposure_threads) in;
layout(binding = 0) readonly buffer Arguments { AdaptArguments arguments; };
layout(binding = 1, r32f) writeonly uniform image2D exposure;
layout(binding = 2) buffer Global { float adapted_log_luminance; };

void main() {
    const float sum = sum_of_tiles(arguments, int(gl_LocalInvocationIndex));
    if (gl_LocalInvocationIndex == 0) {
        adapted_log_luminance = adapted(arguments, sum, adapted_log_luminance);
        imageStore(exposure, ivec2(0), vec4(exposure_for(arguments, adapted_log_luminance)));
    }
}
