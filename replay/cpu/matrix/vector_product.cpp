// Aligned sums with AVX2, one row of D to a vector.
//
// A product of two factors is exact in f32. Scaled so that the block's alignment unit is 1, its conversion to an
// integer is the tensor core's cut toward zero, and the integers add exactly. The largest exponent of each sum is found
// beforehand, 32 products at a time, in bytes.
//
// A "plane" is one element of one register, in all lanes: four k of each row or column. A vector holds the columns in
// the order 0 2 4 6 1 3 5 7, which is how they lie in two registers of an f32 accumulator.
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
// Of A or of B, in vectors: eight rows of A take four, in lane order; B takes four, one for each lane of a quad.
constexpr int a_vectors = 8;
constexpr int b_vectors = 4;
constexpr int most_planes = 8;

// One factor, unpacked. Planes are in the order of summation, and four share a word of exponent bytes.
template <int Vectors>
struct Planes {
    alignas(32) float values[most_planes][Vectors * 8];
    alignas(32) std::int32_t exponents[most_planes][Vectors * 8];
};

struct Factors {
    Planes<a_vectors> a;
    Planes<b_vectors> b;
};

D4R_VECTOR_STEP __m256i words(int value) {
    return _mm256_set1_epi32(value);
}

D4R_VECTOR_STEP __m256i load_words(const void* address) {
    return _mm256_loadu_si256(static_cast<const __m256i*>(address));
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

// The exponent bytes of up to four planes; fewer are repeated. Sets the top bit of a byte of `unfit` for a factor that
// the vector code cannot take.
template <int Count>
D4R_VECTOR_STEP __m256i exponent_bytes(const __m256* planes, __m256i least_field, __m256i& unfit) {
    const __m256i even =
        _mm256_blend_epi16(_mm256_srli_epi32(bits_in(planes[0]), 16), bits_in(planes[2 % Count]), 0xaa);
    const __m256i odd =
        _mm256_blend_epi16(_mm256_srli_epi32(bits_in(planes[1 % Count]), 16), bits_in(planes[3 % Count]), 0xaa);
    const __m256i fields =
        _mm256_blendv_epi8(_mm256_srli_epi16(even, 7), _mm256_slli_epi16(odd, 1), _mm256_set1_epi16(-256));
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

// What is known of a product when its code is compiled.
template <int FactorBits, int K, int BlockLength, bool Fp8AsF16>
struct Plan {
    static constexpr int bits = FactorBits;
    static constexpr int registers = K * FactorBits / 128;  // for eight rows or columns
    static constexpr int planes = K / 4;
    static constexpr int block_planes = BlockLength / 4;
    static constexpr int word_planes = block_planes < 4 ? block_planes : 4;
    static constexpr bool adds_last = Fp8AsF16;

    // The plane of the registers that is summed in this turn.
    static constexpr int plane_in_turn(int turn) {
        return Fp8AsF16 ? turn % block_planes / 2 * 4 + turn / block_planes * 2 + turn % 2 : turn;
    }
};

// Unpacks the same eight lanes of each register into vector `index` of the planes.
template <typename Plan, int Vectors>
D4R_VECTOR_STEP void unpack_lanes(const __m256i* packed, Type type, __m256i least_field, Planes<Vectors>& planes,
                                  int index, __m256i& unfit) {
    __m256 split[Plan::planes];
    __m256 ordered[Plan::planes];
#pragma GCC unroll 2
    for (int part = 0; part < Plan::registers; ++part) {
        split_register<Plan::bits>(packed[part], type, split + part * (32 / Plan::bits));
    }
#pragma GCC unroll 8
    for (int turn = 0; turn < Plan::planes; ++turn) {
        ordered[turn] = split[Plan::plane_in_turn(turn)];
        _mm256_store_ps(&planes.values[turn][index * 8], ordered[turn]);
    }
#pragma GCC unroll 2
    for (int word = 0; word < Plan::planes / Plan::word_planes; ++word) {
        _mm256_store_si256(reinterpret_cast<__m256i*>(&planes.exponents[word][index * 8]),
                           exponent_bytes<Plan::word_planes>(ordered + word * Plan::word_planes, least_field, unfit));
    }
}

// Whether the vector code can take all the factors.
template <typename Plan>
D4R_AVX2 __attribute__((noinline)) bool unpack_factors(const Product& product, const Fragments& fragments,
                                                       Factors& factors) {
    __m256i unfit = _mm256_setzero_si256();
    const __m256i a_least = _mm256_set1_epi8(static_cast<char>(least_field_of(product, product.a)));
    for (int index = 0; index < a_vectors; ++index) {
        __m256i packed[Plan::registers];
#pragma GCC unroll 2
        for (int part = 0; part < Plan::registers; ++part) {
            packed[part] = load_words(fragments.a[part * 2 + index / 4] + index % 4 * 8);
        }
        unpack_lanes<Plan>(packed, product.a, a_least, factors.a, index, unfit);
    }

    __m256i transposed[b_vectors][Plan::registers];
#pragma GCC unroll 2
    for (int part = 0; part < Plan::registers; ++part) {
        const std::uint32_t* const row = fragments.b[part];
        const __m256i first_low = _mm256_unpacklo_epi32(load_words(row), load_words(row + 8));
        const __m256i first_high = _mm256_unpackhi_epi32(load_words(row), load_words(row + 8));
        const __m256i second_low = _mm256_unpacklo_epi32(load_words(row + 16), load_words(row + 24));
        const __m256i second_high = _mm256_unpackhi_epi32(load_words(row + 16), load_words(row + 24));
        transposed[0][part] = _mm256_unpacklo_epi64(first_low, second_low);
        transposed[1][part] = _mm256_unpackhi_epi64(first_low, second_low);
        transposed[2][part] = _mm256_unpacklo_epi64(first_high, second_high);
        transposed[3][part] = _mm256_unpackhi_epi64(first_high, second_high);
    }
    const __m256i b_least = _mm256_set1_epi8(static_cast<char>(least_field_of(product, product.b)));
    for (int index = 0; index < b_vectors; ++index) {
        unpack_lanes<Plan>(transposed[index], product.b, b_least, factors.b, index, unfit);
    }
    return _mm256_movemask_epi8(unfit) == 0;
}

struct Tile {
    __m256 rows[tile_rows];
};

// The f32 exponent field of the largest product of a row's block; negative if all are zero.
template <int Words>
D4R_VECTOR_STEP __m256i largest_product_field(const Factors& factors, int first_word, int row) {
    __m256i largest = _mm256_set1_epi8(-128);
#pragma GCC unroll 8
    for (int step = 0; step < Words * 4; ++step) {
        const int word = first_word + step / 4;
        largest = _mm256_max_epi8(largest, _mm256_add_epi8(words(factors.a.exponents[word][row * 4 + step % 4]),
                                                           load_words(&factors.b.exponents[word][step % 4 * 8])));
    }
    largest = _mm256_max_epi8(largest, _mm256_slli_epi32(largest, 16));
    largest = _mm256_srai_epi32(_mm256_max_epi8(largest, _mm256_slli_epi32(largest, 8)), 24);
    return _mm256_or_si256(_mm256_add_epi32(largest, words(127 + 2 * least_factor_exponent)),
                           _mm256_srai_epi32(largest, 31));
}

// Cuts integers toward zero to 24 bits. For a further rounding to f16, the last bit tells whether any were lost.
D4R_VECTOR_STEP __m256 cut_to_float(__m256i sum, bool sticky) {
    const __m256i magnitude = _mm256_abs_epi32(sum);
    // Without its 25th bit a number rounds down.
    const __m256 cut = _mm256_cvtepi32_ps(_mm256_andnot_si256(_mm256_srli_epi32(magnitude, 24), magnitude));
    __m256i bits = _mm256_or_si256(bits_in(cut), _mm256_and_si256(sum, words(INT32_MIN)));
    if (sticky) {
        bits = _mm256_or_si256(bits, _mm256_srli_epi32(_mm256_sub_epi32(_mm256_cvttps_epi32(cut), magnitude), 31));
    }
    return floats_in(bits);
}

// Adds one block of products to the sums. Returns false if they are beyond the vector code.
template <int BlockPlanes>
D4R_AVX2 __attribute__((noinline)) bool add_block(const Product& product, const Factors& factors, int block,
                                                  Tile& sums) {
    constexpr int block_words = (BlockPlanes + 3) / 4;
    const bool half = product.d == Type::f16;
    const int fraction_bits = product.alignment.fraction_bits;
    // Between these fields neither the scales nor the results leave the normal range.
    constexpr int least_field = 32;
    constexpr int greatest_field = 240;

    // Three short loops keep more rows in flight than one long one.
    Tile scales;
    __m256i unfit = _mm256_setzero_si256();
    const __m256i least_of_sum = words(half ? 127 - 14 : least_field);
    for (int row = 0; row < tile_rows; ++row) {
        const __m256i magnitude = _mm256_and_si256(bits_in(sums.rows[row]), words(0x7fffffff));
        const __m256i own =
            _mm256_max_epi32(_mm256_srli_epi32(magnitude, 23), _mm256_sign_epi32(least_of_sum, magnitude));
        const __m256i largest =
            _mm256_max_epi32(own, largest_product_field<block_words>(factors, block * block_words, row));
        unfit = _mm256_or_si256(unfit, _mm256_or_si256(_mm256_cmpeq_epi32(largest, words(least_field)),
                                                       _mm256_cmpgt_epi32(largest, words(greatest_field))));
        scales.rows[row] = floats_in(_mm256_slli_epi32(
            _mm256_sub_epi32(words(254 + fraction_bits), _mm256_max_epi32(largest, words(least_field))), 23));
    }

    __m256i totals[tile_rows];
    for (int row = 0; row < tile_rows; ++row) {
        const __m256 scale = scales.rows[row];
        // Half a block cannot overflow 32 bits; the whole of it can, though only just.
        __m256i halves[2] = {_mm256_cvttps_epi32(_mm256_mul_ps(sums.rows[row], scale)), _mm256_setzero_si256()};
#pragma GCC unroll 32
        for (int step = 0; step < BlockPlanes * 4; ++step) {
            const int plane = block * BlockPlanes + step / 4;
            const __m256 term = _mm256_mul_ps(_mm256_broadcast_ss(&factors.a.values[plane][row * 4 + step % 4]),
                                              _mm256_load_ps(&factors.b.values[plane][step % 4 * 8]));
            halves[step % 2] = _mm256_add_epi32(halves[step % 2], _mm256_cvttps_epi32(_mm256_mul_ps(term, scale)));
        }
        totals[row] = _mm256_add_epi32(halves[0], halves[1]);
        const __m256i mean = _mm256_add_epi32(_mm256_srai_epi32(halves[0], 1), _mm256_srai_epi32(halves[1], 1));
        unfit = _mm256_or_si256(unfit, _mm256_cmpgt_epi32(_mm256_abs_epi32(mean), words((1 << 30) - 2)));
    }

    const __m256 kept = floats_in(words(-(1 << (23 - product.alignment.f32_fraction_bits))));
    for (int row = 0; row < tile_rows; ++row) {
        const __m256 unit = floats_in(_mm256_sub_epi32(words(254 << 23), bits_in(scales.rows[row])));
        if (half) {
            const __m128i rounded =
                _mm256_cvtps_ph(_mm256_mul_ps(cut_to_float(totals[row], true), unit), _MM_FROUND_TO_NEAREST_INT);
            // Adding zero turns -0 into +0.
            sums.rows[row] = _mm256_add_ps(_mm256_cvtph_ps(rounded), _mm256_setzero_ps());
        } else {
            sums.rows[row] = _mm256_and_ps(_mm256_mul_ps(cut_to_float(totals[row], false), unit), kept);
        }
    }
    return _mm256_movemask_epi8(unfit) == 0;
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

D4R_AVX2 __attribute__((noinline)) void read_tile(const Fragments& fragments, bool half, Tile& tile) {
#pragma GCC unroll 16
    for (int row = 0; row < tile_rows; ++row) {
        tile.rows[row] = read_row(fragments, half, row);
    }
}

D4R_AVX2 __attribute__((noinline)) void write_tile(const Fragments& fragments, bool half, const Tile& tile) {
    const __m128i order = _mm_setr_epi8(0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15);
#pragma GCC unroll 16
    for (int row = 0; row < tile_rows; ++row) {
        const int lane = row % 8 * 4;
        if (half) {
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

template <typename Plan>
D4R_AVX2 void multiply_vectors(const Product& product, const Fragments& fragments) {
    const bool half = product.d == Type::f16;
    Factors factors;
    bool fits = unpack_factors<Plan>(product, fragments, factors);
    Tile start;
    read_tile(fragments, half, start);
    Tile from_zero;
    Tile& sums = Plan::adds_last ? from_zero : start;
    if constexpr (Plan::adds_last) {
#pragma GCC unroll 16
        for (__m256& row : sums.rows) {
            row = _mm256_setzero_ps();
        }
    }
    for (int block = 0; fits && block < Plan::planes / Plan::block_planes; ++block) {
        fits = add_block<Plan::block_planes>(product, factors, block, sums);
    }
    if (!fits) {
        multiply(product, fragments);
        return;
    }
    if constexpr (Plan::adds_last) {
        add_tile(start, sums);
    }
    write_tile(fragments, half, sums);
}

// Products of one or two registers along k, in one block or two.
template <int Bits>
VectorProduct choose_plan(const Product& product) {
    constexpr int short_k = 128 / Bits;
    if (product.k == short_k) {
        return multiply_vectors<Plan<Bits, short_k, short_k, false>>;
    }
    return product.block == short_k ? multiply_vectors<Plan<Bits, 2 * short_k, short_k, false>>
                                    : multiply_vectors<Plan<Bits, 2 * short_k, 2 * short_k, false>>;
}

}  // namespace

VectorProduct vector_product(const Product& product) {
    if (!use_avx2() || product.c != product.d) {
        return nullptr;
    }
    if (product.method == Method::fp8_as_f16) {
        return product.k == 16 ? multiply_vectors<Plan<8, 16, 8, true>> : multiply_vectors<Plan<8, 32, 16, true>>;
    }
    if (product.method != Method::aligned_blocks) {
        return nullptr;
    }
    switch (ptx::bits_of(product.a)) {
        case 8: return choose_plan<8>(product);
        case 16: return choose_plan<16>(product);
        default: return choose_plan<32>(product);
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
