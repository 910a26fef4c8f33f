// Counts bytes 64 at a time, as the bits of masks, and adds up the parts of a resource.
#include "compare/difference.h"

#include <immintrin.h>

#include <algorithm>

#include "compare/processor.h"

namespace d4r::compare {
namespace {

constexpr std::size_t block_bytes = 64;
static_assert(Difference::range_gap >= block_bytes - 1, "a block must not hold two ranges");

// These two give a bit for each byte of a block, set where the two differ.
std::uint64_t unequal_bits(const std::byte* left, const std::byte* right) {
    std::uint64_t equal = 0;
    for (std::size_t at = 0; at < block_bytes; at += sizeof(__m128i)) {
        const __m128i lanes = _mm_cmpeq_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(left + at)),
                                             _mm_loadu_si128(reinterpret_cast<const __m128i*>(right + at)));
        equal |= static_cast<std::uint64_t>(_mm_movemask_epi8(lanes)) << at;
    }
    return ~equal;
}

D4R_COMPARE_AVX2 std::uint64_t unequal_bits_avx2(const std::byte* left, const std::byte* right) {
    const auto* one = reinterpret_cast<const __m256i*>(left);
    const auto* other = reinterpret_cast<const __m256i*>(right);
    const std::uint32_t low =
        _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(one), _mm256_loadu_si256(other)));
    const std::uint32_t high =
        _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(one + 1), _mm256_loadu_si256(other + 1)));
    return ~(std::uint64_t{high} << 32 | low);
}

void close_range(Difference& difference) {
    if (difference.range_count != 0 && difference.ranges.size() == difference.range_count) {
        difference.ranges.back().size = difference.last_offset + 1 - difference.ranges.back().offset;
    }
}

// Opens a range at `first`, unless the last one is near enough to go on. Its end is left to close_range().
void reach_difference(std::uint64_t first, Difference& difference) {
    if (difference.range_count != 0 && first - difference.last_offset <= Difference::range_gap) {
        return;
    }
    close_range(difference);
    if (difference.range_count++ < Difference::most_ranges) {
        difference.ranges.push_back({first, 1});
    }
}

// `size` is a number of whole blocks. `before` may be null.
template <auto unequal>
void count_blocks(std::uint64_t offset, const std::byte* before, const std::byte* expected, const std::byte* actual,
                  std::size_t size, Difference& difference) {
    std::uint64_t written_bytes = 0;
    std::uint64_t differing_bytes = 0;
    std::uint64_t stray_bytes = 0;
    std::uint64_t missed_bytes = 0;
    for (std::size_t at = 0; at < size; at += block_bytes) {
        const std::uint64_t differing = unequal(expected + at, actual + at);
        std::uint64_t written = before == nullptr ? 0 : unequal(before + at, expected + at);
        if (differing != 0) {
            differing_bytes += std::popcount(differing);
            reach_difference(offset + at + std::countr_zero(differing), difference);
            difference.last_offset = offset + at + block_bytes - 1 - std::countl_zero(differing);
            if (before != nullptr) {
                stray_bytes += std::popcount(differing & ~written);
                missed_bytes += std::popcount(differing & ~unequal(before + at, actual + at));
                written |= differing;
            }
        }
        if (written != 0) {
            if (written_bytes == 0) {
                difference.first_written = std::min(difference.first_written, offset + at + std::countr_zero(written));
            }
            written_bytes += std::popcount(written);
            difference.last_written = offset + at + block_bytes - 1 - std::countl_zero(written);
        }
    }
    difference.written_bytes += written_bytes;
    difference.differing_bytes += differing_bytes;
    difference.stray_bytes += stray_bytes;
    difference.missed_bytes += missed_bytes;
}

D4R_COMPARE_AVX2 __attribute__((flatten)) void count_blocks_avx2(std::uint64_t offset, const std::byte* before,
                                                                 const std::byte* expected, const std::byte* actual,
                                                                 std::size_t size, Difference& difference) {
    count_blocks<unequal_bits_avx2>(offset, before, expected, actual, size, difference);
}

