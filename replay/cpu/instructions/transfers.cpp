// Loads and stores: lane by lane in portable code, and in AVX2 with whole vectors where the addresses allow.
#include "replay/cpu/instructions/transfers.h"

#include "replay/cpu/checker.h"
#include "replay/cpu/lane_offsets.h"

namespace d4r::cpu {
namespace {

template <unsigned Size>
constexpr unsigned rows_moved = (Size + 3) / 4;

template <unsigned Size>
using RowPointers = std::array<std::uint32_t*, rows_moved<Size>>;

template <unsigned Size>
[[gnu::always_inline]] inline RowPointers<Size> row_pointers(Warp& warp, const Slot* slots) {
    RowPointers<Size> rows;
#pragma GCC unroll 4
    for (unsigned row = 0; row < rows.size(); ++row) {
        rows[row] = warp.row(slots[row]);
    }
    return rows;
}

// One access of the whole size, so that other threads see a flag or a pointer change all at once.
template <unsigned Size>
[[gnu::always_inline]] inline void load_lane(const RowPointers<Size>& rows, unsigned lane, const std::byte* bytes) {
    std::array<std::uint32_t, rows_moved<Size>> words{};
    if constexpr (Size < 4) {
        std::conditional_t<Size == 1, std::uint8_t, std::uint16_t> narrow;
        std::memcpy(&narrow, bytes, Size);
        words[0] = narrow;
    } else if constexpr (Size == 8) {
        std::uint64_t both;
        std::memcpy(&both, bytes, Size);
        asm("" : "+r"(both));
        words = {static_cast<std::uint32_t>(both), static_cast<std::uint32_t>(both >> 32)};
    } else {
        std::memcpy(words.data(), bytes, Size);
    }
#pragma GCC unroll 4
    for (unsigned row = 0; row < rows.size(); ++row) {
        rows[row][lane] = words[row];
    }
}

template <unsigned Size>
[[gnu::always_inline]] inline void store_lane(const RowPointers<Size>& rows, unsigned lane, std::byte* bytes) {
    if constexpr (Size == 8) {
        std::uint64_t both = std::uint64_t{rows[1][lane]} << 32 | rows[0][lane];
        asm("" : "+r"(both));
        std::memcpy(bytes, &both, Size);
    } else if constexpr (Size == 16) {
        const std::uint32_t words[] = {rows[0][lane], rows[1][lane], rows[2][lane], rows[3][lane]};
        std::memcpy(bytes, words, Size);
    } else {
        std::memcpy(bytes, &rows[0][lane], Size);
    }
}

template <unsigned Size>
[[gnu::noinline]] void load_by_lane(Warp& warp, const Operation& operation) {
    LanePointers pointers;
    locate(warp, operation, operation.slots[rows_moved<Size>], operation.data<Access>(), warp.active(), pointers);
    const RowPointers<Size> rows = row_pointers<Size>(warp, operation.slots);
    for (const unsigned lane : Lanes(warp.active())) {
        load_lane<Size>(rows, lane, pointers[lane]);
    }
}

// Where lanes write to one address, the hardware keeps the value of the lowest lane in the last 128 bytes' worth of
// lanes. Stores in this order do the same.
template <unsigned Size>
constexpr unsigned lane_in_store_order(unsigned turn) {
    return turn ^ (std::min(warp_size, row_bytes / Size) - 1);
}

template <unsigned Size>
[[gnu::noinline]] void store_by_lane(Warp& warp, const Operation& operation) {
    LanePointers pointers;
    const LaneMask active = warp.active();
    const auto& access = operation.data<Access>();
    // The checker must see each lane's bytes land before the next lane's.
    Checker* const checker = warp.block().checker();
    locate(warp, operation, operation.slots[0], access, checker == nullptr ? active : 0, pointers);
    const RowPointers<Size> rows = row_pointers<Size>(warp, operation.slots + 1);
    for (unsigned turn = 0; turn < warp_size; ++turn) {
        const unsigned lane = lane_in_store_order<Size>(turn);
        if ((active & lane_bit(lane)) == 0) {
            continue;
        }
        if (checker == nullptr) {
            store_lane<Size>(rows, lane, pointers[lane]);
            continue;
        }
        const std::uint64_t address = address_in_lane(warp, operation.slots[0], access.mode, lane);
        store_lane<Size>(rows, lane, locate_one(warp, operation, lane, address, access));
        checker->judge_suspects();
    }
}

#ifdef D4R_AVX2
D4R_AVX2 inline __m256i load_vector(const std::byte* bytes) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes));
}

D4R_AVX2 inline __m128i load_half_vector(const std::byte* bytes) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes));
}

