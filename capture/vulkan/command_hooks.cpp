// The hooks for modules, command buffers and submissions.
#include "capture/vulkan/device_recorder.h"
#include "capture/vulkan/hooks.h"

namespace d4r::capture::vulkan {
namespace {

template <typename Info, typename Handle>
VkResult create_kernel_object(VkDevice device, const Info* info, const VkAllocationCallbacks* allocator,
                              Handle* handle) noexcept {
    return device_of(device).recorder->kernels().create(*info, allocator, *handle);
}

template <typename Handle>
void destroy_kernel_object(VkDevice device, Handle handle, const VkAllocationCallbacks* allocator) noexcept {
    device_of(device).recorder->kernels().destroy(handle, allocator);
}

VkResult allocate_commands(VkDevice handle, const VkCommandBufferAllocateInfo* info, VkCommandBuffer* made) noexcept {
    const Device& device = device_of(handle);
    const VkResult result = device.next.vkAllocateCommandBuffers(handle, info, made);
    if (result == VK_SUCCESS) {
        device.recorder->command_buffers().add(*info, made);
    }
    return result;
}

void free_commands(VkDevice handle, VkCommandPool pool, std::uint32_t count, const VkCommandBuffer* freed) noexcept {
    const Device& device = device_of(handle);
    device.recorder->command_buffers().remove({freed, count});
    device.next.vkFreeCommandBuffers(handle, pool, count, freed);
}

void destroy_pool(VkDevice handle, VkCommandPool pool, const VkAllocationCallbacks* allocator) noexcept {
    const Device& device = device_of(handle);
    device.recorder->command_buffers().remove(pool);
    device.next.vkDestroyCommandPool(handle, pool, allocator);
}

VkResult reset_pool(VkDevice handle, VkCommandPool pool, VkCommandPoolResetFlags flags) noexcept {
    const Device& device = device_of(handle);
    device.recorder->command_buffers().reset(pool);
    return device.next.vkResetCommandPool(handle, pool, flags);
}

VkResult reset_commands(VkCommandBuffer commands, VkCommandBufferResetFlags flags) noexcept {
    const Device& device = device_of(commands);
    device.recorder->command_buffers().begin(commands, 0);
    return device.next.vkResetCommandBuffer(commands, flags);
}

VkResult begin_commands(VkCommandBuffer commands, const VkCommandBufferBeginInfo* info) noexcept {
    const Device& device = device_of(commands);
    device.recorder->command_buffers().begin(commands, info->flags);
    return device.next.vkBeginCommandBuffer(commands, info);
}

template <auto call, bool is_inside, typename... Arguments>
void cross_render_pass(VkCommandBuffer commands, Arguments... arguments) noexcept {
    const Device& device = device_of(commands);
    device.recorder->command_buffers().set_in_render_pass(commands, is_inside);
    (device.next.*call)(commands, arguments...);
}

void execute_secondaries(VkCommandBuffer commands, std::uint32_t count, const VkCommandBuffer* secondaries) noexcept {
    const Device& device = device_of(commands);
    CommandBuffers& buffers = device.recorder->command_buffers();
    RecordedLaunches launches;
    for (VkCommandBuffer secondary : std::span(secondaries, count)) {
        buffers.gather(secondary, launches);
    }
    buffers.append(commands, launches);
    device.next.vkCmdExecuteCommands(commands, count, secondaries);
}

void launch_kernel(VkCommandBuffer commands, const VkCuLaunchInfoNVX* info) noexcept {
    device_of(commands).recorder->launch(commands, *info);
}

VkCommandBuffer commands_at(const VkSubmitInfo& batch, std::uint32_t index) {
    return index < batch.commandBufferCount ? batch.pCommandBuffers[index] : nullptr;
}

VkCommandBuffer commands_at(const VkSubmitInfo2& batch, std::uint32_t index) {
    return index < batch.commandBufferInfoCount ? batch.pCommandBufferInfos[index].commandBuffer : nullptr;
}

template <auto call, typename Batch>
VkResult submit_batches(VkQueue queue, std::uint32_t count, const Batch* batches, VkFence fence) noexcept {
    const Device& device = device_of(queue);
    RecordedLaunches launches;
    for (const Batch& batch : std::span(batches, count)) {
        for (std::uint32_t index = 0; VkCommandBuffer commands = commands_at(batch, index); ++index) {
            device.recorder->command_buffers().gather(commands, launches);
        }
    }
    return device.recorder->submit(queue, launches, [&] { return (device.next.*call)(queue, count, batches, fence); });
}

}  // namespace

#define D4R_RENDER_PASS_HOOK(name, is_inside) D4R_HOOK(name, cross_render_pass<&DeviceCalls::name, is_inside>)

std::span<const Hook> command_hooks() {
    static const Hook hooks[] = {
        D4R_HOOK(vkCreateCuModuleNVX, create_kernel_object),
        D4R_HOOK(vkCreateCuFunctionNVX, create_kernel_object),
        D4R_HOOK(vkDestroyCuModuleNVX, destroy_kernel_object),
        D4R_HOOK(vkDestroyCuFunctionNVX, destroy_kernel_object),
        D4R_HOOK(vkAllocateCommandBuffers, allocate_commands),
        D4R_HOOK(vkFreeCommandBuffers, free_commands),
        D4R_HOOK(vkDestroyCommandPool, destroy_pool),
        D4R_HOOK(vkResetCommandPool, reset_pool),
        D4R_HOOK(vkResetCommandBuffer, reset_commands),
        D4R_HOOK(vkBeginCommandBuffer, begin_commands),
        D4R_RENDER_PASS_HOOK(vkCmdBeginRenderPass, true),
        D4R_RENDER_PASS_HOOK(vkCmdBeginRenderPass2, true),
        D4R_RENDER_PASS_HOOK(vkCmdBeginRenderPass2KHR, true),
        D4R_RENDER_PASS_HOOK(vkCmdBeginRendering, true),
        D4R_RENDER_PASS_HOOK(vkCmdBeginRenderingKHR, true),
        D4R_RENDER_PASS_HOOK(vkCmdEndRenderPass, false),
        D4R_RENDER_PASS_HOOK(vkCmdEndRenderPass2, false),
        D4R_RENDER_PASS_HOOK(vkCmdEndRenderPass2KHR, false),
        D4R_RENDER_PASS_HOOK(vkCmdEndRendering, false),
        D4R_RENDER_PASS_HOOK(vkCmdEndRenderingKHR, false),
        D4R_RENDER_PASS_HOOK(vkCmdEndRendering2EXT, false),
        D4R_RENDER_PASS_HOOK(vkCmdEndRendering2KHR, false),
        D4R_HOOK(vkCmdExecuteCommands, execute_secondaries),
        D4R_HOOK(vkCmdCuLaunchKernelNVX, launch_kernel),
        D4R_HOOK(vkQueueSubmit, submit_batches<&DeviceCalls::vkQueueSubmit>),
        D4R_HOOK(vkQueueSubmit2, submit_batches<&DeviceCalls::vkQueueSubmit2>),
        D4R_HOOK(vkQueueSubmit2KHR, submit_batches<&DeviceCalls::vkQueueSubmit2KHR>),
    };
    return hooks;
}

}  // namespace d4r::capture::vulkan
