// The PTX of a recorded module, for the back ends that have no NVIDIA driver to hand it to.
#pragma once

#include "replay/backend.h"

namespace d4r::replay {

// A link's result is machine code, so its PTX is that of its inputs. Throws Error if there is none.
std::vector<std::string> ptx_of(const ModuleCode& code, std::uint32_t compute_capability);

// Whether ptxas was let fuse its multiply-adds.
bool fuses_multiply_adds(const ModuleCode& code, std::uint32_t compute_capability);

}  // namespace d4r::replay
