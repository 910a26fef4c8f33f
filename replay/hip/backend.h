// The back end that runs replacements for recorded kernels through HIP.
#pragma once

#include "replay/backend.h"

namespace d4r::replay {

// Throws Error where HIP or a device is missing. Its modules are AMD code objects or offload bundles (or, with
// HIP_PLATFORM=nvidia, cubins and PTX), and it refuses a dispatch that is not native.
//
// It applies d4r's contract to every dispatch itself: one dispatch of NAME also runs the module's NAME_prep and
// NAME_post1..8, in the shapes that the module's d4r_* globals ask for.
std::unique_ptr<Backend> make_hip_backend(const BackendOptions& options);

}  // namespace d4r::replay
