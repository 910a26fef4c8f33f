// C += A * B for square matrices, by one subgroup. Debian 12's glslang is too old for the shaders here, so each is kept
// beside its SPIR-V: glslang --target-env vulkan1.3 NAME.comp -o NAME.spv
#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint size = 16;

layout(binding = 0) buffer Factors { float16_t factors[]; };
layout(binding = 1) buffer Sums { float16_t sums[]; };

void main() {
    coopmat<float16_t, gl_ScopeSubgroup, size, size, gl_MatrixUseA> a;
    coopmat<float16_t, gl_ScopeSubgroup, size, size, gl_MatrixUseB> b;
    coopmat<float16_t, gl_ScopeSubgroup, size, size, gl_MatrixUseAccumulator> c;
    coopMatLoad(a, factors, 0, size, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(b, factors, size * size, size, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(c, sums, 0, size, gl_CooperativeMatrixLayoutRowMajor);
    coopMatStore(coopMatMulAdd(a, b, c), sums, 0, size, gl_CooperativeMatrixLayoutRowMajor);
}
