// A device's swapchains under --keep-presented, and the copies of their images that recorders have taken.
#pragma once

#include <map>
#include <set>

#include "capture/vulkan/present_copy.h"

namespace d4r::capture::vulkan {

// Offers a copy to the recorder of Vulkan launches, and says whether it took it.
bool offer_presented(const std::shared_ptr<PresentedCopy>& copy) noexcept;

// Any thread may call. Only destroying a swapchain or the device waits for the GPU, with a bound.
class Presents {
public:
    explicit Presents(const Device& device) : device_(device) {}
    ~Presents();
    Presents(const Presents&) = delete;
    Presents& operator=(const Presents&) = delete;

    // Lets its images be copied, where the surface allows.
    VkResult create_swapchain(VkSwapchainCreateInfoKHR info, const VkAllocationCallbacks* allocator,
                              VkSwapchainKHR* handle) noexcept;
    void destroy_swapchain(VkSwapchainKHR handle, const VkAllocationCallbacks* allocator) noexcept;
    // Calls `offer` once, with a copy of the largest image or with null. If the copy is taken, it is queued, and the
    // present must wait for the semaphore that is returned in place of its own.
    VkSemaphore copy_if_taken(VkQueue queue, const VkPresentInfoKHR& present, PresentListener offer) noexcept;

private:
    struct Swapchain {
        PresentedLayout layout;
        std::vector<VkImage> images;
        // One for each image: a present is known to be done with its semaphore only when that image comes back.
        std::vector<VkSemaphore> semaphores;
    };

    struct Lent {
        std::shared_ptr<PresentSlot> slot;
        std::weak_ptr<SwapchainCopy> copy;
    };

    // Empty if there is none.
    std::string obstacle_to(const VkSwapchainCreateInfoKHR& info) const;
    VkSemaphore start(const std::shared_ptr<SwapchainCopy>& copy, VkQueue queue, const VkPresentInfoKHR& present,
                      Swapchain& swapchain, std::uint32_t image);
    Lent& free_slot(std::uint32_t family, std::uint64_t bytes);
    void say_once(const std::string& reason);

    const Device& device_;
    std::mutex mutex_;
    std::map<VkSwapchainKHR, Swapchain> swapchains_;
    std::vector<Lent> slots_;
    std::set<std::string> said_;
};

}  // namespace d4r::capture::vulkan
