// Records the queue's work into command buffers that take turns, and keeps track of image layouts.
#pragma once

#include <array>

#include "examples/vulkan/context.h"

namespace example::vulkan {

constexpr int frames_in_flight = 2;

class Commands {
public:
    explicit Commands(Context& context);

    // Asks for the picture to be in this layout for the next step.
    void need(Picture& picture, VkImageLayout layout);
    // Orders the next step after all before it, with the layouts asked for, and returns where to record it.
    VkCommandBuffer next_step();
    void copy(const Buffer& from, Picture& to);
    void copy(Picture& from, const Buffer& to);

    // Which command buffer is being recorded. Whatever was submitted from it before has finished.
    std::size_t turn();
    // Returns the submission's number. Either semaphore may be null.
    std::uint64_t submit(VkSemaphore waited = VK_NULL_HANDLE, VkSemaphore signalled = VK_NULL_HANDLE);
    // After this the host can read what the submission wrote.
    void wait(std::uint64_t submission);

private:
    struct Turn {
        VkCommandPool pool;
        VkCommandBuffer buffer;
        VkFence fence;
    };

    VkCommandBuffer barrier(VkPipelineStageFlags2 stages, VkAccessFlags2 accesses);

    Context& context_;
    const Functions& vk_;
    std::array<Turn, frames_in_flight> turns_ = {};
    std::uint64_t submitted_ = 0;
    bool is_recording_ = false;
    std::vector<VkImageMemoryBarrier2> transitions_;
};

}  // namespace example::vulkan
