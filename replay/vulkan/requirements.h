// Checks a shader against a device's features and limits, which Vulkan leaves to the caller.
#pragma once

#include "replay/vulkan/features.h"
#include "replay/vulkan/shader.h"

namespace d4r::replay::vulkan {

// Throws Refusal, naming what the device lacks. `subgroup_size` is as in NativeSettings.
void check_requirements(const Shader& shader, std::uint32_t subgroup_size, const Features& features);

}  // namespace d4r::replay::vulkan
