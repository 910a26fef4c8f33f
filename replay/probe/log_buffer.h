// The private buffer that probes write to, as one more resource of a work.
#pragma once

#include "replay/device.h"

namespace d4r::replay::probe {

// Thrown where the logs need more than the limit. Fewer blocks, points or executions would fit.
class LogOverflow : public Error {
public:
    LogOverflow(std::uint64_t needed_bytes, std::uint64_t limit_bytes);
    std::uint64_t needed_bytes() const { return needed_bytes_; }

private:
    std::uint64_t needed_bytes_;
};

// Neither an archive nor an engine has these, and no call returns what an earlier one did.
ModuleId new_probe_module_id();
Resource new_log_buffer(std::uint64_t bytes);

// x fastest.
std::uint64_t block_number(Dimensions block, Dimensions grid);
Dimensions block_numbered(std::uint64_t number, Dimensions grid);

// For each block of the grid up to the last that is chosen: 0, or its place among the chosen from 1. Throws Error for a
// block outside the grid.
std::vector<std::uint32_t> block_table(std::span<const Dimensions> blocks, Dimensions grid);

// Zeros, but for its start.
Snapshot log_starting_with(std::span<const std::uint32_t> header, std::uint64_t bytes);
std::vector<std::uint32_t> words_of(const Snapshot& log, std::uint64_t first, std::uint64_t count);

}  // namespace d4r::replay::probe