// Within each half of the four vectors.
D4R_AVX2 inline void transpose_words(__m256i (&words)[4]) {
    const __m256i first = _mm256_unpacklo_epi32(words[0], words[1]);
    const __m256i second = _mm256_unpackhi_epi32(words[0], words[1]);
    const __m256i third = _mm256_unpacklo_epi32(words[2], words[3]);
    const __m256i fourth = _mm256_unpackhi_epi32(words[2], words[3]);
    words[0] = _mm256_unpacklo_epi64(first, third);
    words[1] = _mm256_unpackhi_epi64(first, third);
    words[2] = _mm256_unpacklo_epi64(second, fourth);
    words[3] = _mm256_unpackhi_epi64(second, fourth);
}

template <unsigned Size>
D4R_AVX2 inline __m256i broadcast_from(const std::byte* bytes) {
    if constexpr (Size == 8) {
        long long both;
        std::memcpy(&both, bytes, Size);
        return _mm256_set1_epi64x(both);
    } else {
        std::conditional_t<Size == 1, std::uint8_t, std::conditional_t<Size == 2, std::uint16_t, std::uint32_t>> word;
        std::memcpy(&word, bytes, Size);
        return spread(word);
    }
}

// Eight lanes of every row. Broadcasts and blends beat the gather instruction, and suit every size.
template <unsigned Size>
D4R_AVX2 inline void gather_eighth(const std::byte* host, const std::uint32_t* offsets,
                                   __m256i (&words)[rows_moved<Size>]) {
    if constexpr (Size == 16) {
#pragma GCC unroll 4
        for (unsigned lane = 0; lane < 4; ++lane) {
            words[lane] =
                _mm256_set_m128i(load_half_vector(host + offsets[lane + 4]), load_half_vector(host + offsets[lane]));
        }
        transpose_words(words);
    } else {
        __m256i lanes[8];
#pragma GCC unroll 8
        for (unsigned lane = 0; lane < 8; ++lane) {
            lanes[lane] = broadcast_from<Size>(host + offsets[lane]);
        }
        if constexpr (Size == 8) {
            const __m256 first = _mm256_castsi256_ps(_mm256_blend_epi32(
                _mm256_blend_epi32(lanes[0], lanes[1], 0xcc), _mm256_blend_epi32(lanes[4], lanes[5], 0xcc), 0xf0));
            const __m256 second = _mm256_castsi256_ps(_mm256_blend_epi32(
                _mm256_blend_epi32(lanes[2], lanes[3], 0xcc), _mm256_blend_epi32(lanes[6], lanes[7], 0xcc), 0xf0));
            words[0] = _mm256_castps_si256(_mm256_shuffle_ps(first, second, 0x88));
            words[1] = _mm256_castps_si256(_mm256_shuffle_ps(first, second, 0xdd));
        } else {
            const __m256i low = _mm256_blend_epi32(_mm256_blend_epi32(lanes[0], lanes[1], 0xaa),
                                                   _mm256_blend_epi32(lanes[2], lanes[3], 0xaa), 0xcc);
            const __m256i high = _mm256_blend_epi32(_mm256_blend_epi32(lanes[4], lanes[5], 0xaa),
                                                    _mm256_blend_epi32(lanes[6], lanes[7], 0xaa), 0xcc);
            words[0] = _mm256_blend_epi32(low, high, 0xf0);
        }
    }
}

template <unsigned Size>
D4R_AVX2 inline __m256i load_contiguous_eighth(const std::byte* bytes) {
    if constexpr (Size == 1) {
        return _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(bytes)));
    } else if constexpr (Size == 2) {
        return _mm256_cvtepu16_epi32(load_half_vector(bytes));
    } else {
        return load_vector(bytes);
    }
}

template <unsigned Size>
D4R_AVX2 void load_avx2(Warp& warp, const Operation& operation) {
    LaneOffsets found;
    if (!find_offsets_avx2(warp, operation.slots[rows_moved<Size>], operation.data<Access>(), warp.active(), found)) {
        load_by_lane<Size>(warp, operation);
        return;
    }
    const RowPointers<Size> rows = row_pointers<Size>(warp, operation.slots);
    const std::byte* const first = found.host + found.offsets[0];
    if (found.pattern == LaneOffsets::Pattern::uniform) {
        std::array<std::uint32_t, rows_moved<Size>> words;
        RowPointers<Size> word_pointers;
#pragma GCC unroll 4
        for (unsigned row = 0; row < rows.size(); ++row) {
            word_pointers[row] = &words[row];
        }
        load_lane<Size>(word_pointers, 0, first);
#pragma GCC unroll 16
        for (unsigned part = 0; part < 4 * rows.size(); ++part) {
            store_eighth(rows[part / 4], part % 4, spread(words[part / 4]));
        }
    } else if (Size <= 4 && found.pattern == LaneOffsets::Pattern::contiguous) {
#pragma GCC unroll 4
        for (unsigned part = 0; part < 4; ++part) {
            store_eighth(rows[0], part, load_contiguous_eighth<Size>(first + part * 8 * Size));
        }
    } else {
        // The offsets are quicker to load again than to extract from the vectors that held them.
        asm("" : "+m"(found.offsets));
        for (unsigned part = 0; part < 4; ++part) {
            __m256i words[rows_moved<Size>];
            gather_eighth<Size>(found.host, &found.offsets[8 * part], words);
#pragma GCC unroll 4
            for (unsigned row = 0; row < rows.size(); ++row) {
                store_eighth(rows[row], part, words[row]);
            }
        }
    }
}

