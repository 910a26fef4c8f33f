// The factors of a matrix product, unpacked for AVX2.
//
// A "plane" is one element of one register, in all lanes: four k of each row or column. A vector holds the columns in
// the order 0 2 4 6 1 3 5 7, which is how they lie in two registers of an f32 accumulator.
#pragma once

#include "replay/cpu/handlers.h"
#include "replay/cpu/matrix/product.h"

#ifdef D4R_AVX2
#include <immintrin.h>

#define D4R_VECTOR_STEP D4R_AVX2 __attribute__((always_inline)) inline

namespace d4r::cpu::matrix {

// Exponent bytes count from 2^-40 and must stay below 64, so that two add without overflow. A zero's is -64.
inline constexpr int least_factor_exponent = -40;
inline constexpr int tile_rows = 16;
inline constexpr int most_planes = 8;

// One plane, unpacked.
struct alignas(32) Plane {
    float a[tile_rows * 4];  // by row, then by k
    float b[4 * 8];          // by k, then by column
    // A word has the exponent bytes of four alternate rows: those from 0, from 1, from 8 or from 9.
    std::int32_t a_exponents[4 * 4];
    std::int32_t b_exponents[4 * 8];  // each four times over
};

// In the order of summation.
using Planes = std::array<Plane, most_planes>;

// Returns whether all the factors are fit: zero, or finite with an exponent that its byte can hold.
D4R_AVX2 bool unpack_planes(const Product& product, const Fragments& fragments, Planes& planes);

D4R_VECTOR_STEP __m256i words(int value) {
    return _mm256_set1_epi32(value);
}

D4R_VECTOR_STEP __m256i load_words(const void* address) {
    return _mm256_loadu_si256(static_cast<const __m256i*>(address));
}

D4R_VECTOR_STEP void store_words(std::int32_t* address, __m256i values) {
    _mm256_store_si256(reinterpret_cast<__m256i*>(address), values);
}

D4R_VECTOR_STEP __m256i bits_in(__m256 values) {
    return _mm256_castps_si256(values);
}

D4R_VECTOR_STEP __m256 floats_in(__m256i bits) {
    return _mm256_castsi256_ps(bits);
}

}  // namespace d4r::cpu::matrix
#endif
