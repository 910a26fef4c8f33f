// Aligned sums with AVX2, one row of D to a vector.
//
// A product of two factors is exact in f32. Scaled so that the block's alignment unit is 1, its conversion to an
// integer is the tensor core's cut toward zero, and the integers add exactly. The largest exponent of each sum is found
// beforehand, 32 products at a time, in bytes.
#include <algorithm>

#include "replay/cpu/matrix/vector_planes.h"

#ifdef D4R_AVX2
namespace d4r::cpu::matrix {
namespace {

using ptx::Type;

struct Tile {
    __m256 rows[tile_rows];
};

// Between these powers of two, as f32 bits, neither the scales nor the results leave the normal range.
constexpr int least_power = 32 << 23;
constexpr int greatest_power = 240 << 23;

// The f32 exponent fields of the largest products of four alternate rows, in bytes; that of least_power if all are
// zero.
template <int BlockPlanes>
D4R_VECTOR_STEP __m256i largest_product_fields(const Plane* planes, int group, __m256i least) {
    constexpr int offset = 127 + 2 * least_factor_exponent;
    __m256i largest = _mm256_set1_epi8(-1);
#pragma GCC unroll 32
    for (int step = 0; step < BlockPlanes * 4; ++step) {
        const Plane& plane = planes[step / 4];
        largest = _mm256_max_epi8(largest, _mm256_add_epi8(words(plane.a_exponents[group * 4 + step % 4]),
                                                           load_words(plane.b_exponents + step % 4 * 8)));
    }
    const __m256i all_zero = _mm256_cmpgt_epi8(_mm256_setzero_si256(), largest);
    return _mm256_max_epu8(least, _mm256_andnot_si256(all_zero, _mm256_add_epi8(largest, _mm256_set1_epi8(offset))));
}

// Finds what makes each sum's alignment unit 1. Returns false if an accumulator is beyond the vector code.
template <int BlockPlanes, bool Half>
D4R_VECTOR_STEP bool find_scales(const Plane* planes, const Tile& sums, const Alignment& alignment, Tile& scales) {
    __m256i greatest = _mm256_setzero_si256();
    const __m256i least_field =
        _mm256_set1_epi8(static_cast<char>(std::max(127 + alignment.least_exponent, least_power >> 23)));
    __m256i least_below = words(-1);
    const __m256i scale_of_one = words(static_cast<int>(static_cast<unsigned>(254 + alignment.fraction_bits) << 23));
    for (int group = 0; group < 4; ++group) {
        const __m256i fields = largest_product_fields<BlockPlanes>(planes, group, least_field);
#pragma GCC unroll 4
        for (int byte = 0; byte < 4; ++byte) {
            const int row = group / 2 * 8 + group % 2 + byte * 2;
            __m256i own = _mm256_and_si256(bits_in(sums.rows[row]), words(0x7fffffff));
            greatest = _mm256_max_epi32(greatest, own);
            if constexpr (Half) {
                // A subnormal f16 has the exponent -14.
                own = _mm256_max_epi32(own, _mm256_sign_epi32(words((127 - 14) << 23), own));
            } else {
                least_below = _mm256_min_epu32(least_below, _mm256_add_epi32(own, words(-1)));
            }
            const __m256i power = byte == 3 ? _mm256_srli_epi32(fields, 1) : _mm256_slli_epi32(fields, 23 - 8 * byte);
            const __m256i largest = _mm256_max_epi32(own, _mm256_and_si256(power, words(0x7f800000)));
            scales.rows[row] = floats_in(_mm256_sub_epi32(scale_of_one, _mm256_and_si256(largest, words(0x7f800000))));
        }
    }
    const __m256i too_small = _mm256_cmpgt_epi32(words(least_power >> 1), _mm256_srli_epi32(least_below, 1));
    return _mm256_movemask_epi8(_mm256_or_si256(too_small, _mm256_cmpgt_epi32(greatest, words(greatest_power)))) == 0;
}

// The result for an integer sum of that unit.
template <bool Half>
D4R_VECTOR_STEP __m256 round_sum(__m256i sum, __m256 unit) {
    const __m256i magnitude = _mm256_abs_epi32(sum);
    // Without its 25th bit a number rounds down.
    const __m256i cut = _mm256_sign_epi32(_mm256_andnot_si256(_mm256_srli_epi32(magnitude, 24), magnitude), sum);
    const __m256 truncated = _mm256_cvtepi32_ps(cut);
    if constexpr (!Half) {
        return _mm256_mul_ps(truncated, unit);
    }
    // The last bit tells whether any were lost, so that the second rounding is right.
    const __m256i lost = _mm256_min_epu32(_mm256_xor_si256(_mm256_cvttps_epi32(truncated), sum), words(1));
    const __m256 odd = _mm256_mul_ps(_mm256_or_ps(truncated, floats_in(lost)), unit);
    // Adding zero turns -0 into +0.
    return _mm256_add_ps(_mm256_cvtph_ps(_mm256_cvtps_ph(odd, _MM_FROUND_TO_NEAREST_INT)), _mm256_setzero_ps());
}

// Adds one block of products to the sums. Returns false, and leaves them, if they are beyond the vector code.
template <int BlockPlanes, bool Half>
D4R_AVX2 __attribute__((noinline)) bool add_block(const Product& product, const Plane* planes, Tile& sums) {
    // Three short loops keep more rows in flight than one long one.
    Tile scales;
    if (!find_scales<BlockPlanes, Half>(planes, sums, product.alignment, scales)) {
        return false;
    }

    // Sixteen products and the accumulator can pass 2^31, though only by 2^26: then they wrap to nearly as much.
    __m256i totals[tile_rows];
    __m256i greatest = _mm256_setzero_si256();
    for (int row = 0; row < tile_rows; ++row) {
        const __m256 scale = scales.rows[row];
        __m256i total = _mm256_cvttps_epi32(_mm256_mul_ps(sums.rows[row], scale));
#pragma GCC unroll 32
        for (int step = 0; step < BlockPlanes * 4; ++step) {
            const Plane& plane = planes[step / 4];
            const __m256 term = _mm256_mul_ps(_mm256_broadcast_ss(&plane.a[row * 4 + step % 4]),
                                              _mm256_load_ps(&plane.b[step % 4 * 8]));
            total = _mm256_add_epi32(total, _mm256_cvttps_epi32(_mm256_mul_ps(term, scale)));
            // Of 32 products, a sum that stays below 2^30 after every eight has not wrapped.
            if (BlockPlanes == 4 ? step == 15 : BlockPlanes == 8 && step % 8 == 7) {
                greatest = _mm256_max_epu32(greatest, _mm256_abs_epi32(total));
            }
        }
        totals[row] = total;
    }
    if (_mm256_movemask_epi8(_mm256_cmpgt_epi32(_mm256_srli_epi32(greatest, 26), words(BlockPlanes == 4 ? 30 : 15))) !=
        0) {
        return false;
    }

#pragma GCC unroll 4
    for (int row = 0; row < tile_rows; ++row) {
        sums.rows[row] =
            round_sum<Half>(totals[row], floats_in(_mm256_sub_epi32(words(254 << 23), bits_in(scales.rows[row]))));
    }
    if (const int dropped = 23 - product.alignment.f32_fraction_bits; !Half && dropped != 0) {
        for (__m256& row : sums.rows) {
            row = _mm256_and_ps(row, floats_in(words(-(1 << dropped))));
        }
    }
    return true;
}

D4R_VECTOR_STEP __m256 is_finite(__m256 values) {
    return floats_in(_mm256_cmpgt_epi32(words(0x7f800000), _mm256_and_si256(bits_in(values), words(0x7fffffff))));
}

D4R_VECTOR_STEP __m256 with_canonical_nans(__m256 values) {
    return _mm256_blendv_ps(values, floats_in(words(0x7fffffff)), _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
}

D4R_VECTOR_STEP void clear_non_finite(std::span<float> values) {
    for (std::size_t index = 0; index < values.size(); index += 8) {
        const __m256 loaded = _mm256_load_ps(&values[index]);
        _mm256_store_ps(&values[index], _mm256_and_ps(loaded, is_finite(loaded)));
    }
}

using BlockAdder = bool (*)(const Product&, const Plane*, Tile&);

// Masked attention and padding put infinities and NaNs in real fragments. A sum that meets one is what ordinary
// arithmetic makes it, since the finite terms are too small to overflow; the others do not depend on it.
D4R_AVX2 __attribute__((noinline)) bool add_block_with_non_finite(const Product& product, std::span<Plane> planes,
                                                                  BlockAdder add, Tile& sums) {
    Tile ordinary = sums;
    for (Plane& plane : planes) {
        for (int row = 0; row < tile_rows; ++row) {
            for (int k = 0; k < 4; ++k) {
                ordinary.rows[row] = _mm256_fmadd_ps(_mm256_broadcast_ss(&plane.a[row * 4 + k]),
                                                     _mm256_load_ps(&plane.b[k * 8]), ordinary.rows[row]);
            }
        }
        clear_non_finite(plane.a);
        clear_non_finite(plane.b);
    }
    for (__m256& row : sums.rows) {
        row = _mm256_and_ps(row, is_finite(row));
    }
    const bool added = add(product, planes.data(), sums);
    for (int row = 0; row < tile_rows; ++row) {
        sums.rows[row] =
            _mm256_blendv_ps(with_canonical_nans(ordinary.rows[row]), sums.rows[row], is_finite(ordinary.rows[row]));
    }
    return added;
}

D4R_VECTOR_STEP __m256 read_row(const Fragments& fragments, bool half, int row) {
    const int lane = row % 8 * 4;
    if (half) {
        const __m128i pairs = _mm_loadu_si128(reinterpret_cast<const __m128i*>(fragments.c[row / 8] + lane));
        return _mm256_cvtph_ps(
            _mm_shuffle_epi8(pairs, _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15)));
    }
    return floats_in(_mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(fragments.c[row / 8 * 2 + 1] + lane),
                                         reinterpret_cast<const __m128i*>(fragments.c[row / 8 * 2] + lane)));
}

template <bool Half>
D4R_AVX2 __attribute__((noinline)) void read_tile(const Fragments& fragments, Tile& tile) {
#pragma GCC unroll 16
    for (int row = 0; row < tile_rows; ++row) {
        tile.rows[row] = read_row(fragments, Half, row);
    }
}

template <bool Half>
D4R_AVX2 __attribute__((noinline)) void write_tile(const Fragments& fragments, const Tile& tile) {
    const __m128i order = _mm_setr_epi8(0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15);
#pragma GCC unroll 16
    for (int row = 0; row < tile_rows; ++row) {
        const int lane = row % 8 * 4;
        if constexpr (Half) {
            _mm_storeu_si128(reinterpret_cast<__m128i*>(fragments.d[row / 8] + lane),
                             _mm_shuffle_epi8(_mm256_cvtps_ph(tile.rows[row], _MM_FROUND_TO_NEAREST_INT), order));
        } else {
            _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(fragments.d[row / 8 * 2 + 1] + lane),
                                 reinterpret_cast<__m128i*>(fragments.d[row / 8 * 2] + lane), bits_in(tile.rows[row]));
        }
    }
}

