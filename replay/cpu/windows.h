// Where the state spaces, and the executor's own memory, lie among the generic addresses.
#pragma once

#include <cstdint>

namespace d4r::cpu {

// Each window is 4 GiB long. No GPU or host maps memory this high, so no recorded address falls into one.
enum class WindowTag : std::uint32_t {
    shared = 0x00d40001,
    local,
    param,
    function,
    heap,       // of malloc
    workspace,  // where a cooperative grid keeps its barrier
};

constexpr std::uint64_t window_start(WindowTag tag) {
    return std::uint64_t{static_cast<std::uint32_t>(tag)} << 32;
}

constexpr WindowTag window_tag(std::uint64_t generic_address) {
    return static_cast<WindowTag>(generic_address >> 32);
}

// In the param space the kernel's arguments start here. Lower addresses are those of calls, in local memory.
inline constexpr std::uint32_t arguments_start = 0x40000000;

// The driver keeps the first kilobyte of shared memory, so a kernel's first variable has the address 1024.
inline constexpr std::uint32_t reserved_shared_bytes = 1024;
inline constexpr std::uint32_t most_shared_bytes = 227 * 1024;
inline constexpr std::uint32_t most_local_bytes = 512 * 1024;

inline constexpr std::uint32_t function_address_step = 16;

}  // namespace d4r::cpu
