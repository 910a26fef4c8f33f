// Turns packed fragments into planes of floats and exponent bytes.
#include "replay/cpu/matrix/vector_planes.h"

#ifdef D4R_AVX2
namespace d4r::cpu::matrix {
namespace {

using ptx::Type;

// Writes the low and the high f16 of eight words as floats.
D4R_VECTOR_STEP void split_halves(__m256i pairs, __m256& low, __m256& high) {
    const __m256i order =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    const __m256i sorted = _mm256_permute4x64_epi64(_mm256_shuffle_epi8(pairs, order), 0xd8);
    low = _mm256_cvtph_ps(_mm256_castsi256_si128(sorted));
    high = _mm256_cvtph_ps(_mm256_extracti128_si256(sorted, 1));
}

// Takes f32 bits. A subnormal comes out as some number that is too small for the vector code.
D4R_VECTOR_STEP __m256 wide_factor(__m256i bits) {
    const __m256i magnitude = _mm256_and_si256(bits, words(0x7fffffff));
    const __m256i least = _mm256_sign_epi32(words(0x00800000), magnitude);
    return floats_in(_mm256_or_si256(_mm256_xor_si256(bits, magnitude), _mm256_max_epi32(magnitude, least)));
}

// Takes the high byte of each half of the words.
D4R_VECTOR_STEP void split_fp8(__m256i bytes, bool e4m3, __m256& low, __m256& high) {
    if (!e4m3) {
        split_halves(_mm256_and_si256(bytes, _mm256_set1_epi16(-256)), low, high);
        return;
    }
    // Its fields, set into an f16, give the value over 2^8.
    const __m256i halves = _mm256_and_si256(_mm256_srai_epi16(bytes, 1), _mm256_set1_epi16(-0x4080));
    const __m256i nan = _mm256_cmpeq_epi16(_mm256_slli_epi16(halves, 1), _mm256_set1_epi16(0x7f00));
    split_halves(_mm256_or_si256(halves, nan), low, high);
    low = _mm256_mul_ps(low, _mm256_set1_ps(256.0F));
    high = _mm256_mul_ps(high, _mm256_set1_ps(256.0F));
}

// The planes of eight lanes of one register.
template <int Bits>
D4R_VECTOR_STEP void split_register(__m256i packed, Type type, __m256* planes) {
    if constexpr (Bits == 8) {
        split_fp8(_mm256_slli_epi16(packed, 8), type == Type::e4m3, planes[0], planes[2]);
        split_fp8(packed, type == Type::e4m3, planes[1], planes[3]);
    } else if constexpr (Bits == 32) {
        planes[0] = wide_factor(_mm256_and_si256(packed, words(-0x2000)));
    } else if (type == Type::f16) {
        split_halves(packed, planes[0], planes[1]);
    } else {
        planes[0] = wide_factor(_mm256_slli_epi32(packed, 16));
        planes[1] = wide_factor(_mm256_and_si256(packed, words(-0x10000)));
    }
}

// The exponent bytes of four vectors, interleaved. Sets the top bit of a byte of `unfit` for a factor that the vector
// code cannot take.
D4R_VECTOR_STEP __m256i exponent_bytes(const float* values, __m256i least_field, __m256i& unfit) {
    const __m256i even = _mm256_blend_epi16(_mm256_srli_epi32(load_words(values), 16), load_words(values + 16), 0xaa);
    const __m256i odd =
        _mm256_blend_epi16(_mm256_srli_epi32(load_words(values + 8), 16), load_words(values + 24), 0xaa);
    const __m256i fields =
        _mm256_blendv_epi8(_mm256_srli_epi16(even, 7), _mm256_add_epi16(odd, odd), _mm256_set1_epi16(-256));
    const __m256i zero = _mm256_cmpeq_epi8(fields, _mm256_setzero_si256());
    const __m256i exponents = _mm256_andnot_si256(
        zero, _mm256_sub_epi8(_mm256_max_epu8(fields, least_field), _mm256_set1_epi8(127 + least_factor_exponent)));
    unfit = _mm256_or_si256(unfit, _mm256_adds_epu8(exponents, _mm256_set1_epi8(64)));
    return _mm256_or_si256(exponents, _mm256_and_si256(zero, _mm256_set1_epi8(-64)));
}

// The f32 exponent field that the tensor core gives to subnormals of the type.
int least_field_of(const Product& product, Type type) {
    if (type == Type::bf16 || type == Type::tf32) {
        return 1;
    }
    return 127 + (type == Type::e4m3 && product.method != Method::fp8_as_f16 ? -6 : -14);
}

// Unpacks one register of B, and the two of A that have the same k. `places` says where each of their planes goes.
template <int Bits>
D4R_VECTOR_STEP void unpack_registers(const Product& product, const Fragments& fragments, int part,
                                      Plane* const* places) {
    constexpr int count = 32 / Bits;
    const Type a_type = product.a;
    const Type b_type = product.b;
    __m256 split[count];
#pragma GCC unroll 8
    for (int index = 0; index < 8; ++index) {
        split_register<Bits>(load_words(fragments.a[part * 2 + index / 4] + index % 4 * 8), a_type, split);
#pragma GCC unroll 4
        for (int plane = 0; plane < count; ++plane) {
            _mm256_store_ps(&places[plane]->a[index * 8], split[plane]);
        }
    }

    const std::uint32_t* const row = fragments.b[part];
    const __m256i first_low = _mm256_unpacklo_epi32(load_words(row), load_words(row + 8));
    const __m256i first_high = _mm256_unpackhi_epi32(load_words(row), load_words(row + 8));
    const __m256i second_low = _mm256_unpacklo_epi32(load_words(row + 16), load_words(row + 24));
    const __m256i second_high = _mm256_unpackhi_epi32(load_words(row + 16), load_words(row + 24));
    const __m256i transposed[] = {
        _mm256_unpacklo_epi64(first_low, second_low), _mm256_unpackhi_epi64(first_low, second_low),
        _mm256_unpacklo_epi64(first_high, second_high), _mm256_unpackhi_epi64(first_high, second_high)};
#pragma GCC unroll 4
    for (int index = 0; index < 4; ++index) {
        split_register<Bits>(transposed[index], b_type, split);
#pragma GCC unroll 4
        for (int plane = 0; plane < count; ++plane) {
            _mm256_store_ps(&places[plane]->b[index * 8], split[plane]);
        }
    }
}

template <int Bits>
D4R_AVX2 __attribute__((noinline)) bool unpack_factors(const Product& product, const Fragments& fragments,
                                                       Planes& planes) {
    constexpr int count = 32 / Bits;
    const auto plane_count = static_cast<int>(product.k / 4);
    const bool as_f16 = Bits == 8 && product.method == Method::fp8_as_f16;
    for (int part = 0; part < plane_count / count; ++part) {
        Plane* places[count];
#pragma GCC unroll 4
        for (int plane = 0; plane < count; ++plane) {
            places[plane] =
                &planes[as_f16 ? plane / 2 * (plane_count / 2) + part * 2 + plane % 2 : part * count + plane];
        }
        unpack_registers<Bits>(product, fragments, part, places);
    }

    __m256i unfit = _mm256_setzero_si256();
    const __m256i a_least = _mm256_set1_epi8(static_cast<char>(least_field_of(product, product.a)));
    const __m256i b_least = _mm256_set1_epi8(static_cast<char>(least_field_of(product, product.b)));
    const __m256i first_bytes = _mm256_broadcastsi128_si256(_mm_setr_epi32(0, 0x04040404, 0x08080808, 0x0c0c0c0c));
    for (int index = 0; index < plane_count; ++index) {
        Plane& plane = planes[index];
        store_words(plane.a_exponents, exponent_bytes(plane.a, a_least, unfit));
        store_words(plane.a_exponents + 8, exponent_bytes(plane.a + 32, a_least, unfit));
        const __m256i b_exponents = exponent_bytes(plane.b, b_least, unfit);
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) {
            store_words(plane.b_exponents + k * 8,
                        _mm256_shuffle_epi8(b_exponents, _mm256_add_epi8(first_bytes, words(k * 0x01010101))));
        }
    }
    return _mm256_movemask_epi8(unfit) == 0;
}

}  // namespace

D4R_AVX2 bool unpack_planes(const Product& product, const Fragments& fragments, Planes& planes) {
    switch (product.a) {
        case Type::e4m3:
        case Type::e5m2: return unpack_factors<8>(product, fragments, planes);
        case Type::tf32: return unpack_factors<32>(product, fragments, planes);
        default: return unpack_factors<16>(product, fragments, planes);
    }
}

}  // namespace d4r::cpu::matrix
#endif
