// Stage probes for GLSL compute shaders (docs/probes.md). They are compiled out unless d4r-replay asks for stages.
//
//     D4R_PROBE(name, value);                       this invocation's next registers of the stage
//     D4R_PROBE_ELEMENT(name, row, column, value);  one element of the workgroup's matrix, from any invocation
//
// A value is a bool, or a scalar or vector of float, int or uint. Floats are rounded to the stage's element type;
// integers are taken as the bits of registers. Define D4R_PROBE_BLOCK (a uvec3) or D4R_PROBE_THREAD first where the
// shader's workgroups or invocations stand for other ones of the recorded kernel. The probes take binding 63.
#ifndef D4R_PROBE_GLSL
#define D4R_PROBE_GLSL

#ifndef D4R_PROBE_WORDS

#define D4R_PROBE(name, value)
#define D4R_PROBE_ELEMENT(name, row, column, value)

#else

#ifndef D4R_PROBE_BLOCK
#define D4R_PROBE_BLOCK gl_WorkGroupID
#endif
#ifndef D4R_PROBE_THREAD
#define D4R_PROBE_THREAD gl_LocalInvocationIndex
#endif

// GLSL has no strings, so d4r-replay defines a number for each name that it finds in the source.
#define D4R_PROBE(name, value) d4r_probe(D4R_STAGE_##name, uvec3(D4R_PROBE_BLOCK), uint(D4R_PROBE_THREAD), 0u, value)
#define D4R_PROBE_ELEMENT(name, row, column, value) \
    d4r_probe(D4R_STAGE_##name, uvec3(D4R_PROBE_BLOCK), min(uint(row), 0xffffu) << 16 | min(uint(column), 0xffffu), 1u << 17, value)

// Laid out as in probe.h.
layout(std430, set = 0, binding = 63) buffer D4rProbeLog {
    uint d4r_probe_words[];
};

void d4r_probe_emit(uint stage, uvec3 position, uint place, uint form, uvec4 values) {
    const uint block = (position.z * d4r_probe_words[3] + position.y) * d4r_probe_words[2] + position.x;
    if ((d4r_probe_words[8u + stage / 32u % 32u] >> stage % 32u & 1u) == 0u || position.x >= d4r_probe_words[2] ||
        position.y >= d4r_probe_words[3] || block >= d4r_probe_words[4] || d4r_probe_words[40u + block] == 0u ||
        d4r_probe_words[0] >= 1u << 31) {
        return;
    }
    const uint count = form & 0xffffu;
    const uint at = atomicAdd(d4r_probe_words[0], 4u + count);
    if (at + 4u + count <= d4r_probe_words[1]) {
        d4r_probe_words[at] = stage;
        d4r_probe_words[at + 1u] = block;
        d4r_probe_words[at + 2u] = place;
        d4r_probe_words[at + 3u] = form;
        for (uint word = 0u; word < count; ++word) {
            d4r_probe_words[at + 4u + word] = values[word];
        }
    }
}

#define D4R_PROBE_OVERLOAD(Type, kind, words) \
    void d4r_probe(uint stage, uvec3 position, uint place, uint form, Type value) { \
        d4r_probe_emit(stage, position, place, form | kind, words); \
    }

D4R_PROBE_OVERLOAD(bool, 1u, uvec4(value))
D4R_PROBE_OVERLOAD(int, 1u, uvec4(value))
D4R_PROBE_OVERLOAD(ivec2, 2u, uvec4(value, 0, 0))
D4R_PROBE_OVERLOAD(ivec3, 3u, uvec4(value, 0))
D4R_PROBE_OVERLOAD(ivec4, 4u, uvec4(value))
D4R_PROBE_OVERLOAD(uint, 1u, uvec4(value))
D4R_PROBE_OVERLOAD(uvec2, 2u, uvec4(value, 0u, 0u))
D4R_PROBE_OVERLOAD(uvec3, 3u, uvec4(value, 0u))
D4R_PROBE_OVERLOAD(uvec4, 4u, value)
D4R_PROBE_OVERLOAD(float, 0x10001u, uvec4(floatBitsToUint(value)))
D4R_PROBE_OVERLOAD(vec2, 0x10002u, uvec4(floatBitsToUint(value), 0u, 0u))
D4R_PROBE_OVERLOAD(vec3, 0x10003u, uvec4(floatBitsToUint(value), 0u))
D4R_PROBE_OVERLOAD(vec4, 0x10004u, floatBitsToUint(value))

#endif
#endif