// An ordinary add. For f16 the f32 sum has enough digits to be rounded again.
D4R_AVX2 __attribute__((noinline)) void add_tile(const Tile& addend, Tile& sums) {
    for (int row = 0; row < tile_rows; ++row) {
        sums.rows[row] = with_canonical_nans(_mm256_add_ps(sums.rows[row], addend.rows[row]));
    }
}

template <int BlockPlanes, bool Half>
D4R_AVX2 void multiply_vectors(const Product& product, const Fragments& fragments) {
    Planes planes;
    const bool all_fit = unpack_planes(product, fragments, planes);
    // Of the other types, only what is not finite can be unfit.
    bool fits = all_fit || (product.a != Type::bf16 && product.a != Type::tf32);
    Tile start;
    read_tile<Half>(fragments, start);
    const bool adds_last = product.method == Method::fp8_as_f16;
    Tile from_zero;
    if (adds_last) {
#pragma GCC unroll 16
        for (__m256& row : from_zero.rows) {
            row = _mm256_setzero_ps();
        }
    }
    Tile& sums = adds_last ? from_zero : start;
    for (unsigned first = 0; fits && first < product.k / 4; first += BlockPlanes) {
        constexpr BlockAdder add = add_block<BlockPlanes, Half>;
        fits = (all_fit && add(product, &planes[first], sums)) ||
               add_block_with_non_finite(product, {&planes[first], BlockPlanes}, add, sums);
    }
    if (!fits) {
        multiply(product, fragments);
        return;
    }
    if (adds_last) {
        add_tile(start, sums);
    }
    write_tile<Half>(fragments, sums);
}

}  // namespace

VectorProduct vector_product(const Product& product) {
    const bool aligns = product.method == Method::aligned_blocks || product.method == Method::fp8_as_f16;
    if (!use_avx2() || !aligns || product.c != product.d) {
        return nullptr;
    }
    const bool half = product.d == Type::f16;
    switch (product.block) {
        case 4: return multiply_vectors<1, false>;
        case 8: return half ? multiply_vectors<2, true> : multiply_vectors<2, false>;
        case 16: return half ? multiply_vectors<4, true> : multiply_vectors<4, false>;
        default: return half ? multiply_vectors<8, true> : multiply_vectors<8, false>;
    }
}

}  // namespace d4r::cpu::matrix

#else

namespace d4r::cpu::matrix {

VectorProduct vector_product(const Product& /*product*/) {
    return nullptr;
}

}  // namespace d4r::cpu::matrix

#endif
