// Sums log luminance over a tile of 64x64 pixels.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "platform.glsl"
#include "../stages/exposure.h"

layout(local_size_x = exposure_threads) in;
layout(binding = 0) readonly buffer Arguments { ExposureArguments arguments; };
layout(binding = 1) uniform sampler2D colour;

void main() {
    sum_tile(arguments, colour, ivec2(gl_WorkGroupID), int(gl_LocalInvocationIndex));
}
