// A shader with every kind of binding, constant and address that the vulkan back end looks for.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint count = 4;
const uint rows = (count * 3 + 1) / 2 << 1;

layout(buffer_reference) buffer Node { uint64_t next; float values[]; };
layout(binding = 0) buffer Arguments { uint64_t first; Node second; mat3 turn; uint words[6]; };
layout(binding = 1) uniform sampler2DArray colour;
layout(binding = 2, r32ui) uniform uimage2D counts;
layout(push_constant) uniform Pushed { uvec2 halves; uint index; };
shared vec4 tile[rows][2];

float value_at(uint64_t address) {
    return Node(Node(address).next).values[index];
}

void main() {
    tile[index][index] = textureLodOffset(colour, turn[0], 0, ivec2(1));
    for (uint row = 0; row < words[1]; ++row) {
        second.values[row] = value_at(row > 1 ? first + 8 : packUint2x32(halves)) + tile[row][row].x;
    }
    imageStore(counts, ivec2(imageAtomicAdd(counts, ivec2(0), 1)), imageLoad(counts, ivec2(1)));
}
