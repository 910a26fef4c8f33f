// Structural similarity, in bands of rows. Each window is summed afresh, since running sums would carry the rounding
// of one very bright pixel through the rest of the image.
#include <immintrin.h>

#include <algorithm>
#include <cmath>

#include "compare/processor.h"
#include "compare/states.h"
#include "formats/texels.h"

namespace d4r::compare {
namespace {

constexpr std::size_t full_window = 7;
constexpr std::uint32_t band_rows = 64;

struct Windows {
    std::size_t width = full_window;
    std::size_t height = full_window;
    std::size_t channels = 1;
    std::size_t row_values = 0;
    double peak = 1;
};

// Gives the index of each window in a row of them, channel by channel. `sums` has room for four rows.
template <bool is_full>
__attribute__((always_inline)) inline void index_windows(Windows windows, const float* __restrict expected,
                                                         const float* __restrict actual, double* __restrict sums,
                                                         double* __restrict indices) {
    const std::size_t width = is_full ? full_window : windows.width;
    const std::size_t height = is_full ? full_window : windows.height;
    const std::size_t stride = windows.row_values;
#pragma GCC ivdep
    for (std::size_t at = 0; at < stride; ++at) {
        double wanted_sum = 0;
        double found_sum = 0;
        double squares = 0;
        double products = 0;
#pragma GCC unroll 7
        for (std::size_t row = 0; row < height; ++row) {
            const double wanted = expected[row * stride + at];
            const double found = actual[row * stride + at];
            wanted_sum += wanted;
            found_sum += found;
            squares += wanted * wanted + found * found;
            products += wanted * found;
        }
        sums[at] = wanted_sum;
        sums[stride + at] = found_sum;
        sums[2 * stride + at] = squares;
        sums[3 * stride + at] = products;
    }
    const auto count = static_cast<double>(windows.width * windows.height);
    const double share = 1 / count;
    const double unbiased = count / std::max(count - 1, 1.0);
    const double mean_floor = 0.01 * windows.peak * 0.01 * windows.peak;
    const double variance_floor = 0.03 * windows.peak * 0.03 * windows.peak;
    for (std::size_t at = 0; at < stride - (windows.width - 1) * windows.channels; ++at) {
        std::array<double, 4> means{};
#pragma GCC unroll 4
        for (std::size_t kind = 0; kind < 4; ++kind) {
#pragma GCC unroll 7
            for (std::size_t column = 0; column < width; ++column) {
                means[kind] += sums[kind * stride + at + column * windows.channels];
            }
            means[kind] *= share;
        }
        const double wanted = means[0];
        const double found = means[1];
        const double squares = wanted * wanted + found * found;
        indices[at] = (2 * wanted * found + mean_floor) *
                      (2 * unbiased * (means[3] - wanted * found) + variance_floor) /
                      ((squares + mean_floor) * (unbiased * (means[2] - squares) + variance_floor));
    }
}

// With the window's size known, the loops unroll and take four windows at a time.
D4R_COMPARE_AVX2 __attribute__((flatten)) void index_full_windows(Windows windows, const float* expected,
                                                                  const float* actual, double* sums, double* indices) {
    index_windows<true>(windows, expected, actual, sums, indices);
}

// Gives how many it has done: all but the last few.
D4R_COMPARE_AVX2 std::size_t widen_halves(ByteView bytes, std::span<float> values) {
    std::size_t done = 0;
    for (; done + 8 <= values.size(); done += 8) {
        _mm256_storeu_ps(&values[done],
                         _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(&bytes[2 * done]))));
    }
    return done;
}

// Some rows of windows in one slice.
struct Band {
    std::uint64_t offset = 0;  // of its first row of texels
    std::uint32_t level = 0;
    std::uint32_t first_row = 0;
    std::uint32_t rows = 0;
};

struct Similarity {
    double sum = 0;
    std::uint64_t count = 0;
};

class SsimMeter {
public:
    SsimMeter(const States& states, const Resource& resource, const ResourceRule& rule, const Difference& difference)
        : states_(states), shape_(resource.shape), comparer_(resource, rule), difference_(difference) {}

    // Of the slices from the first to the last that either side wrote.
    std::vector<Band> bands() const {
        std::vector<Band> bands;
        for (std::uint32_t level = 0; level < shape_.level_count(); ++level) {
            const LevelExtent extent = shape_.extent(level);
            const std::uint64_t row_bytes = std::uint64_t{extent.width} * shape_.texel.texel_bytes();
            const auto rows = static_cast<std::uint32_t>(extent.height - windows_of(level).height + 1);
            for (std::uint64_t slice = 0; slice < extent.slices; ++slice) {
                const std::uint64_t start = shape_.level_offset(level) + slice * extent.height * row_bytes;
                const bool is_written =
                    start <= difference_.last_written && start + extent.height * row_bytes > difference_.first_written;
                for (std::uint32_t row = 0; is_written && row < rows; row += band_rows) {
                    bands.push_back({start + row * row_bytes, level, row, std::min(band_rows, rows - row)});
                }
            }
        }
        return bands;
    }

