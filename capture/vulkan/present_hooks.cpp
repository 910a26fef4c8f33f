// Counts presents, which end frames.
#include "capture/frames/frame_marks.h"
#include "capture/vulkan/device.h"
#include "capture/vulkan/hooks.h"

namespace d4r::capture::vulkan {
namespace {

VkResult present(VkQueue queue, const VkPresentInfoKHR* info) {
    ++frames_presented;
    return device_of(queue).recorded.vkQueuePresentKHR(queue, info);
}

}  // namespace

std::span<const Hook> present_hooks() {
    static const Hook hooks[] = {D4R_HOOK(vkQueuePresentKHR, present)};
    return hooks;
}

}  // namespace d4r::capture::vulkan
