// Measures an image in short runs of one row each, and decodes only those that hold a difference.
#include "formats/texels.h"

#include <immintrin.h>

#include <algorithm>
#include <cmath>

#include "compare/difference.h"
#include "compare/processor.h"
#include "formats/chunks.h"
#include "formats/packed_formats.h"

namespace d4r::compare {
namespace {

// A whole number of texels of any format, and few enough values for sums in single precision to be good to 1e-6.
constexpr std::size_t run_bytes = 4096;

struct TexelRun {
    std::uint64_t offset = 0;
    ByteView expected;
    ByteView actual;
};

using RunValues = std::array<double, run_bytes>;

// Gives the number of values. A float cannot hold a 32-bit integer, and would round a small error away.
std::size_t decode_run(const TexelFormat& texel, ByteView bytes, RunValues& values) {
    const std::size_t count = bytes.size() / texel.texel_bytes() * texel.channels;
    if (texel.format == ChannelFormat::unsigned32 || texel.format == ChannelFormat::signed32) {
        for (std::size_t index = 0; index < count; ++index) {
            const auto code = read_at<std::uint32_t>(bytes, index * sizeof(std::uint32_t));
            values[index] =
                texel.format == ChannelFormat::signed32 ? static_cast<std::int32_t>(code) : std::int64_t{code};
        }
    } else {
        std::array<float, run_bytes> narrow;
        decode_texels(texel, bytes, std::span(narrow).first(count));
        std::copy_n(narrow.begin(), count, values.begin());
    }
    return count;
}

// Normalised and integer channels are a step apart where their codes are.
std::uint64_t largest_ulps_in(ByteView expected, ByteView actual, const TexelFormat& texel) {
    using enum ElementType;
    if (is_packed(texel)) {
        int largest = 0;
        for (std::size_t start = 0; start < expected.size(); start += sizeof(std::uint32_t)) {
            for (unsigned channel = 0; channel < texel.channels; ++channel) {
                const BitField field = packed_field(texel.format, channel);
                const auto code = [&](ByteView side) { return field.of(read_at<std::uint32_t>(side, start)); };
                largest = std::max(largest, std::abs(static_cast<int>(code(expected) - code(actual))));
            }
        }
        return largest;
    }
    const bool has_sign = texel.kind() == ChannelKind::signed_integer || texel.kind() == ChannelKind::snorm;
    const std::array types = texel.kind() == ChannelKind::floating ? std::array{e5m2, f16, f32}
                             : has_sign                            ? std::array{i8, i16, i32}
                                                                   : std::array{u8, u16, u32};
    return largest_ulps(types.at(texel.channel_bits() / 16), expected, actual);
}

// Adds any run to the difference, and gives its largest error.
double measure_run(const TexelRun& run, const TexelFormat& texel, std::optional<double> limit, Difference& difference) {
    const std::size_t texel_bytes = texel.texel_bytes();
    for (std::size_t start = 0; start < run.expected.size(); start += texel_bytes) {
        difference.differing_texels += std::memcmp(&run.expected[start], &run.actual[start], texel_bytes) != 0 ? 1 : 0;
    }
    difference.largest_ulps = std::max(difference.largest_ulps, largest_ulps_in(run.expected, run.actual, texel));
    RunValues expected;
    RunValues actual;
    const std::size_t count = decode_run(texel, run.expected, expected);
    decode_run(texel, run.actual, actual);
    const auto clipped = [limit](double value) { return limit ? std::clamp(value, 0.0, *limit) : value; };
    double largest = 0;
    for (std::size_t index = 0; index < count; ++index) {
        const double wanted = expected[index];
        const double found = actual[index];
        ChannelErrors& errors = difference.channels[index & (texel.channels - 1)];
        errors.peak = std::isfinite(wanted) ? std::max(errors.peak, std::abs(clipped(wanted))) : errors.peak;
        if (std::isfinite(wanted - found)) {
            const double error = std::abs(clipped(wanted) - clipped(found));
            errors.squared += error * error;
            errors.absolute += error;
            largest = std::max(largest, std::abs(wanted - found));
        } else if (wanted != found && !(std::isnan(wanted) && std::isnan(found))) {
            ++difference.non_finite_mismatches;
            difference.first_non_finite_offset =
                std::min(difference.first_non_finite_offset, run.offset + index * run.expected.size() / count);
        }
    }
    return largest;
}

// What the loop over half-precision values gathers, lane by lane. A lane always holds the same channel.
struct HalfSums {
    __m256 squared{};
    __m256 absolute{};
    __m256 largest{};
    __m256 peak{};
    __m256 unclipped{};  // the sum of the errors as they are, which is finite only if all values were
};

// `is_plain` is for a definition that neither clips nor needs the peak.
template <bool is_plain>
D4R_COMPARE_AVX2 inline void add_eight_halves(const std::byte* expected, const std::byte* actual, __m256 lowest,
                                              __m256 highest, HalfSums& sums) {
    const __m256 sign = _mm256_set1_ps(-0.0F);
    __m256 wanted = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(expected)));
    __m256 found = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(actual)));
    __m256 error = _mm256_andnot_ps(sign, wanted - found);
    sums.largest = _mm256_max_ps(sums.largest, error);
    if constexpr (!is_plain) {
        sums.unclipped += error;
        wanted = _mm256_min_ps(_mm256_max_ps(wanted, lowest), highest);
        found = _mm256_min_ps(_mm256_max_ps(found, lowest), highest);
        error = _mm256_andnot_ps(sign, wanted - found);
        sums.peak = _mm256_max_ps(sums.peak, _mm256_andnot_ps(sign, wanted));
    }
    sums.squared = _mm256_fmadd_ps(error, error, sums.squared);
    sums.absolute += error;
}