void add_ranges(const Difference& other, Difference& difference) {
    for (const ByteRange& range : other.ranges) {
        reach_difference(range.offset, difference);
        difference.last_offset = range.end() - 1;
    }
    close_range(difference);
    difference.range_count += other.range_count - other.ranges.size();
    difference.last_offset = std::max(difference.last_offset, other.last_offset);
}

void add_image_figures(const Difference& other, Difference& difference) {
    difference.differing_texels += other.differing_texels;
    for (std::size_t channel = 0; channel < other.channels.size(); ++channel) {
        ChannelErrors& errors = difference.channels[channel];
        errors.squared += other.channels[channel].squared;
        errors.absolute += other.channels[channel].absolute;
        errors.peak = std::max(errors.peak, other.channels[channel].peak);
    }
    if (other.largest_error > difference.largest_error) {
        difference.largest_error = other.largest_error;
        difference.worst = other.worst;
    }
    if (std::optional<BoundingBox>& box = difference.box; !box) {
        box = other.box;
    } else if (other.box && other.box->level == box->level) {
        box = {box->level, std::min(box->left, other.box->left), std::min(box->top, other.box->top),
               std::max(box->right, other.box->right), std::max(box->bottom, other.box->bottom)};
    }
    difference.largest_ulps = std::max(difference.largest_ulps, other.largest_ulps);
    difference.non_finite_mismatches += other.non_finite_mismatches;
    difference.first_non_finite_offset = std::min(difference.first_non_finite_offset, other.first_non_finite_offset);
    difference.ignored_channels |= other.ignored_channels;
    difference.ignored_texels = other.ignored_texels;
    difference.definition = other.definition;
}

}  // namespace

Difference& Difference::operator+=(const Difference& other) {
    written_bytes += other.written_bytes;
    first_written = std::min(first_written, other.first_written);
    last_written = std::max(last_written, other.last_written);
    differing_bytes += other.differing_bytes;
    stray_bytes += other.stray_bytes;
    missed_bytes += other.missed_bytes;
    if (other.first_offset < first_offset) {
        first_offset = other.first_offset;
        first_expected = other.first_expected;
        first_actual = other.first_actual;
    }
    add_ranges(other, *this);
    add_image_figures(other, *this);
    for (std::size_t index = 0; index < other.typed.size(); ++index) {
        if (index == typed.size()) {
            typed.push_back(other.typed[index]);
        } else {
            typed[index] += other.typed[index];
        }
    }
    started_apart = started_apart || other.started_apart;
    return *this;
}

Difference compare_bytes(std::uint64_t offset, ByteView before, ByteView expected, ByteView actual) {
    const bool knows_before = !before.empty();
    if ((knows_before && before.size() != expected.size()) || actual.size() != expected.size()) {
        fail("sizes differ: {} bytes before, {} in the reference and {} in the replay", before.size(), expected.size(),
             actual.size());
    }
    Difference difference;
    const auto count = has_avx2() ? count_blocks_avx2 : count_blocks<unequal_bits>;
    const std::size_t whole = expected.size() / block_bytes * block_bytes;
    count(offset, knows_before ? before.data() : nullptr, expected.data(), actual.data(), whole, difference);
    if (whole != expected.size()) {
        const auto padded = [whole](ByteView side) {
            std::array<std::byte, block_bytes> block{};
            std::ranges::copy(side.subspan(std::min(whole, side.size())), block.begin());
            return block;
        };
        count(offset + whole, knows_before ? padded(before).data() : nullptr, padded(expected).data(),
              padded(actual).data(), block_bytes, difference);
    }
    close_range(difference);
    if (difference.range_count != 0) {
        difference.first_offset = difference.ranges.front().offset;
        difference.first_expected = std::to_integer<std::uint8_t>(expected[difference.first_offset - offset]);
        difference.first_actual = std::to_integer<std::uint8_t>(actual[difference.first_offset - offset]);
    }
    if (!knows_before && !expected.empty()) {
        difference.written_bytes = expected.size();
        difference.first_written = offset;
        difference.last_written = offset + expected.size() - 1;
    }
    return difference;
}

}  // namespace d4r::compare
