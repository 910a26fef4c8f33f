// The size that a full archive is measured against.
#pragma once

#include <cstdint>
#include <filesystem>

namespace d4r::benchmarks {

// What the distinct chunks of its resources come to, each split into a plane for each byte of a texel and packed by
// zstd -1. A buffer has one plane.
std::uint64_t packed_size_of_changed_chunks(const std::filesystem::path& archive);

}  // namespace d4r::benchmarks
