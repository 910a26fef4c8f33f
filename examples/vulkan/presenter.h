// Tone-maps a picture into the window's swapchain and presents it.
#pragma once

#include "examples/vulkan/pipeline.h"

namespace example::vulkan {

class Presenter {
public:
    // The context must have a window, and the source must be one that can be sampled.
    Presenter(Context& context, Commands& commands, Picture& source);
    ~Presenter();
    Presenter(const Presenter&) = delete;
    Presenter& operator=(const Presenter&) = delete;

    // Submits what has been recorded, followed by the pass, and returns the submission's number.
    std::uint64_t present();

private:
    struct Target {
        Picture picture;
        VkSemaphore drawn = VK_NULL_HANDLE;
    };

    void create_swapchain();
    void destroy_swapchain();

    Context& context_;
    const Functions& vk_;
    Commands& commands_;
    Picture& source_;
    VkFormat format_;
    VkDescriptorSetLayout set_layout_;
    Pipeline pipeline_;
    VkDescriptorSet set_ = VK_NULL_HANDLE;
    std::array<VkSemaphore, frames_in_flight> acquired_ = {};
    VkSwapchainKHR swapchain_ = VK_NULL_HANDLE;
    std::vector<Target> targets_;
};

}  // namespace example::vulkan