    Similarity measure(const Band& band) const {
        const Windows windows = windows_of(band.level);
        const std::size_t width = windows.row_values / windows.channels;
        const std::size_t columns = width - windows.width + 1;
        const std::uint64_t size = (band.rows + windows.height - 1) * width * shape_.texel.texel_bytes();
        const std::uint32_t counted = counted_channels(difference_, shape_.texel);
        const std::span<const Rectangle> masks =
            band.level == 0 ? std::span(comparer_.ignored_rectangles()) : std::span<const Rectangle>();
        if (masks.empty() &&
            (band.offset > difference_.last_offset || band.offset + size <= difference_.first_offset)) {
            const std::uint64_t count = band.rows * columns * std::popcount(counted);
            return {static_cast<double>(count), count};
        }
        const Bytes expected_bytes = states_.expected.read(band.offset, size);
        Bytes actual_bytes = states_.actual.read(band.offset, size);
        const Bytes ignored = comparer_.ignored_bits(band.offset, size);
        for (std::size_t at = 0; at < ignored.size(); ++at) {
            actual_bytes[at] = (actual_bytes[at] & ~ignored[at]) | (expected_bytes[at] & ignored[at]);
        }
        const std::vector<float> expected = values_of(expected_bytes);
        const std::vector<float> actual = values_of(actual_bytes);
        std::vector<double> sums(4 * windows.row_values);
        std::vector<double> indices(windows.row_values);
        Similarity similarity;
        for (std::size_t row = 0; row < band.rows; ++row) {
            const std::size_t first = row * windows.row_values;
            if (windows.width == full_window && windows.height == full_window && has_avx2()) {
                index_full_windows(windows, &expected[first], &actual[first], sums.data(), indices.data());
            } else {
                index_windows<false>(windows, &expected[first], &actual[first], sums.data(), indices.data());
            }
            for (std::size_t column = 0; column < columns; ++column) {
                const auto holds_centre = [&](const Rectangle& area) {
                    return area.contains(column + windows.width / 2, band.first_row + row + windows.height / 2);
                };
                double sum = 0;
                const std::uint32_t channels = std::ranges::any_of(masks, holds_centre) ? 0 : counted;
                for (std::uint32_t rest = channels; rest != 0; rest &= rest - 1) {
                    sum += indices[column * windows.channels + std::countr_zero(rest)];
                    ++similarity.count;
                }
                similarity.sum += sum;
            }
        }
        return similarity;
    }

private:
    Windows windows_of(std::uint32_t level) const {
        const LevelExtent extent = shape_.extent(level);
        return {std::min<std::size_t>(full_window, extent.width), std::min<std::size_t>(full_window, extent.height),
                shape_.texel.channels, std::size_t{extent.width} * shape_.texel.channels,
                psnr_peak(difference_, shape_)};
    }

    // Whatever is not finite is the same on both sides, and counts as 0.
    std::vector<float> values_of(ByteView bytes) const {
        std::vector<float> values(bytes.size() / shape_.texel.texel_bytes() * shape_.texel.channels);
        const std::size_t done =
            shape_.texel.format == ChannelFormat::float16 && has_avx2() ? widen_halves(bytes, values) : 0;
        decode_texels(shape_.texel, bytes.subspan(2 * done), std::span(values).subspan(done));
        const std::optional<double> limit = clip_limit(difference_.definition, shape_.texel);
        const float lowest = limit ? 0 : -INFINITY;
        const auto highest = static_cast<float>(limit.value_or(INFINITY));
        for (float& value : values) {
            const bool is_finite = (std::bit_cast<std::uint32_t>(value) & 0x7f800000) != 0x7f800000;
            value = std::min(std::max(is_finite ? value : 0, lowest), highest);
        }
        return values;
    }

    const States& states_;
    const ImageShape& shape_;
    const Comparer comparer_;
    const Difference& difference_;
};

}  // namespace

void add_ssim(const States& states, const Resource& resource, const ResourceRule& rule, Difference& difference,
              WorkerPool& workers) {
    if (resource.kind != ResourceKind::array || difference.differing_bytes == 0 ||
        difference.non_finite_mismatches != 0) {
        return;
    }
    const SsimMeter meter(states, resource, rule, difference);
    const std::vector<Band> bands = meter.bands();
    std::vector<Similarity> parts(bands.size());
    workers.for_each(bands.size(), [&](std::uint64_t index) { parts[index] = meter.measure(bands[index]); });
    Similarity whole;
    for (const Similarity& part : parts) {
        whole.sum += part.sum;
        whole.count += part.count;
    }
    if (whole.count != 0) {
        difference.ssim = whole.sum / static_cast<double>(whole.count);
    }
}

}  // namespace d4r::compare
