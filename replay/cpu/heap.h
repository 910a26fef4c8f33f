// The memory behind a kernel's malloc and free.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "formats/bytes.h"

namespace d4r::cpu {

// Lasts between launches. Any thread may call any member.
class Heap {
public:
    // As much as the driver gives by default.
    static constexpr std::uint32_t capacity = 8 << 20;

    // The offset of the allocation, if there is room.
    std::optional<std::uint32_t> allocate(std::uint64_t size);
    // False if no allocation starts at the offset.
    bool release(std::uint64_t offset);
    // Empty until the first allocation.
    MutableByteView bytes();

private:
    std::mutex mutex_;
    Bytes bytes_;
    std::map<std::uint32_t, std::uint32_t> used_;  // sizes by offset
    std::map<std::uint32_t, std::uint32_t> free_;
};

}  // namespace d4r::cpu
