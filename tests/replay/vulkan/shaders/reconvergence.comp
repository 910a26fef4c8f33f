// Counts the lanes that take each side of a branch together.
#version 460
#extension GL_EXT_maximal_reconvergence : require
#extension GL_KHR_shader_subgroup_arithmetic : require

layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint counts[]; };

void main() [[maximally_reconverges]] {
    if (gl_LocalInvocationIndex == 0) {
        counts[0] = subgroupAdd(1u);
    } else {
        counts[1] = subgroupAdd(1u);
    }
}
