// Turns an image's sums into figures, and its offsets into pixels.
#include <algorithm>
#include <cmath>

#include "compare/difference.h"
#include "formats/packed_formats.h"

namespace d4r::compare {
namespace {

double range_of(const TexelFormat& texel) {
    if (texel.kind() == ChannelKind::unsigned_integer || texel.kind() == ChannelKind::signed_integer) {
        return std::ldexp(1.0, static_cast<int>(texel.channel_bits())) - 1;
    }
    return texel.kind() == ChannelKind::snorm ? 2 : 1;
}

// The texels in all the slices before a pixel's own.
std::uint64_t texels_before_slice(const ImageShape& shape, const Pixel& pixel) {
    const LevelExtent extent = shape.extent(pixel.level);
    return shape.level_offset(pixel.level) / shape.texel.texel_bytes() +
           std::uint64_t{pixel.slice} * extent.width * extent.height;
}

std::uint64_t counted_texels(const Difference& difference, const ImageShape& shape) {
    const Pixel first = pixel_at(shape, difference.first_written);
    Pixel end = pixel_at(shape, difference.last_written);
    ++end.slice;
    const std::uint64_t masked_slices =
        first.level != 0 ? 0 : (end.level == 0 ? end.slice : shape.extent(0).slices) - first.slice;
    return texels_before_slice(shape, end) - texels_before_slice(shape, first) -
           masked_slices * difference.ignored_texels;
}

double mean_of(double ChannelErrors::*sum, std::uint32_t channels, const Difference& difference,
               const ImageShape& shape) {
    double total = 0;
    for (std::uint32_t rest = channels; rest != 0; rest &= rest - 1) {
        total += difference.channels.at(std::countr_zero(rest)).*sum;
    }
    return total == 0 ? 0 : total / static_cast<double>(counted_texels(difference, shape) * std::popcount(channels));
}

}  // namespace

std::uint32_t counted_channels(const Difference& difference, const TexelFormat& texel) {
    const std::uint32_t channels = difference.definition.is_colour_only ? std::min(texel.channels, 3U) : texel.channels;
    return ~difference.ignored_channels & ((1U << channels) - 1);
}

std::optional<double> clip_limit(const PsnrDefinition& definition, const TexelFormat& texel) {
    if (!definition.clips || texel.kind() != ChannelKind::floating) {
        return std::nullopt;
    }
    return definition.peak == PsnrDefinition::Peak::given ? definition.given_peak : 1;
}

double psnr_peak(const Difference& difference, const ImageShape& shape) {
    const PsnrDefinition& definition = difference.definition;
    if (definition.peak != PsnrDefinition::Peak::reference) {
        return definition.peak == PsnrDefinition::Peak::given ? definition.given_peak : range_of(shape.texel);
    }
    constexpr double lowest_peak = 1e-9;
    double peak = lowest_peak;
    for (std::uint32_t rest = counted_channels(difference, shape.texel); rest != 0; rest &= rest - 1) {
        peak = std::max(peak, difference.channels.at(std::countr_zero(rest)).peak);
    }
    return peak;
}

double psnr(const Difference& difference, const ImageShape& shape, std::optional<std::uint32_t> channel) {
    if (difference.non_finite_mismatches != 0) {
        return 0;
    }
    const std::uint32_t channels = channel ? 1U << *channel : counted_channels(difference, shape.texel);
    const double mean_squared_error = mean_of(&ChannelErrors::squared, channels, difference, shape);
    if (mean_squared_error == 0) {
        return INFINITY;
    }
    const double peak = psnr_peak(difference, shape);
    return 10 * std::log10(peak * peak / mean_squared_error);
}

double mean_error(const Difference& difference, const ImageShape& shape) {
    return mean_of(&ChannelErrors::absolute, counted_channels(difference, shape.texel), difference, shape);
}

Pixel pixel_at(const ImageShape& shape, std::uint64_t offset) {
    if (offset >= shape.byte_size()) {
        fail("offset {} lies outside a {} image", offset, shape.name());
    }
    Pixel pixel;
    while (offset >= shape.level_offset(pixel.level + 1)) {
        ++pixel.level;
    }
    const LevelExtent extent = shape.extent(pixel.level);
    const std::uint32_t texel_bytes = shape.texel.texel_bytes();
    const std::uint64_t texel = (offset - shape.level_offset(pixel.level)) / texel_bytes;
    pixel.x = texel % extent.width;
    pixel.y = texel / extent.width % extent.height;
    pixel.slice = texel / extent.width / extent.height;
    if (!is_packed(shape.texel)) {
        pixel.channel = offset % texel_bytes * shape.texel.channels / texel_bytes;
    }
    return pixel;
}

}  // namespace d4r::compare
