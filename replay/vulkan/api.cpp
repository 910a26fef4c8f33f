// Opens the loader, and turns Vulkan's results into errors.
#include "replay/vulkan/api.h"

#include <dlfcn.h>

namespace d4r::replay::vulkan {

PFN_vkGetInstanceProcAddr open_loader() {
    void* const library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
    void* const find = library == nullptr ? nullptr : dlsym(library, "vkGetInstanceProcAddr");
    if (find == nullptr) {
        fail("the Vulkan loader cannot be opened ({}); install libvulkan1 and a driver, such as mesa-vulkan-drivers",
             dlerror());
    }
    return reinterpret_cast<PFN_vkGetInstanceProcAddr>(find);
}

Api::Api(PFN_vkGetInstanceProcAddr find, VkInstance instance) {
#define D4R_FIND(name) name = reinterpret_cast<PFN_##name>(find(instance, #name));
    D4R_VULKAN_FUNCTIONS(D4R_FIND)
#undef D4R_FIND
}

std::string name_of(VkResult result) {
    switch (result) {
        case VK_ERROR_OUT_OF_HOST_MEMORY: return "VK_ERROR_OUT_OF_HOST_MEMORY";
        case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "VK_ERROR_OUT_OF_DEVICE_MEMORY";
        case VK_ERROR_INITIALIZATION_FAILED: return "VK_ERROR_INITIALIZATION_FAILED";
        case VK_ERROR_DEVICE_LOST: return "VK_ERROR_DEVICE_LOST";
        case VK_ERROR_MEMORY_MAP_FAILED: return "VK_ERROR_MEMORY_MAP_FAILED";
        case VK_ERROR_LAYER_NOT_PRESENT: return "VK_ERROR_LAYER_NOT_PRESENT";
        case VK_ERROR_EXTENSION_NOT_PRESENT: return "VK_ERROR_EXTENSION_NOT_PRESENT";
        case VK_ERROR_FEATURE_NOT_PRESENT: return "VK_ERROR_FEATURE_NOT_PRESENT";
        case VK_ERROR_INCOMPATIBLE_DRIVER: return "VK_ERROR_INCOMPATIBLE_DRIVER";
        case VK_ERROR_TOO_MANY_OBJECTS: return "VK_ERROR_TOO_MANY_OBJECTS";
        case VK_ERROR_FORMAT_NOT_SUPPORTED: return "VK_ERROR_FORMAT_NOT_SUPPORTED";
        case VK_ERROR_UNKNOWN: return "VK_ERROR_UNKNOWN";
        default: return text("VkResult {}", static_cast<int>(result));
    }
}

void check(VkResult result, std::string_view function) {
    if (result >= VK_SUCCESS) {
        return;
    }
    const std::string answer = text("{} answered {}", function, name_of(result));
    if (result == VK_ERROR_DEVICE_LOST) {
        throw LaunchFault(
            text("the Vulkan device was lost ({}); look for a wild address or an endless loop in the shader", answer),
            true);
    }
    if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_TOO_MANY_OBJECTS) {
        refuse("the Vulkan device is out of memory ({}); replay fewer launches, or choose another --device", answer);
    }
    throw Error(answer);
}

}  // namespace d4r::replay::vulkan
