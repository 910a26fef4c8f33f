// Runs the blocks of one launch on several threads.
#pragma once

#include <atomic>

#include "replay/cpu/code.h"
#include "replay/cpu/executor.h"
#include "replay/cpu/heap.h"

namespace d4r::cpu {

// What all the blocks of a launch share.
struct LaunchState {
    const Code& code;
    const LaunchShape& shape;
    const AddressSpace& memory;
    const RunOptions& options;
    Bytes arguments;
    std::vector<DeviceAddress> globals;  // by the program's numbering; 0 for one that has not been placed
    Heap& heap;
    // As the driver lays it out for cooperative_groups: its own size, then the grid's barrier.
    alignas(64) std::array<std::uint32_t, 16> workspace{64};
    std::atomic<std::size_t> printed_bytes{0};
};

// Throws the fault of the first block that has one, so that the thread count does not change the message.
RunResult run_grid(LaunchState& launch);

}  // namespace d4r::cpu
