// Cooperative matrices of 16x16x16, whose elements lie where the device likes. So they pass through shared memory.
//
// Each warp has 128 words for the rows of A, 128 for the columns of B and 256 for the sums. Half of the columns are idle.

uint staging = STAGING_START / 4u + warp * 512u;

void stage_factors(const uvec4 a, const uvec2 b) {
    const uint own = staging + (lane >> 2) * 8u + (lane & 3u);
    shared_words[own] = a.x, shared_words[own + 64u] = a.y, shared_words[own + 4u] = a.z, shared_words[own + 68u] = a.w;
    shared_words[own + 128u] = b.x, shared_words[own + 132u] = b.y;
}

#define MULTIPLY_STAGED(type, bits) \
    Matrix(float16_t, 16, 16, ROWS) rows; \
    Matrix(float16_t, 16, 16, COLUMNS) columns; \
    Matrix(type, bits, 16, SUMS) sums; \
    stage_factors(a, b); \
    sync_warp(); \
    load_matrix(rows, shared_words, staging, 8u, false); \
    load_matrix(columns, shared_words, staging + 128u, 8u, true); \
    load_matrix(sums, shared_words, staging + 256u, bits / 2, false); \
    sums = matrix_product(rows, columns, sums); \
    sync_warp(); \
    store_matrix(sums, shared_words, staging + 256u, bits / 2); \
    sync_warp()

uvec4 multiply_add_f16_f16(const uvec4 a, const uvec2 b, const uvec4 c) {
    const uint own = staging + 256u + (lane >> 2) * 8u + (lane & 3u);
    shared_words[own] = c.x, shared_words[own + 64u] = c.y;
    MULTIPLY_STAGED(float16_t, 16);
    const uvec4 d = uvec4(shared_words[own], shared_words[own + 64u], 0, 0);
    sync_warp();
    return d;
}

uvec4 multiply_add_f16_f32(const uvec4 a, const uvec2 b, const uvec4 c) {
    const uint own = staging + 256u + (lane >> 2) * 16u + (lane & 3u) * 2u;
    shared_words[own] = c.x, shared_words[own + 1u] = c.y, shared_words[own + 128u] = c.z, shared_words[own + 129u] = c.w;
    MULTIPLY_STAGED(float, 32);
    const uvec4 d = uvec4(shared_words[own], shared_words[own + 1u], shared_words[own + 128u], shared_words[own + 129u]);
    sync_warp();
    return d;
}
