// Counts bytes sixteen at a time, and decodes only the runs of texels that hold a difference.
#include "compare/difference.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/texels.h"

namespace d4r::compare {
namespace {

// A whole number of texels of any format, and few enough vectors that a byte can count them.
constexpr std::size_t run_bytes = 1024;

std::uint64_t count_unequal(ByteView left, ByteView right) {
    using Lanes = signed char __attribute__((vector_size(16)));
    if (std::memcmp(left.data(), right.data(), left.size()) == 0) {
        return 0;
    }
    Lanes counts{};
    std::size_t position = 0;
    for (; position + sizeof(Lanes) <= left.size(); position += sizeof(Lanes)) {
        Lanes left_lanes;
        Lanes right_lanes;
        std::memcpy(&left_lanes, left.data() + position, sizeof(Lanes));
        std::memcpy(&right_lanes, right.data() + position, sizeof(Lanes));
        counts -= left_lanes != right_lanes;
    }
    std::uint64_t total = 0;
    for (std::size_t lane = 0; lane < sizeof(Lanes); ++lane) {
        total += static_cast<unsigned char>(counts[lane]);
    }
    for (; position < left.size(); ++position) {
        total += left[position] != right[position] ? 1 : 0;
    }
    return total;
}

bool is_integer(const TexelFormat& texel) {
    return texel.kind() == ChannelKind::unsigned_integer || texel.kind() == ChannelKind::signed_integer;
}

void add_error(double error, Difference& difference) {
    difference.squared_error += error * error;
    difference.largest_error = std::max(difference.largest_error, std::abs(error));
}

// A float cannot hold these, and would round a small error away.
template <typename Integer>
void compare_wide_integers(ByteView expected, ByteView actual, Difference& difference) {
    for (std::size_t position = 0; position < expected.size(); position += sizeof(Integer)) {
        add_error(static_cast<double>(read_at<Integer>(expected, position)) - read_at<Integer>(actual, position),
                  difference);
    }
}

// Normalised and integer channels are a step apart where their codes are.
std::uint64_t largest_ulps_in(ByteView expected, ByteView actual, const TexelFormat& texel) {
    using enum ElementType;
    if (texel.format == ChannelFormat::unorm10_10_10_2) {
        int largest = 0;
        for (std::size_t start = 0; start < expected.size(); start += sizeof(std::uint32_t)) {
            for (unsigned shift = 0; shift < 32; shift += 10) {
                const auto code = [&](ByteView side) { return read_at<std::uint32_t>(side, start) >> shift & 1023; };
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

void compare_texels(std::uint64_t offset, ByteView expected, ByteView actual, const TexelFormat& texel,
                    Difference& difference) {
    const std::size_t texel_bytes = texel.texel_bytes();
    for (std::size_t start = 0; start + texel_bytes <= expected.size(); start += texel_bytes) {
        difference.differing_texels += std::memcmp(&expected[start], &actual[start], texel_bytes) != 0 ? 1 : 0;
    }
    difference.largest_ulps = largest_ulps_in(expected, actual, texel);
    if (texel.format == ChannelFormat::unsigned32) {
        return compare_wide_integers<std::uint32_t>(expected, actual, difference);
    }
    if (texel.format == ChannelFormat::signed32) {
        return compare_wide_integers<std::int32_t>(expected, actual, difference);
    }
    const std::size_t count = expected.size() / texel_bytes * texel.channels;
    std::array<float, run_bytes> expected_values;
    std::array<float, run_bytes> actual_values;
    decode_texels(texel, expected, std::span(expected_values).first(count));
    decode_texels(texel, actual, std::span(actual_values).first(count));
    for (std::size_t index = 0; index < count; ++index) {
        const double wanted = expected_values[index];
        const double found = actual_values[index];
        if (std::isfinite(wanted - found)) {
            add_error(wanted - found, difference);
        } else if (wanted != found && !(std::isnan(wanted) && std::isnan(found))) {
            ++difference.non_finite_mismatches;
            difference.first_non_finite_offset =
                std::min(difference.first_non_finite_offset, offset + index * expected.size() / count);
        }
    }
}

Difference compare_run(std::uint64_t offset, ByteView before, ByteView expected, ByteView actual,
                       const std::optional<TexelFormat>& texel) {
    Difference difference;
    const std::uint64_t reference_wrote = count_unequal(before, expected);
    difference.differing_bytes = count_unequal(expected, actual);
    difference.written_bytes = reference_wrote;
    if (difference.differing_bytes != 0) {
        for (std::size_t position = 0; position < before.size(); ++position) {
            const bool by_reference = before[position] != expected[position];
            const bool by_replay = before[position] != actual[position];
            difference.stray_bytes += by_replay && !by_reference ? 1 : 0;
            difference.missed_bytes += by_reference && !by_replay ? 1 : 0;
        }
        difference.written_bytes += difference.stray_bytes;
        const auto [wanted, found] = std::mismatch(expected.begin(), expected.end(), actual.begin());
        difference.first_offset = offset + (wanted - expected.begin());
        difference.first_expected = std::to_integer<std::uint8_t>(*wanted);
        difference.first_actual = std::to_integer<std::uint8_t>(*found);
        if (texel) {
            compare_texels(offset, expected, actual, *texel, difference);
        }
    }
    if (difference.written_bytes != 0) {
        const auto untouched = [&](std::size_t at) { return before[at] == expected[at] && before[at] == actual[at]; };
        std::size_t first = 0;
        std::size_t last = before.size() - 1;
        while (untouched(first)) {
            ++first;
        }
        while (untouched(last)) {
            --last;
        }
        difference.first_written = offset + first;
        difference.last_written = offset + last;
    }
    return difference;
}

double range_of(const TexelFormat& texel) {
    if (is_integer(texel)) {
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
    differing_texels += other.differing_texels;
    squared_error += other.squared_error;
    largest_error = std::max(largest_error, other.largest_error);
    non_finite_mismatches += other.non_finite_mismatches;
    first_non_finite_offset = std::min(first_non_finite_offset, other.first_non_finite_offset);
    largest_ulps = std::max(largest_ulps, other.largest_ulps);
    ignored_channels |= other.ignored_channels;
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

Difference compare_bytes(std::uint64_t offset, ByteView before, ByteView expected, ByteView actual,
                         const std::optional<TexelFormat>& texel) {
    if (before.size() != expected.size() || actual.size() != expected.size()) {
        fail("sizes differ: {} bytes before, {} in the reference and {} in the replay", before.size(), expected.size(),
             actual.size());
    }
    Difference difference;
    for (std::size_t start = 0; start < expected.size(); start += run_bytes) {
        const std::size_t size = std::min(run_bytes, expected.size() - start);
        difference += compare_run(offset + start, before.subspan(start, size), expected.subspan(start, size),
                                  actual.subspan(start, size), texel);
    }
    return difference;
}

double psnr(const Difference& difference, const ImageShape& shape) {
    if (difference.non_finite_mismatches != 0) {
        return 0;
    }
    if (difference.squared_error == 0) {
        return INFINITY;
    }
    Pixel end = pixel_at(shape, difference.last_written);
    ++end.slice;
    const std::uint64_t texels =
        texels_before_slice(shape, end) - texels_before_slice(shape, pixel_at(shape, difference.first_written));
    const int channels = std::popcount(~difference.ignored_channels & ((1U << shape.texel.channels) - 1));
    const double mean_squared_error = difference.squared_error / static_cast<double>(texels * channels);
    const double range = range_of(shape.texel);
    return 10 * std::log10(range * range / mean_squared_error);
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
    if (shape.texel.format != ChannelFormat::unorm10_10_10_2) {
        pixel.channel = offset % texel_bytes * shape.texel.channels / texel_bytes;
    }
    return pixel;
}

}  // namespace d4r::compare
