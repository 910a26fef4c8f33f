// Tells a user whose replay differs from a GPU's recording where to look.
#pragma once

#include "replay/cpu/linker.h"

namespace d4r::cpu {

// One phrase for each known limit of the executor that the kernel, or a function that it calls, comes near.
std::vector<std::string> suspects_in(const Linker& linker, std::uint32_t kernel, const ProgramOptions& options);

}  // namespace d4r::cpu
