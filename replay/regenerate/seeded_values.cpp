// SplitMix64 over each value's index, so that any thread can make any part.
#include "replay/regenerate/seeded_values.h"

#include <cmath>

#include "formats/chunks.h"
#include "formats/packed_formats.h"

namespace d4r::replay {
namespace {

std::uint64_t split_mix(std::uint64_t start, std::uint64_t index) {
    std::uint64_t value = start + (index + 1) * 0x9e3779b97f4a7c15;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
}

// From 0 up to 1.
double fraction_of(std::uint64_t bits) {
    return static_cast<double>(bits >> 11) * 0x1p-53;
}

class ValueMaker {
public:
    ValueMaker(const ValueType& type, const ValueOptions& options)
        : type_(type),
          options_(options),
          floats_(type.floats()),
          range_(options.range.value_or(std::pair(type.texel ? 0.0 : -1.0, 1.0))) {}

    // The value is in the low bytes.
    std::uint64_t operator()(std::uint64_t bits) const {
        const double lot = fraction_of(split_mix(bits, 0));
        const double number = range_.first + (range_.second - range_.first) * fraction_of(bits);
        if (floats_) {
            const std::uint64_t sign = (bits & 1) == 0 ? 0 : floats_->sign_mask();
            if (lot < options_.nan_share) {
                return sign | floats_->canonical_nan();
            }
            if (floats_->has_infinity && lot < options_.nan_share + options_.infinity_share) {
                return sign | floats_->exponent_mask();
            }
            return encode_float(*floats_, number, RoundingMode::nearest_even, Overflow::saturate);
        }
        if (type_.element && options_.range) {
            const double whole = std::floor(range_.first + (range_.second - range_.first + 1) * fraction_of(bits));
            return static_cast<std::uint64_t>(static_cast<std::int64_t>(std::clamp(whole, -0x1p62, 0x1p62)));
        }
        if (type_.texel && type_.texel->kind() == ChannelKind::floating) {
            // Packed floats. Without the top bit of any exponent, each is below 2.
            return bits & (type_.texel->format == vulkan_format::rg11_b10 ? 0x7fdffbff : 0x7fffffff);
        }
        if (type_.element || type_.texel) {
            return bits;
        }
        // Each byte has any sign, and a magnitude from 0x28 to 0x37: 0.25 to 0.94 in e4m3, 0.03 to 0.5 in f16.
        return lot < options_.nan_share ? UINT64_MAX : (bits & 0x8f8f8f8f) + 0x28282828;
    }

private:
    const ValueType& type_;
    const ValueOptions& options_;
    std::optional<FloatFormat> floats_;
    std::pair<double, double> range_;
};

}  // namespace

std::optional<FloatFormat> ValueType::floats() const {
    using enum compare::ElementType;
    if (texel && texel->kind() == ChannelKind::floating && !is_packed(*texel)) {
        return texel->channel_bits() == 16 ? f16_format : f32_format;
    }
    for (const auto& [named, format] :
         {std::pair(e4m3, e4m3_format), std::pair(e5m2, e5m2_format), std::pair(f16, f16_format),
          std::pair(bf16, bf16_format), std::pair(f32, f32_format), std::pair(f64, f64_format)}) {
        if (element == named) {
            return format;
        }
    }
    return std::nullopt;
}

std::uint32_t ValueType::bytes() const {
    if (const std::optional<FloatFormat> format = floats()) {
        return format->bits() / 8;
    }
    return element ? compare::size_of(*element) : texel && texel->kind() != ChannelKind::floating ? 1 : 4;
}

std::string ValueType::name() const {
    return element ? std::string(compare::name_of(*element)) : texel ? texel->name() : "no known type";
}

Bytes seeded_values(std::uint64_t size, const ValueType& type, const ValueOptions& options, std::uint64_t stream,
                    WorkerPool& workers) {
    const ValueMaker make(type, options);
    const std::uint64_t start = split_mix(split_mix(options.seed, 0), stream);
    const std::uint32_t width = type.bytes();
    Bytes values(size);
    workers.for_each(chunk_count(size), [&](std::uint64_t index) {
        const MutableByteView chunk = chunk_of(MutableByteView(values), index);
        for (std::size_t offset = 0; offset + width <= chunk.size(); offset += width) {
            const std::uint64_t value = make(split_mix(start, (index * chunk_bytes + offset) / width));
            std::memcpy(&chunk[offset], &value, width);
        }
    });
    return values;
}

}  // namespace d4r::replay
