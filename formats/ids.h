// Addresses, handles and ids, as distinct types so that one cannot stand in for another.
#pragma once

#include <cstdint>
#include <type_traits>

namespace d4r {

// An address as the program's kernels saw it.
enum class DeviceAddress : std::uint64_t {};
// A texture or surface object as the program's kernels saw it: a small integer on NVIDIA, a pointer on ZLUDA.
enum class ObjectHandle : std::uint64_t {};
// One allocation, array or module global, for its whole life. Counts from 1; unlike an address it is never reused.
enum class ResourceId : std::uint64_t {};
// One load of a module. Counts from 1.
enum class ModuleId : std::uint64_t {};

// The XXH3-128 digest that names a chunk or a node of a content tree.
struct ChunkId {
    std::uint64_t low = 0;
    std::uint64_t high = 0;

    friend bool operator==(const ChunkId&, const ChunkId&) = default;
};

// A whole sequence of bytes in an archive: a resource's state or a module's image. Equal bytes give equal values.
struct Content {
    ChunkId root;
    std::uint64_t size = 0;

    friend bool operator==(const Content&, const Content&) = default;
};

template <typename Enum>
constexpr std::underlying_type_t<Enum> raw(Enum value) {
    return static_cast<std::underlying_type_t<Enum>>(value);
}

constexpr DeviceAddress operator+(DeviceAddress address, std::uint64_t offset) {
    return DeviceAddress{raw(address) + offset};
}

constexpr std::uint64_t operator-(DeviceAddress later, DeviceAddress earlier) {
    return raw(later) - raw(earlier);
}

}  // namespace d4r
