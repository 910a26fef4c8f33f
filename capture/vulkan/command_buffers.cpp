// Follows command buffers from their allocation, through each recording, to their end.
#include "capture/vulkan/command_buffers.h"

namespace d4r::capture::vulkan {

void CommandBuffers::add(const VkCommandBufferAllocateInfo& info, const VkCommandBuffer* handles) {
    const std::lock_guard lock(mutex_);
    for (VkCommandBuffer handle : std::span(handles, info.commandBufferCount)) {
        states_[handle] = {info.commandPool, info.level == VK_COMMAND_BUFFER_LEVEL_SECONDARY};
    }
}

void CommandBuffers::remove(std::span<const VkCommandBuffer> handles) {
    const std::lock_guard lock(mutex_);
    for (VkCommandBuffer handle : handles) {
        states_.erase(handle);
        launches_.erase(handle);
    }
}

void CommandBuffers::remove(VkCommandPool pool) {
    reset(pool);
    const std::lock_guard lock(mutex_);
    std::erase_if(states_, [pool](const auto& entry) { return entry.second.pool == pool; });
}

void CommandBuffers::begin(VkCommandBuffer handle, VkCommandBufferUsageFlags usage) {
    const std::lock_guard lock(mutex_);
    State& state = states_[handle];
    state.mode = {usage, state.is_secondary && (usage & VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT) != 0};
    launches_.erase(handle);
}

void CommandBuffers::reset(VkCommandPool pool) {
    const std::lock_guard lock(mutex_);
    std::erase_if(launches_, [&](const auto& entry) { return states_[entry.first].pool == pool; });
}

void CommandBuffers::set_in_render_pass(VkCommandBuffer handle, bool is_inside) {
    const std::lock_guard lock(mutex_);
    states_[handle].mode.is_in_render_pass = is_inside;
}

CommandBuffers::Mode CommandBuffers::mode_of(VkCommandBuffer handle) {
    const std::lock_guard lock(mutex_);
    return states_[handle].mode;
}

void CommandBuffers::append(VkCommandBuffer handle, std::span<const std::shared_ptr<RecordedLaunch>> launches) {
    if (!launches.empty()) {
        const std::lock_guard lock(mutex_);
        RecordedLaunches& held = launches_[handle];
        held.insert(held.end(), launches.begin(), launches.end());
    }
}

void CommandBuffers::gather(VkCommandBuffer handle, RecordedLaunches& launches) {
    const std::lock_guard lock(mutex_);
    if (const auto found = launches_.find(handle); found != launches_.end()) {
        launches.insert(launches.end(), found->second.begin(), found->second.end());
    }
}

}  // namespace d4r::capture::vulkan
