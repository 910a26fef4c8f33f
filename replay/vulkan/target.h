// What a device offers to translated shaders.
#pragma once

#include "replay/translate/translate.h"
#include "replay/vulkan/pipeline.h"

namespace d4r::replay::vulkan {

// Finding out how cooperative matrices are laid out takes a dispatch, so that is done only if they are wanted.
translate::Target target_of(Device& device, const PipelineCache& cache, bool wants_matrices);

}  // namespace d4r::replay::vulkan
