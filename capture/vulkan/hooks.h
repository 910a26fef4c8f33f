// The device functions that the layer stands in for. No exception may leave one.
#pragma once

#include <span>

#include "capture/vulkan/calls.h"

namespace d4r::capture::vulkan {

struct Hook {
    const char* name = nullptr;
    PFN_vkVoidFunction function = nullptr;
};

// The function must have the type of the one that it stands in for.
#define D4R_HOOK(name, ...)                                                                  \
    Hook {                                                                                   \
#name, reinterpret_cast < PFN_vkVoidFunction>(static_cast <PFN_##name>(__VA_ARGS__)) \
    }

// A hook is handed out only if what lies below offers its function.

// For every device. These lie above the others, and pass calls on to Device::recorded.
std::span<const Hook> present_hooks();

// For devices that can launch kernels. These pass calls on to Device::next.
std::span<const Hook> object_hooks();
std::span<const Hook> command_hooks();

}  // namespace d4r::capture::vulkan
