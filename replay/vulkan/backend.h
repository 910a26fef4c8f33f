// The back end that runs recorded kernels, translated, and SPIR-V replacements for them on a Vulkan device.
#pragma once

#include "replay/backend.h"
#include "replay/relaxations.h"

namespace d4r::replay {

// Throws Error where there is no loader or no fitting device. A dispatch's kernel is the name of its entry point.
std::unique_ptr<Backend> make_vulkan_backend(const BackendOptions& options);

// The relaxations are those of the kernels that it translates.
std::unique_ptr<Backend> make_relaxed_vulkan_backend(const BackendOptions& options, const Relaxations& relaxed);

}  // namespace d4r::replay
