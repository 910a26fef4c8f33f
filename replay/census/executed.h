// Counts the instructions that recorded launches execute, by running them on the CPU.
#pragma once

#include <functional>
#include <map>

#include "formats/archive/reader.h"
#include "ptx/instruction_table.h"

namespace d4r::replay {

// As they are written: a multiplication that ptxas fuses counts too. An instruction that its guard turns away in every
// lane does not.
struct ExecutedCounts {
    struct Pair {
        std::uint64_t warps = 0;
        std::uint64_t threads = 0;
    };

    std::uint64_t launches = 0;
    LaunchShape first_shape;
    std::map<ptx::Family, Pair> by_family;
    std::string obstacle;  // why a launch is left out, if one is
};

// By kernel. The archive must not be lean.
std::map<std::string, ExecutedCounts> count_executed(const ArchiveReader& archive, const Selection& selection,
                                                     const std::function<void(std::uint64_t, std::uint64_t)>& progress);

}  // namespace d4r::replay
