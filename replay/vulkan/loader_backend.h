// The back end over a loader of the caller's own, through which a test can make a device fail.
#pragma once

#include "replay/vulkan/api.h"

namespace d4r::replay::vulkan {

std::unique_ptr<Backend> make_backend(const BackendOptions& options, PFN_vkGetInstanceProcAddr loader);

}  // namespace d4r::replay::vulkan
