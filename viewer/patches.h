// Parts of an image that are small enough for a report. Every sample is a real pixel, with its exact bits.
#pragma once

#include "compare/states.h"

namespace d4r::viewer {

// Samples from (x, y) on, one for each square of `step` pixels. That one is the square's worst pixel, so no wrong
// pixel is averaged away.
struct Patch {
    std::uint32_t level = 0;
    std::uint32_t slice = 0;
    std::uint32_t x = 0;
    std::uint32_t y = 0;
    std::uint32_t columns = 0;
    std::uint32_t rows = 0;
    std::uint32_t step = 1;
    std::uint32_t sides = 1;

    std::uint64_t samples() const { return std::uint64_t{columns} * rows; }
};

// One two-dimensional slice, on one side or two.
class SlicePair {
public:
    // The slice that holds the byte at `offset`. `actual` may be null. Throws Error if it cannot be read.
    SlicePair(const ImageShape& shape, std::uint64_t offset, const compare::State& expected,
              const compare::State* actual);

    // Of the whole slice, from a thumbnail to every pixel.
    std::vector<Patch> overviews() const;
    // With every pixel, around the worst one, from small to large.
    std::vector<Patch> windows() const;

    std::uint64_t packed_size(const Patch& patch) const;
    // For deflate: each side in planes of the texels' first bytes, second bytes and so on. The first side holds each
    // byte less that of the sample before, and the second less that of the first side. With a step above 1, four more
    // planes hold each sample's 16-bit x and y within its square.
    Bytes packed(const Patch& patch) const;

private:
    void find_errors();
    std::size_t worst_pixel_of(const Patch& patch, std::uint32_t column, std::uint32_t row) const;

    TexelFormat texel_;
    Patch whole_;
    std::vector<Bytes> sides_;
    std::vector<float> errors_;  // of each pixel; empty for one side
};

}  // namespace d4r::viewer
