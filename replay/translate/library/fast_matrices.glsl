// The relaxation `matrices`: cooperative matrices of 16x8x16, on a device whose lanes hold the elements that mma's do.

// An older glslang knows only NVIDIA's extension. There the scope stands for the use, and compile.cpp renumbers both.
#ifdef GL_KHR_cooperative_matrix
#define ROWS 0
#define COLUMNS 1
#define SUMS 2
#define Matrix(type, bits, columns, use) coopmat<type, gl_ScopeSubgroup, 16, columns, use>
#define matrix_product(a, b, c) coopMatMulAdd(a, b, c)
#define load_matrix(matrix, words, first, stride, by_columns) coopMatLoad(matrix, words, first, stride, int(by_columns))
#define store_matrix(matrix, words, first, stride) coopMatStore(matrix, words, first, stride, 0)
#else
#define ROWS 1
#define COLUMNS 2
#define SUMS 3
#define Matrix(type, bits, columns, use) fcoopmatNV<bits, use, 16, columns>
#define matrix_product(a, b, c) coopMatMulAddNV(a, b, c)
#define load_matrix(matrix, words, first, stride, by_columns) coopMatLoadNV(matrix, words, first, stride, by_columns)
#define store_matrix(matrix, words, first, stride) coopMatStoreNV(matrix, words, first, stride, false)
#endif

#define set_halves(matrix, index, word) matrix[2 * index] = unpackFloat2x16(word).x, matrix[2 * index + 1] = unpackFloat2x16(word).y

// NVIDIA's driver counts a lane's elements of A row by row, and mma column by column.
#define DECLARE_FACTORS \
    Matrix(float16_t, 16, 16, ROWS) rows; \
    Matrix(float16_t, 16, 8, COLUMNS) columns; \
    set_halves(rows, 0, a.x), set_halves(rows, 1, a.z), set_halves(rows, 2, a.y), set_halves(rows, 3, a.w); \
    set_halves(columns, 0, b.x), set_halves(columns, 1, b.y)

uvec4 multiply_add_f16_f16(const uvec4 a, const uvec2 b, const uvec4 c) {
    DECLARE_FACTORS;
    Matrix(float16_t, 16, 8, SUMS) sums;
    set_halves(sums, 0, c.x), set_halves(sums, 1, c.y);
    sums = matrix_product(rows, columns, sums);
    return uvec4(packFloat2x16(f16vec2(sums[0], sums[1])), packFloat2x16(f16vec2(sums[2], sums[3])), 0, 0);
}

uvec4 multiply_add_f16_f32(const uvec4 a, const uvec2 b, const uvec4 c) {
    DECLARE_FACTORS;
    Matrix(float, 32, 8, SUMS) sums;
    const vec4 addends = uintBitsToFloat(c);
    sums[0] = addends.x, sums[1] = addends.y, sums[2] = addends.z, sums[3] = addends.w;
    sums = matrix_product(rows, columns, sums);
    return floatBitsToUint(vec4(sums[0], sums[1], sums[2], sums[3]));
}

// FP8 factors become halves, in the two blocks that Hopper makes of them: the low halves of the words, then the high.
// A is used many times and B once, so A alone is scaled, as far as its range allows. The products come out halved.
uvec4 rows_from_e4m3(const uvec4 a, const uint block) {
#define scaled_up(word) packFloat2x16(unpackFloat2x16(e4m3x2_over_256(word, block)) * 32768.0hf)
    return uvec4(scaled_up(a.x), scaled_up(a.y), scaled_up(a.z), scaled_up(a.w));
}

uvec2 columns_from_e4m3(const uvec2 b, const uint block) {
    return uvec2(e4m3x2_over_256(b.x, block), e4m3x2_over_256(b.y, block));
}

uvec4 multiply_add_e4m3_f16(const uvec4 a, const uvec2 b, const uvec4 c) {
    const uvec4 first = multiply_add_f16_f16(rows_from_e4m3(a, 0u), columns_from_e4m3(b, 0u), uvec4(0));
    const uvec4 both = multiply_add_f16_f16(rows_from_e4m3(a, 1u), columns_from_e4m3(b, 1u), first);
    return uvec4(packFloat2x16(fma(unpackFloat2x16(both.x), f16vec2(2.0hf), unpackFloat2x16(c.x))),
                 packFloat2x16(fma(unpackFloat2x16(both.y), f16vec2(2.0hf), unpackFloat2x16(c.y))), 0, 0);
}

uvec4 multiply_add_e4m3_f32(const uvec4 a, const uvec2 b, const uvec4 c) {
    const uvec4 first = multiply_add_f16_f32(rows_from_e4m3(a, 0u), columns_from_e4m3(b, 0u), uvec4(0));
    const uvec4 both = multiply_add_f16_f32(rows_from_e4m3(a, 1u), columns_from_e4m3(b, 1u), first);
    return floatBitsToUint(fma(uintBitsToFloat(both), vec4(2.0), uintBitsToFloat(c)));
}
