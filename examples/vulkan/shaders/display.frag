// The filmic shoulder that --png applies. The swapchain's format adds sRGB's curve.
#version 450

layout(binding = 0) uniform sampler2D frame;
layout(location = 0) in vec2 place;
layout(location = 0) out vec4 colour;

void main() {
    colour = vec4(1 - exp(-1.3 * max(textureLod(frame, place, 0).rgb, 0)), 1);
}
