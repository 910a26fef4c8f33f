// Begins, orders and submits command buffers.
#include "examples/vulkan/commands.h"

namespace example::vulkan {
namespace {

// The extension gives a launch no pipeline stage of its own, so every barrier names them all.
constexpr VkPipelineStageFlags2 all_stages = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT;
constexpr VkAccessFlags2 all_accesses = VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT;

VkBufferImageCopy whole_region(const Picture& picture) {
    return {.imageSubresource = picture.layers(), .imageExtent = {picture.extent().width, picture.extent().height, 1}};
}

}  // namespace

Commands::Commands(Context& context) : context_(context), vk_(context.functions()) {
    for (Turn& each : turns_) {
        const VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                              VK_COMMAND_POOL_CREATE_TRANSIENT_BIT, context.queue_family()};
        each.pool = context.create(vk_.vkCreateCommandPool, vk_.vkDestroyCommandPool, pool, "a command pool");
        const VkCommandBufferAllocateInfo buffer = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, each.pool,
                                                    VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
        VULKAN_CALL(vk_, vkAllocateCommandBuffers, context.device(), &buffer, &each.buffer);
        const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, nullptr, VK_FENCE_CREATE_SIGNALED_BIT};
        each.fence = context.create(vk_.vkCreateFence, vk_.vkDestroyFence, fence, "a fence");
    }
}

std::size_t Commands::turn() {
    const std::size_t index = submitted_ % frames_in_flight;
    if (!is_recording_) {
        const Turn& current = turns_[index];
        VULKAN_CALL(vk_, vkWaitForFences, context_.device(), 1, &current.fence, VK_TRUE, UINT64_MAX);
        VULKAN_CALL(vk_, vkResetCommandPool, context_.device(), current.pool, 0);
        const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                               .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
        VULKAN_CALL(vk_, vkBeginCommandBuffer, current.buffer, &info);
        is_recording_ = true;
    }
    return index;
}

void Commands::need(Picture& picture, VkImageLayout layout) {
    if (picture.layout == layout) {
        return;
    }
    transitions_.push_back({.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER_2,
                            .srcStageMask = all_stages,
                            .srcAccessMask = VK_ACCESS_2_MEMORY_WRITE_BIT,
                            .dstStageMask = all_stages,
                            .dstAccessMask = layout == VK_IMAGE_LAYOUT_PRESENT_SRC_KHR ? 0 : all_accesses,
                            .oldLayout = picture.layout,
                            .newLayout = layout,
                            .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                            .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                            .image = picture.image,
                            .subresourceRange = picture.range()});
    picture.layout = layout;
}

VkCommandBuffer Commands::barrier(VkPipelineStageFlags2 stages, VkAccessFlags2 accesses) {
    VkCommandBuffer buffer = turns_[turn()].buffer;
    const VkMemoryBarrier2 memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER_2, nullptr, all_stages,
                                     VK_ACCESS_2_MEMORY_WRITE_BIT,       stages,  accesses};
    const VkDependencyInfo dependency = {.sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO,
                                         .memoryBarrierCount = 1,
                                         .pMemoryBarriers = &memory,
                                         .imageMemoryBarrierCount = static_cast<std::uint32_t>(transitions_.size()),
                                         .pImageMemoryBarriers = transitions_.data()};
    vk_.vkCmdPipelineBarrier2(buffer, &dependency);
    transitions_.clear();
    return buffer;
}

VkCommandBuffer Commands::next_step() {
    return barrier(all_stages, all_accesses);
}

void Commands::copy(const Buffer& from, Picture& to) {
    need(to, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
    const VkBufferImageCopy region = whole_region(to);
    vk_.vkCmdCopyBufferToImage(next_step(), from.handle, to.image, to.layout, 1, &region);
}

void Commands::copy(Picture& from, const Buffer& to) {
    need(from, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL);
    const VkBufferImageCopy region = whole_region(from);
    vk_.vkCmdCopyImageToBuffer(next_step(), from.image, from.layout, to.handle, 1, &region);
}

std::uint64_t Commands::submit(VkSemaphore waited, VkSemaphore signalled) {
    const Turn& current = turns_[turn()];
    VULKAN_CALL(vk_, vkEndCommandBuffer, barrier(VK_PIPELINE_STAGE_2_HOST_BIT, VK_ACCESS_2_HOST_READ_BIT));
    is_recording_ = false;
    const VkSemaphoreSubmitInfo before = {VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, nullptr, waited, 0, all_stages};
    const VkSemaphoreSubmitInfo after = {VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, nullptr, signalled, 0, all_stages};
    const VkCommandBufferSubmitInfo work = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr, current.buffer};
    const VkSubmitInfo2 info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO_2,
                                .waitSemaphoreInfoCount = waited != VK_NULL_HANDLE ? 1U : 0U,
                                .pWaitSemaphoreInfos = &before,
                                .commandBufferInfoCount = 1,
                                .pCommandBufferInfos = &work,
                                .signalSemaphoreInfoCount = signalled != VK_NULL_HANDLE ? 1U : 0U,
                                .pSignalSemaphoreInfos = &after};
    VULKAN_CALL(vk_, vkResetFences, context_.device(), 1, &current.fence);
    VULKAN_CALL(vk_, vkQueueSubmit2, context_.queue(), 1, &info, current.fence);
    return submitted_++;
}

void Commands::wait(std::uint64_t submission) {
    // An older one was waited for when its command buffer was taken again.
    if (submission + frames_in_flight >= submitted_) {
        const Turn& its = turns_[submission % frames_in_flight];
        VULKAN_CALL(vk_, vkWaitForFences, context_.device(), 1, &its.fence, VK_TRUE, UINT64_MAX);
    }
}

}  // namespace example::vulkan
