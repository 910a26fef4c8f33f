// Which launches each of the program's command buffers holds.
#pragma once

#include "capture/vulkan/recorded_launch.h"

namespace d4r::capture::vulkan {

// Any thread may call.
class CommandBuffers {
public:
    struct Mode {
        VkCommandBufferUsageFlags usage = 0;
        bool is_in_render_pass = false;
    };

    void add(const VkCommandBufferAllocateInfo& info, const VkCommandBuffer* handles);
    void remove(std::span<const VkCommandBuffer> handles);
    void remove(VkCommandPool pool);
    // Each of these empties them.
    void begin(VkCommandBuffer handle, VkCommandBufferUsageFlags usage);
    void reset(VkCommandPool pool);

    void set_in_render_pass(VkCommandBuffer handle, bool is_inside);
    Mode mode_of(VkCommandBuffer handle);
    void append(VkCommandBuffer handle, std::span<const std::shared_ptr<RecordedLaunch>> launches);
    // Adds a command buffer's launches to a list.
    void gather(VkCommandBuffer handle, RecordedLaunches& launches);

private:
    struct State {
        VkCommandPool pool = nullptr;
        bool is_secondary = false;
        Mode mode;
    };

    std::mutex mutex_;
    std::unordered_map<VkCommandBuffer, State> states_;
    std::unordered_map<VkCommandBuffer, RecordedLaunches> launches_;  // of the few that have any
};

}  // namespace d4r::capture::vulkan
