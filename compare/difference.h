// How a replayed resource differs from the reference. Parts of a resource are compared apart and then added up.
#pragma once

#include <array>
#include <optional>

#include "compare/numbers.h"
#include "formats/bytes.h"
#include "formats/image.h"

namespace d4r::compare {

// Of one channel of an image, over the pairs of finite values. The sums are clipped if the PSNR's definition says so.
struct ChannelErrors {
    double squared = 0;
    double absolute = 0;
    double peak = 0;  // the largest finite magnitude in the reference; only for a PSNR that takes it as its peak
};

// Around the pixels that differ in the largest mip level that has any, through all its slices.
struct BoundingBox {
    std::uint32_t level = 0;
    std::uint32_t left = 0;
    std::uint32_t top = 0;
    std::uint32_t right = 0;  // this and the next are inside
    std::uint32_t bottom = 0;

    friend bool operator==(const BoundingBox&, const BoundingBox&) = default;
};

// The first of the values of an image that have its largest error.
struct WorstValue {
    std::uint64_t texel_offset = 0;
    std::uint32_t channel = 0;
    double expected = 0;
    double actual = 0;
};

struct Difference {
    static constexpr std::uint64_t nowhere = UINT64_MAX;
    // So many equal bytes end a range. Fewer lie between the low bytes of values that are a step apart.
    static constexpr std::uint64_t range_gap = 64;
    static constexpr std::size_t most_ranges = 16;

    // A side has written a byte if it left another value there than it found.
    std::uint64_t written_bytes = 0;  // by either side
    std::uint64_t first_written = nowhere;
    std::uint64_t last_written = 0;
    std::uint64_t differing_bytes = 0;
    std::uint64_t stray_bytes = 0;   // written by the replay alone
    std::uint64_t missed_bytes = 0;  // written by the reference alone
    std::uint64_t first_offset = nowhere;
    std::uint64_t last_offset = 0;
    std::uint8_t first_expected = 0;
    std::uint8_t first_actual = 0;
    std::uint64_t range_count = 0;
    std::vector<ByteRange> ranges;  // the first ones

    // Images only. Errors are over the pairs of finite values.
    std::uint64_t differing_texels = 0;
    std::array<ChannelErrors, 4> channels;
    double largest_error = 0;
    std::uint64_t largest_ulps = 0;
    std::optional<WorstValue> worst;
    std::optional<BoundingBox> box;
    // Pairs with a NaN or an infinity, other than two NaNs or two equal infinities.
    std::uint64_t non_finite_mismatches = 0;
    std::uint64_t first_non_finite_offset = nowhere;
    std::uint32_t ignored_channels = 0;
    std::uint64_t ignored_texels = 0;  // in each slice of the first level
    PsnrDefinition definition;
    std::optional<double> ssim;  // of a whole image; parts have none

    std::vector<NumberDifference> typed;  // buffers only: one for each typed range, or none
    bool started_apart = false;           // the two sides did not find the same bytes here

    // The other part must lie behind this one.
    Difference& operator+=(const Difference& other);
};

// Counts the bytes of the part of a resource that starts at `offset`. Where `before` is empty, it is not known, and
// both sides count as having written everything. Throws Error for sizes that differ otherwise.
Difference compare_bytes(std::uint64_t offset, ByteView before, ByteView expected, ByteView actual);

// Adds the image's figures for the same part, which holds whole texels, under difference.definition.
void compare_texels(const ImageShape& shape, std::uint64_t offset, ByteView expected, ByteView actual,
                    Difference& difference);

// 10 log10(peak^2 / mean squared error), by the difference's definition, over all channels that count or over one. The
// mean is over the two-dimensional slices from the first to the last that either side wrote, so that untouched mip
// levels and layers do not flatter it. Infinite where no value differs, and 0 where there is a non-finite mismatch.
double psnr(const Difference& difference, const ImageShape& shape, std::optional<std::uint32_t> channel = {});
double psnr_peak(const Difference& difference, const ImageShape& shape);
// Over the same values as psnr().
double mean_error(const Difference& difference, const ImageShape& shape);
// Those that psnr() takes in: bit 0 for red.
std::uint32_t counted_channels(const Difference& difference, const TexelFormat& texel);
// What the definition clips values to, from 0. Nothing if it leaves those of this format alone.
std::optional<double> clip_limit(const PsnrDefinition& definition, const TexelFormat& texel);

struct Pixel {
    std::uint32_t x = 0;
    std::uint32_t y = 0;
    std::uint32_t slice = 0;
    std::uint32_t level = 0;
    std::uint32_t channel = 0;  // of the byte; always 0 in a packed format

    friend bool operator==(const Pixel&, const Pixel&) = default;
};

// Throws Error for an offset outside the image.
Pixel pixel_at(const ImageShape& shape, std::uint64_t offset);

}  // namespace d4r::compare
