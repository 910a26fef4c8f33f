// Aligned sums with AVX2, one row of D to a vector.
//
// A product of two factors is exact in f32. Scaled so that the block's alignment unit is 1, its conversion to an
// integer is the tensor core's cut toward zero, and the integers add exactly. The largest exponent of each sum is found
// beforehand, 32 products at a time, in bytes.
//
// A "plane" is one element of one register, in all lanes: four k of each row or column. A vector holds the columns in
// the order 0 2 4 6 1 3 5 7, which is how they lie in two registers of an f32 accumulator.
#include <algorithm>

#include "replay/cpu/handlers.h"
#include "replay/cpu/matrix/product.h"

#ifdef D4R_AVX2
#include <immintrin.h>

#define D4R_VECTOR_STEP D4R_AVX2 __attribute__((always_inline)) inline

namespace d4r::cpu::matrix {
namespace {

using ptx::Type;

// Exponent bytes count from 2^-40 and must stay below 64, so that two add without overflow. A zero's is -64.
constexpr int least_factor_exponent = -40;
constexpr int tile_rows = 16;
constexpr int most_planes = 8;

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

// Whether the vector code can take all the factors.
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

// Adds one block of products to the sums. Returns false if they are beyond the vector code.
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
    const __m256i wrapped = _mm256_cmpgt_epi32(_mm256_srli_epi32(greatest, 26), words(BlockPlanes == 4 ? 30 : 15));
    return _mm256_movemask_epi8(wrapped) == 0;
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
        const __m256 sum = _mm256_add_ps(sums.rows[row], addend.rows[row]);
        sums.rows[row] = _mm256_blendv_ps(sum, floats_in(words(0x7fffffff)), _mm256_cmp_ps(sum, sum, _CMP_UNORD_Q));
    }
}

D4R_VECTOR_STEP bool unpack_any(const Product& product, const Fragments& fragments, Planes& planes) {
    switch (product.a) {
        case Type::e4m3:
        case Type::e5m2: return unpack_factors<8>(product, fragments, planes);
        case Type::tf32: return unpack_factors<32>(product, fragments, planes);
        default: return unpack_factors<16>(product, fragments, planes);
    }
}

template <int BlockPlanes, bool Half>
D4R_AVX2 void multiply_vectors(const Product& product, const Fragments& fragments) {
    Planes planes;
    bool fits = unpack_any(product, fragments, planes);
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
        fits = add_block<BlockPlanes, Half>(product, &planes[first], sums);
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

#undef D4R_VECTOR_STEP
#else

namespace d4r::cpu::matrix {

VectorProduct vector_product(const Product& /*product*/) {
    return nullptr;
}

}  // namespace d4r::cpu::matrix

#endif
