// Tells both recorders, the layer's and the interposer's, of each present.
#include <dlfcn.h>

#include "capture/frames/frame_marks.h"
#include "capture/settings.h"
#include "capture/vulkan/hooks.h"
#include "capture/vulkan/present_keeper.h"

namespace d4r::capture::vulkan {
namespace {

struct PresentOptions {
    bool ends_frames = false;
    bool keeps_images = false;
};

// Wrong options are for the recorders to report.
const PresentOptions& present_options() noexcept {
    static const PresentOptions options = []() -> PresentOptions {
        try {
            const Settings settings(Options::from_environment());
            return {settings.frame_source == FrameSource::present, settings.keeps_presented};
        } catch (const std::exception&) {
            return {};
        }
    }();
    return options;
}

// A program that was pointed at the interposer opens it privately, and perhaps late. It lies beside this library.
void* find_private_listener() {
    Dl_info self{};
    if (dladdr(reinterpret_cast<void*>(&find_private_listener), &self) == 0) {
        return nullptr;
    }
    const std::filesystem::path path = std::filesystem::path(self.dli_fname).replace_filename(interposer_file_name);
    void* interposer = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    return interposer != nullptr ? dlsym(interposer, present_listener_name) : nullptr;
}

PresentListener interposer_listener() {
    static std::atomic<void*> found = dlsym(RTLD_DEFAULT, present_listener_name);
    if (found == nullptr && (present_options().ends_frames || present_options().keeps_images)) {
        found = find_private_listener();
    }
    return reinterpret_cast<PresentListener>(found.load());
}

bool announce_present(const std::shared_ptr<PresentedCopy>& copy) noexcept {
    const bool is_taken = copy && offer_presented(copy);
    ++frames_presented;
    const PresentListener listener = interposer_listener();
    return (listener != nullptr && listener(copy)) || is_taken;
}

// Null without --keep-presented, and before the device's first swapchain unless `may_create`.
Presents* presents_of(Device& device, bool may_create = false) {
    if (!present_options().keeps_images) {
        return nullptr;
    }
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    if (!device.presents && may_create) {
        device.presents = std::make_shared<Presents>(device);
    }
    return device.presents.get();
}

VkResult create_swapchain(VkDevice handle, const VkSwapchainCreateInfoKHR* info, const VkAllocationCallbacks* allocator,
                          VkSwapchainKHR* swapchain) noexcept {
    Device& device = device_of(handle);
    Presents* presents = presents_of(device, true);
    return presents != nullptr ? presents->create_swapchain(*info, allocator, swapchain)
                               : device.recorded.vkCreateSwapchainKHR(handle, info, allocator, swapchain);
}

void destroy_swapchain(VkDevice handle, VkSwapchainKHR swapchain, const VkAllocationCallbacks* allocator) noexcept {
    Device& device = device_of(handle);
    if (Presents* presents = presents_of(device)) {
        presents->destroy_swapchain(swapchain, allocator);
    } else {
        device.recorded.vkDestroySwapchainKHR(handle, swapchain, allocator);
    }
}

VkResult present(VkQueue queue, const VkPresentInfoKHR* given) noexcept {
    Device& device = device_of(queue);
    VkPresentInfoKHR info = *given;
    VkSemaphore copied = VK_NULL_HANDLE;
    if (Presents* presents = presents_of(device)) {
        copied = presents->copy_if_taken(queue, info, announce_present);
    } else {
        announce_present(nullptr);
    }
    if (copied != VK_NULL_HANDLE) {
        info.waitSemaphoreCount = 1;
        info.pWaitSemaphores = &copied;
    }
    return device.recorded.vkQueuePresentKHR(queue, &info);
}

}  // namespace

std::span<const Hook> present_hooks() {
    static const Hook hooks[] = {D4R_HOOK(vkCreateSwapchainKHR, create_swapchain),
                                 D4R_HOOK(vkDestroySwapchainKHR, destroy_swapchain),
                                 D4R_HOOK(vkQueuePresentKHR, present)};
    return hooks;
}

}  // namespace d4r::capture::vulkan
