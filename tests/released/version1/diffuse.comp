// One step of heat spreading over a plate.
#version 460
#extension GL_EXT_buffer_reference : require
#include <d4r/probe.glsl>

layout(local_size_x = 16, local_size_y = 8) in;

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Floats { float values[]; };

layout(binding = 0, std430) readonly buffer Arguments {
    Floats next;
    Floats heat;
    int width;
    int height;
    float rate;
};

float at(int x, int y) {
    return heat.values[clamp(y, 0, height - 1) * width + clamp(x, 0, width - 1)];
}

// GLSL's own fma may round twice.
float fused(float a, float b, float c) {
    precise double sum = double(a) * double(b) + double(c);
    return float(sum);
}

void main() {
    const int x = int(gl_GlobalInvocationID.x);
    const int y = int(gl_GlobalInvocationID.y);
    if (x >= width || y >= height) {
        return;
    }
    precise float around = at(x - 1, y) + at(x + 1, y) + at(x, y - 1) + at(x, y + 1);
    const float result = fused(fused(at(x, y), -NEIGHBOURS, around), rate, at(x, y));
    D4R_PROBE(around, around);
    D4R_PROBE(result, result);
    next.values[y * width + x] = result;
}
