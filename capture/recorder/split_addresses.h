// Finds addresses that an argument block holds as two 32-bit halves, apart or in the other order.
#pragma once

#include "capture/recorder/resources.h"

namespace d4r::capture {

struct SplitAddress {
    std::uint64_t value = 0;
    std::uint64_t offset = 0;  // of the lower half
};

// Words that are part of a whole address are not paired again, so an ordinary block gives nothing.
std::vector<SplitAddress> split_addresses(ByteView arguments, const ResourceIndex& index);

}  // namespace d4r::capture
