// The software driver with ZLUDA's quirks, for testing capture and replay as they run on a Radeon.
#include "replay/driver/profile.h"

namespace d4r::software {

Profile build_profile() {
    return {.name_suffix = " [ZLUDA]",
            .numerics = cpu::Numerics::ada,
            .repeatable_addresses = false,
            .handles_are_pointers = true,
            .answers_descriptor_queries = false};
}

}  // namespace d4r::software