template <unsigned Size>
D4R_AVX2 inline void scatter_eighth(const RowPointers<Size>& rows, unsigned part, std::byte* host,
                                    const std::uint32_t* offsets) {
    if constexpr (Size == 16) {
        __m256i words[4] = {load_eighth(rows[0], part), load_eighth(rows[1], part), load_eighth(rows[2], part),
                            load_eighth(rows[3], part)};
        transpose_words(words);
#pragma GCC unroll 8
        for (unsigned done = 0; done < 8; ++done) {
            const unsigned lane = 7 - done;
            _mm_storeu_si128(
                reinterpret_cast<__m128i*>(host + offsets[lane]),
                lane < 4 ? _mm256_castsi256_si128(words[lane % 4]) : _mm256_extracti128_si256(words[lane % 4], 1));
        }
    } else {
#pragma GCC unroll 8
        for (unsigned done = 0; done < 8; ++done) {
            store_lane<Size>(rows, 8 * part + 7 - done, host + offsets[7 - done]);
        }
    }
}

template <unsigned Size>
D4R_AVX2 void store_avx2(Warp& warp, const Operation& operation) {
    LaneOffsets found;
    const LaneMask active = warp.active();
    if (!find_offsets_avx2(warp, operation.slots[0], operation.data<Access>(), active, found)) {
        store_by_lane<Size>(warp, operation);
        return;
    }
    const RowPointers<Size> rows = row_pointers<Size>(warp, operation.slots + 1);
    std::byte* const host = found.host;
    asm("" : "+m"(found.offsets));
    if (Size <= 4 && found.pattern == LaneOffsets::Pattern::uniform) {
        store_lane<Size>(rows, *Lanes(active), host + found.offsets[0]);
    } else if (Size == 4 && found.pattern == LaneOffsets::Pattern::contiguous) {
        auto* const vectors = reinterpret_cast<__m256i*>(host + found.offsets[0]);
#pragma GCC unroll 4
        for (unsigned part = 0; part < 4; ++part) {
            _mm256_storeu_si256(vectors + part, load_eighth(rows[0], part));
        }
    } else if (active == all_lanes) {
        for (unsigned turn = 0; turn < warp_size; turn += 8) {
            const unsigned part = lane_in_store_order<Size>(turn) / 8;
            scatter_eighth<Size>(rows, part, host, &found.offsets[8 * part]);
        }
    } else {
        constexpr unsigned together = lane_in_store_order<Size>(0) + 1;
        for (unsigned first = 0; first < warp_size; first += together) {
            for (LaneMask left = active & (all_lanes >> (warp_size - together) << first); left != 0;) {
                const unsigned lane = std::bit_width(left) - 1;
                left ^= lane_bit(lane);
                store_lane<Size>(rows, lane, host + found.offsets[lane]);
            }
        }
    }
}
#endif

}  // namespace

Handler load_handler(unsigned size) {
    switch (size) {
        case 1: return D4R_BY_PROCESSOR(plain<load_by_lane<1>>(), load_avx2<1>);
        case 2: return D4R_BY_PROCESSOR(plain<load_by_lane<2>>(), load_avx2<2>);
        case 4: return D4R_BY_PROCESSOR(plain<load_by_lane<4>>(), load_avx2<4>);
        case 8: return D4R_BY_PROCESSOR(plain<load_by_lane<8>>(), load_avx2<8>);
        default: return D4R_BY_PROCESSOR(plain<load_by_lane<16>>(), load_avx2<16>);
    }
}

Handler store_handler(unsigned size) {
    switch (size) {
        case 1: return D4R_BY_PROCESSOR(plain<store_by_lane<1>>(), store_avx2<1>);
        case 2: return D4R_BY_PROCESSOR(plain<store_by_lane<2>>(), store_avx2<2>);
        case 4: return D4R_BY_PROCESSOR(plain<store_by_lane<4>>(), store_avx2<4>);
        case 8: return D4R_BY_PROCESSOR(plain<store_by_lane<8>>(), store_avx2<8>);
        default: return D4R_BY_PROCESSOR(plain<store_by_lane<16>>(), store_avx2<16>);
    }
}

}  // namespace d4r::cpu
