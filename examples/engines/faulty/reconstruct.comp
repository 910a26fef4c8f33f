// ../glsl/reconstruct.comp with a planted fault: it rounds to f16 by adding one half, so a tie goes up and not to even.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../glsl/platform.glsl"
#include "../stages/output.h"

layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer Arguments { ReconstructArguments arguments; };
layout(binding = 1) uniform sampler2D compressed;
layout(binding = 2) uniform sampler2D dilated_motion;
layout(binding = 3) uniform sampler2D blend_guide;
layout(binding = 4) uniform sampler2D edge_guide;
layout(binding = 5) uniform sampler2D history;
layout(binding = 6, rgba16f) writeonly uniform image2D accumulated;

DEVICE float nearest_half(float value) {
    return floor(value * inverse_power_of_two(half_step(value)) + 0.5) * half_step(value);
}

void main() {
    const ivec2 pixel = ivec2(gl_GlobalInvocationID);
    if (inside(pixel, arguments.output_size)) {
        const vec4 colour =
            reconstructed(arguments, compressed, dilated_motion, blend_guide, edge_guide, history, pixel);
        const vec4 stored =
            vec4(nearest_half(colour.x), nearest_half(colour.y), nearest_half(colour.z), nearest_half(colour.w));
        D4R_PROBE(colour, colour);
        D4R_PROBE(stored, stored);
        imageStore(accumulated, pixel, stored);
    }
}
