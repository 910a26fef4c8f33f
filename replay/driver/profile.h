// The traits in which one build of the software driver differs from another.
#pragma once

#include "replay/cpu/numerics.h"

namespace d4r::software {

struct Profile {
    const char* name_suffix = "";
    cpu::Numerics numerics = cpu::Numerics::hopper;  // unless D4R_NUMERICS says otherwise
    bool repeatable_addresses = true;                // the same calls give the same addresses in every process
    bool handles_are_pointers = false;               // texture and surface handles point to records in device memory
    bool answers_descriptor_queries = true;
};

// Defined by the one source file that each build adds to the shared ones.
Profile build_profile();

}  // namespace d4r::software
