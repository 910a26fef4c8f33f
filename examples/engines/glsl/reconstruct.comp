// Blends this frame's samples with the reprojected history.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "platform.glsl"
#include "../stages/output.h"

layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer Arguments { ReconstructArguments arguments; };
layout(binding = 1) uniform sampler2D compressed;
layout(binding = 2) uniform sampler2D dilated_motion;
layout(binding = 3) uniform sampler2D blend_guide;
layout(binding = 4) uniform sampler2D edge_guide;
layout(binding = 5) uniform sampler2D history;
layout(binding = 6, rgba16f) writeonly uniform image2D accumulated;

void main() {
    const ivec2 pixel = ivec2(gl_GlobalInvocationID);
    if (inside(pixel, arguments.output_size)) {
        const vec4 colour =
            reconstructed(arguments, compressed, dilated_motion, blend_guide, edge_guide, history, pixel);
        const vec4 stored = to_halves(colour);
        D4R_PROBE(colour, colour);
        D4R_PROBE(stored, stored);
        imageStore(accumulated, pixel, stored);
    }
}
