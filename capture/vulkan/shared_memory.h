// Resources of one launch that lie in the same memory, which a replay keeps apart.
//
// DXVK and vkd3d-proton lay one buffer over a whole allocation, and place small buffers and images in it. What a launch
// stores in such an image also shows in that buffer, in the GPU's own layout.
#pragma once

#include "capture/vulkan/watched_launch.h"

namespace d4r::capture::vulkan {

bool has_buffer_over_surface(const Reach& reach);

// Takes out of the launch's results the chunks of buffers that only show its stores to images, and returns them. Marks
// the launch if it may have changed the same memory in two ways.
Look separate_shared_memory(WatchedLaunch& watched);

}  // namespace d4r::capture::vulkan
