// Tests the claim that launches write only finite values.
#pragma once

#include "replay/regenerate/targets.h"

namespace d4r::replay {

struct FiniteClaim {
    bool images = false;  // every image of floats
    std::vector<ResourcePart> parts;

    // Reads a list of resource parts, in which "images" may stand. Throws Error.
    static FiniteClaim from(std::string_view list, std::string_view option);
};

// A line for each launch and resource in which it wrote a NaN or an infinity where there was none; empty if the claim
// holds. Throws Error if a part has no floating type, or no launch writes it: then nothing would have been tested.
std::vector<std::string> non_finite_writes(const ArchiveReader& archive, const FiniteClaim& claim,
                                           std::string_view option);

}  // namespace d4r::replay
