// Marks each chunk in which a buffer differs from its shadow, and brings the shadow up to date. One workgroup a chunk.
#version 460
#extension GL_EXT_buffer_reference : require

layout(local_size_x = 128) in;

layout(buffer_reference, std430, buffer_reference_align = 16) buffer Vectors { uvec4 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Marks { uint at[]; };

layout(push_constant) uniform Batch {
    Vectors bytes;
    Vectors shadow;
    Marks marks;
    uint vectors;
    uint vectors_in_chunk;
};

void main() {
    const uint first = gl_WorkGroupID.x * vectors_in_chunk;
    const uint end = min(first + vectors_in_chunk, vectors);
    bool differs = false;
    for (uint index = first + gl_LocalInvocationID.x; index < end; index += gl_WorkGroupSize.x) {
        const uvec4 now = bytes.at[index];
        if (now != shadow.at[index]) {
            shadow.at[index] = now;
            differs = true;
        }
    }
    if (differs) {
        marks.at[gl_WorkGroupID.x] = 1;
    }
}
