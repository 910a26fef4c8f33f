// The back end that runs SPIR-V replacements for recorded kernels on a Vulkan device.
#pragma once

#include "replay/backend.h"

namespace d4r::replay {

// Throws Error where there is no loader or no fitting device. A dispatch's kernel is the name of its entry point.
std::unique_ptr<Backend> make_vulkan_backend(const BackendOptions& options);

}  // namespace d4r::replay