D4R_COMPARE_AVX2 inline std::uint16_t largest_lane(__m256i lanes) {
    const __m128i half = _mm_max_epu16(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    return static_cast<std::uint16_t>(~_mm_cvtsi128_si32(_mm_minpos_epu16(~half)));
}

// As measure_run(), for whole vectors of half-precision values. Adds nothing and gives nothing if one is not finite.
template <bool is_plain>
D4R_COMPARE_AVX2 std::optional<double> measure_halves(const TexelRun& run, std::uint32_t channels,
                                                      std::optional<double> limit, Difference& difference) {
    const __m256i magnitude_mask = _mm256_set1_epi16(0x7fff);
    const __m256 lowest = _mm256_set1_ps(limit ? 0 : -INFINITY);
    const __m256 highest = _mm256_set1_ps(static_cast<float>(limit.value_or(INFINITY)));
    HalfSums low;
    HalfSums high;
    __m256i ulps{};
    std::uint64_t texels = 0;
    // Adding the bits below each texel's top one carries into that, if any of them is set.
    const std::uint32_t top_bits = channels == 4 ? 0x80808080 : channels == 2 ? 0x88888888 : 0xaaaaaaaa;
    for (std::size_t at = 0; at < run.expected.size(); at += sizeof(__m256i)) {
        const std::byte* expected = run.expected.data() + at;
        const std::byte* actual = run.actual.data() + at;
        const __m256i wanted = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(expected));
        const __m256i found = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(actual));
        const std::uint32_t unequal = ~_mm256_movemask_epi8(_mm256_cmpeq_epi8(wanted, found));
        texels += std::popcount((((unequal & ~top_bits) + ~top_bits) | unequal) & top_bits);
        // The next chunk of an image in memory arrives while this one is worked on.
        __builtin_prefetch(expected + chunk_bytes, 0, 2);
        __builtin_prefetch(actual + chunk_bytes, 0, 2);
        const __m256i wanted_rank = _mm256_sign_epi16(wanted & magnitude_mask, wanted);
        const __m256i found_rank = _mm256_sign_epi16(found & magnitude_mask, found);
        ulps = _mm256_max_epu16(ulps, _mm256_sub_epi16(_mm256_max_epi16(wanted_rank, found_rank),
                                                       _mm256_min_epi16(wanted_rank, found_rank)));
        add_eight_halves<is_plain>(expected, actual, lowest, highest, low);
        add_eight_halves<is_plain>(expected + sizeof(__m128i), actual + sizeof(__m128i), lowest, highest, high);
    }
    const __m256 errors_of_all = is_plain ? low.absolute + high.absolute : low.unclipped + high.unclipped;
    if (_mm256_movemask_ps(_mm256_cmp_ps(errors_of_all, _mm256_set1_ps(INFINITY), _CMP_NLT_UQ)) != 0) {
        return std::nullopt;
    }
    difference.differing_texels += texels;
    difference.largest_ulps = std::max<std::uint64_t>(difference.largest_ulps, largest_lane(ulps));
    const HalfSums both{low.squared + high.squared, low.absolute + high.absolute,
                        _mm256_max_ps(low.largest, high.largest), _mm256_max_ps(low.peak, high.peak)};
    float largest = 0;
    for (std::uint32_t lane = 0; lane < 4; ++lane) {
        ChannelErrors& errors = difference.channels[lane & (channels - 1)];
        errors.squared += both.squared[lane] + both.squared[lane + 4];
        errors.absolute += both.absolute[lane] + both.absolute[lane + 4];
        errors.peak = std::max<double>(errors.peak, std::max(both.peak[lane], both.peak[lane + 4]));
        largest = std::max({largest, both.largest[lane], both.largest[lane + 4]});
    }
    return largest;
}

