// How a replayed resource differs from the reference. Parts of a resource are compared apart and then added up.
#pragma once

#include <optional>

#include "compare/numbers.h"
#include "formats/bytes.h"
#include "formats/image.h"

namespace d4r::compare {

struct Difference {
    static constexpr std::uint64_t nowhere = UINT64_MAX;

    // A side has written a byte if it left another value there than it found.
    std::uint64_t written_bytes = 0;  // by either side
    std::uint64_t first_written = nowhere;
    std::uint64_t last_written = 0;
    std::uint64_t differing_bytes = 0;
    std::uint64_t stray_bytes = 0;   // written by the replay alone
    std::uint64_t missed_bytes = 0;  // written by the reference alone
    std::uint64_t first_offset = nowhere;
    std::uint8_t first_expected = 0;
    std::uint8_t first_actual = 0;

    // Images only. Errors are over the pairs of finite values.
    std::uint64_t differing_texels = 0;
    double squared_error = 0;
    double largest_error = 0;
    std::uint64_t largest_ulps = 0;
    // Pairs with a NaN or an infinity, other than two NaNs or two equal infinities.
    std::uint64_t non_finite_mismatches = 0;
    std::uint64_t first_non_finite_offset = nowhere;
    std::uint32_t ignored_channels = 0;

    std::vector<NumberDifference> typed;  // buffers only: one for each typed range, or none
    bool started_apart = false;           // the two sides did not find the same bytes here

    Difference& operator+=(const Difference& other);
};

// Compares the part of a resource that starts at `offset`. For an image, `texel` is its format and the part holds
// whole texels. Throws Error unless the three have one size.
Difference compare_bytes(std::uint64_t offset, ByteView before, ByteView expected, ByteView actual,
                         const std::optional<TexelFormat>& texel = std::nullopt);

// The name of the definition that psnr() uses, for reports.
constexpr std::string_view psnr_definition = "full-range";

// 10 log10(range^2 / mean squared error) over all channels that count, without clipping. The range is 1 for floating
// and unorm channels, 2 for snorm and 2^bits - 1 for integers. The mean is over the two-dimensional slices from the
// first to the last that either side wrote, so that untouched mip levels and layers do not flatter it. Infinite where
// no value differs, and 0 where there is a non-finite mismatch.
double psnr(const Difference& difference, const ImageShape& shape);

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
