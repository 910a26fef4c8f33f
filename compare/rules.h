// How a resource is to be read, which parts of it do not count, and how far the rest may be off.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace d4r::compare {

enum class ElementType { u8, i8, u16, i16, u32, i32, u64, i64, e4m3, e5m2, f16, bf16, f32, f64 };

// The enumerators' own names, in their order.
const std::vector<std::string_view>& element_type_names();
std::optional<ElementType> element_type_named(std::string_view name);
std::string_view name_of(ElementType type);
std::uint32_t size_of(ElementType type);

// Offsets count from the start of a resource. A range is cut off at the resource's end.
struct ByteRange {
    static constexpr std::uint64_t to_the_end = UINT64_MAX;

    std::uint64_t offset = 0;
    std::uint64_t size = to_the_end;

    std::uint64_t end() const { return size > UINT64_MAX - offset ? UINT64_MAX : offset + size; }

    friend bool operator==(const ByteRange&, const ByteRange&) = default;
};

// A part of a buffer that holds numbers of one type. Its offset is a multiple of their size.
struct TypedRange {
    ByteRange range;
    ElementType type = ElementType::u8;
    std::uint32_t channels = 1;          // interleaved, up to 32; they matter only to ignored_channels
    std::uint32_t ignored_channels = 0;  // bit 0 for the first

    friend bool operator==(const TypedRange&, const TypedRange&) = default;
};

// In pixels of an image's first mip level, through all its slices. It is cut off at the image's edges.
struct Rectangle {
    std::uint32_t x = 0;
    std::uint32_t y = 0;
    std::uint32_t width = 0;
    std::uint32_t height = 0;

    bool contains(std::uint32_t column, std::uint32_t row) const {
        return column >= x && column - x < width && row >= y && row - y < height;
    }

    friend bool operator==(const Rectangle&, const Rectangle&) = default;
};

// What goes into a PSNR. SSIM and the mean error take the same values, and SSIM the same peak.
struct PsnrDefinition {
    enum class Peak {
        range,      // 1 for floats and unorm, 2 for snorm, 2^bits - 1 for integers. A tensor has none, so as the next
        reference,  // the largest finite magnitude in the reference
        given,
    };

    Peak peak = Peak::range;
    double given_peak = 0;
    bool clips = false;           // the values of floating images, to between 0 and the given peak, or else 1
    bool is_colour_only = false;  // an image's fourth channel is left out

    friend bool operator==(const PsnrDefinition&, const PsnrDefinition&) = default;
};

// The default comes first.
const std::vector<std::pair<std::string, PsnrDefinition>>& named_psnr_definitions();
// "full-range", or "custom" for one that has no name.
std::string name_of(const PsnrDefinition& definition);
// "all channels, unclipped, with the format's range as the peak (1 for floats)"
std::string description_of(const PsnrDefinition& definition);

struct ResourceRule {
    std::vector<TypedRange> types;  // buffers only. Where two overlap, the one that starts later wins
    std::vector<ByteRange> ignored;
    std::uint32_t ignored_channels = 0;         // arrays only: bit 0 for red, bit 3 for alpha
    std::vector<Rectangle> ignored_rectangles;  // arrays only
    PsnrDefinition psnr;

    friend bool operator==(const ResourceRule&, const ResourceRule&) = default;
};

// A resource that differs is within tolerance if it keeps every limit that applies to it, and one does. Those on values
// apply to images and typed ranges; other bytes may differ only under the share alone.
struct Tolerance {
    std::optional<double> min_psnr;
    std::optional<std::uint64_t> max_ulps;      // steps from one value of the type to the next
    std::optional<double> max_error;            // absolute
    std::optional<double> max_differing_share;  // of the bytes that either side wrote, from 0 to 1
    std::optional<double> max_mean_error;
    std::optional<double> min_ssim;  // images only

    bool limits_values() const { return min_psnr || max_ulps || max_error || max_mean_error; }
    bool is_exact() const { return !limits_values() && !max_differing_share && !min_ssim; }

    friend bool operator==(const Tolerance&, const Tolerance&) = default;
};

// The most that each kernel of a stage may take of the device.
struct FigureCaps {
    std::optional<std::uint64_t> registers;
    std::optional<std::uint64_t> shared_bytes;
    std::optional<std::uint64_t> spill_bytes;

    bool any() const { return registers || shared_bytes || spill_bytes; }

    friend bool operator==(const FigureCaps&, const FigureCaps&) = default;
};

}  // namespace d4r::compare