// The first small piece that holds the run's largest error, since decoding all of it again would take longer.
TexelRun worst_piece(const TexelRun& run, std::uint32_t channels, double largest) {
    constexpr std::size_t piece_bytes = 128;
    Difference unused;
    for (std::size_t at = 0; at + piece_bytes <= run.expected.size(); at += piece_bytes) {
        const TexelRun piece{run.offset + at, run.expected.subspan(at, piece_bytes),
                             run.actual.subspan(at, piece_bytes)};
        if (measure_halves<true>(piece, channels, {}, unused) == largest) {
            return piece;
        }
    }
    return run;
}

void find_worst(const TexelRun& run, const TexelFormat& texel, Difference& difference) {
    RunValues expected;
    RunValues actual;
    const std::size_t count = decode_run(texel, run.expected, expected);
    decode_run(texel, run.actual, actual);
    std::optional<std::size_t> worst;
    for (std::size_t index = 0; index < count; ++index) {
        if (const double error = std::abs(expected[index] - actual[index]);
            error > difference.largest_error && std::isfinite(error)) {
            difference.largest_error = error;
            worst = index;
        }
    }
    if (worst) {
        difference.worst = {run.offset + *worst / texel.channels * texel.texel_bytes(),
                            static_cast<std::uint32_t>(*worst % texel.channels), expected[*worst], actual[*worst]};
    }
}

// The run starts at `start`, and holds a difference.
void widen_box(const TexelRun& run, const Pixel& start, std::uint32_t texel_bytes, std::optional<BoundingBox>& box) {
    if (!box) {
        box = {start.level, UINT32_MAX, start.y, 0, start.y};
    } else if (box->level != start.level) {
        return;
    }
    box->top = std::min(box->top, start.y);
    box->bottom = std::max(box->bottom, start.y);
    const auto column = [&](std::size_t at) { return static_cast<std::uint32_t>(start.x + at / texel_bytes); };
    if (start.x < box->left) {
        const auto first = std::ranges::mismatch(run.expected, run.actual).in1;
        box->left = std::min(box->left, column(first - run.expected.begin()));
    }
    if (column(run.expected.size() - 1) > box->right) {
        const auto last = std::mismatch(run.expected.rbegin(), run.expected.rend(), run.actual.rbegin()).first;
        box->right = std::max(box->right, column(run.expected.rend() - last - 1));
    }
}

}  // namespace

void compare_texels(const ImageShape& shape, std::uint64_t offset, ByteView expected, ByteView actual,
                    Difference& difference) {
    const bool needs_peak = difference.definition.peak == PsnrDefinition::Peak::reference;
    if (difference.differing_bytes == 0 && !needs_peak) {
        return;
    }
    const TexelFormat& texel = shape.texel;
    const std::uint32_t texel_bytes = texel.texel_bytes();
    const std::optional<double> limit = clip_limit(difference.definition, texel);
    const bool takes_vectors = texel.format == ChannelFormat::float16 && has_avx2();
    const auto measure_vectors = limit || needs_peak ? measure_halves<false> : measure_halves<true>;
    TexelRun worst_run;
    double largest = 0;
    Pixel start;
    std::uint64_t rest_of_row = 0;
    for (std::size_t at = 0; at < expected.size();) {
        if (rest_of_row == 0) {
            start = pixel_at(shape, offset + at);
            rest_of_row = std::uint64_t{shape.extent(start.level).width - start.x} * texel_bytes;
        }
        std::size_t size = std::min({run_bytes, rest_of_row, expected.size() - at});
        size -= size > sizeof(__m256i) ? size % sizeof(__m256i) : 0;
        const TexelRun run{offset + at, expected.subspan(at, size), actual.subspan(at, size)};
        const bool differs = std::memcmp(run.expected.data(), run.actual.data(), size) != 0;
        if (differs) {
            widen_box(run, start, texel_bytes, difference.box);
        }
        if (differs || needs_peak) {
            const std::optional<double> quick = takes_vectors && size % sizeof(__m256i) == 0
                                                    ? measure_vectors(run, texel.channels, limit, difference)
                                                    : std::nullopt;
            if (const double error = quick ? *quick : measure_run(run, texel, limit, difference); error > largest) {
                largest = error;
                worst_run = run;
            }
        }
        at += size;
        rest_of_row -= size;
        start.x += size / texel_bytes;
    }
    if (largest != 0) {
        find_worst(takes_vectors ? worst_piece(worst_run, texel.channels, largest) : worst_run, texel, difference);
    }
}

}  // namespace d4r::compare
