// Byte ranges, and bounds-checked access to the little-endian values in them.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "formats/error.h"

namespace d4r {

static_assert(std::endian::native == std::endian::little, "GPU data and archives are read in place as little-endian");

using Bytes = std::vector<std::byte>;
using ByteView = std::span<const std::byte>;
using MutableByteView = std::span<std::byte>;

inline ByteView bytes_of(std::string_view characters) {
    return {reinterpret_cast<const std::byte*>(characters.data()), characters.size()};
}

inline std::string_view characters_of(ByteView bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes copy_of(ByteView bytes) {
    return {bytes.begin(), bytes.end()};
}

// Whether `size` bytes at `offset` lie within `total`, whatever the three values are.
constexpr bool fits_within(std::uint64_t offset, std::uint64_t size, std::uint64_t total) {
    return offset <= total && size <= total - offset;
}

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

template <typename Byte>
std::span<Byte> slice(std::span<Byte> bytes, std::uint64_t offset, std::uint64_t size) {
    if (!fits_within(offset, size, bytes.size())) {
        fail("{} bytes at offset {} run past the end of the data ({} bytes)", size, offset, bytes.size());
    }
    return bytes.subspan(offset, size);
}

template <typename Value>
Value read_at(ByteView bytes, std::uint64_t offset) {
    Value value;
    std::memcpy(&value, slice(bytes, offset, sizeof value).data(), sizeof value);
    return value;
}

template <typename Value>
void write_at(MutableByteView bytes, std::uint64_t offset, const Value& value) {
    std::memcpy(slice(bytes, offset, sizeof value).data(), &value, sizeof value);
}

}  // namespace d4r
