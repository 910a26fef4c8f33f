// How a resource is to be read, which parts of it do not count, and how far the rest may be off.
#pragma once

#include <cstdint>
#include <optional>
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

struct ResourceRule {
    std::vector<TypedRange> types;  // buffers only. Where two overlap, the one that starts later wins
    std::vector<ByteRange> ignored;
    std::uint32_t ignored_channels = 0;  // arrays only: bit 0 for red, bit 3 for alpha

    friend bool operator==(const ResourceRule&, const ResourceRule&) = default;
};

// A resource that differs is within tolerance if it keeps every limit that applies to it. The first three apply to
// images and typed ranges; other bytes may differ only under the fourth.
struct Tolerance {
    std::optional<double> min_psnr;
    std::optional<std::uint64_t> max_ulps;      // steps from one value of the type to the next
    std::optional<double> max_error;            // absolute
    std::optional<double> max_differing_share;  // of the bytes that either side wrote, from 0 to 1

    bool is_exact() const { return !min_psnr && !max_ulps && !max_error && !max_differing_share; }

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
