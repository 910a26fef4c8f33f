// The variables under which a Vulkan program finds a device with the NVX extensions. Each is NAME=VALUE.
#pragma once

#include <string>
#include <vector>

namespace d4r::test::vulkan {

enum class Validation { off, on };  // Khronos's layer, above the test layer; it prints to standard output

// Lavapipe alone, under the test layer (the target d4r_nvx_test_layer). A layer that is to lie above it goes in front
// of both VK_INSTANCE_LAYERS and VK_LAYER_PATH, since some loaders take the order from the second.
std::vector<std::string> nvx_environment(Validation validation = Validation::off);

// For vkcube on a device with no display (the target d4r_offscreen_test_layer). It prints how many frames it presented.
std::vector<std::string> offscreen_environment();

// Sets them in this process.
void adopt_environment(const std::vector<std::string>& variables);

}  // namespace d4r::test::vulkan
