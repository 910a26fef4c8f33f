// The rig's commands: launches, barriers, submissions and copies to and from the host.
#include <algorithm>
#include <array>

#include "formats/vulkan/images.h"
#include "tests/support/vulkan/rig.h"

namespace d4r::test::vulkan {
namespace {

constexpr VkPipelineStageFlags all_commands = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
constexpr VkAccessFlags any_access = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;

VkImageViewHandleInfoNVX handle_info(VkImageView view, VkSampler sampler) {
    return {VK_STRUCTURE_TYPE_IMAGE_VIEW_HANDLE_INFO_NVX, nullptr, view,
            sampler != nullptr ? VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER : VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, sampler};
}

// A host buffer for the length of one copy.
struct Staging : Buffer {
    Staging(Rig& owner, VkDeviceSize bytes) : Buffer(owner.host_buffer(bytes)), rig(owner) {}
    // NOLINTNEXTLINE(bugprone-exception-escape): release() throws only for an object that is not the rig's
    ~Staging() {
        rig.release(handle);
        rig.release(memory);
    }

    Rig& rig;
};

}  // namespace

void Arguments::add(const void* value, std::size_t size, std::size_t alignment) {
    offsets.push_back(round_up(block.size(), alignment));
    block.resize(offsets.back() + size);
    std::memcpy(&block[offsets.back()], value, size);
}

std::uint32_t Rig::handle(VkImageView view, VkSampler sampler) const {
    const VkImageViewHandleInfoNVX info = handle_info(view, sampler);
    return D4R_VK(*this, vkGetImageViewHandleNVX)(device, &info);
}

std::uint64_t Rig::handle64(VkImageView view, VkSampler sampler) const {
    const VkImageViewHandleInfoNVX info = handle_info(view, sampler);
    return reinterpret_cast<d4r::vulkan::GetImageViewHandle64>(find("vkGetImageViewHandle64NVX"))(device, &info);
}

VkCommandBuffer Rig::begin_in(VkCommandPool pool, VkCommandBufferLevel level) const {
    const VkCommandBufferAllocateInfo request{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool, level, 1};
    VkCommandBuffer commands = nullptr;
    D4R_VK_CHECK(*this, vkAllocateCommandBuffers, device, &request, &commands);
    const VkCommandBufferInheritanceInfo inherited{VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
    const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                        VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, &inherited};
    D4R_VK_CHECK(*this, vkBeginCommandBuffer, commands, &info);
    return commands;
}

VkCommandBuffer Rig::begin(std::uint32_t queue, VkCommandBufferLevel level) {
    return begin_in(command_pool(queue), level);
}

void Rig::end(VkCommandBuffer commands) const {
    D4R_VK_CHECK(*this, vkEndCommandBuffer, commands);
}

void Rig::launch(VkCommandBuffer commands, VkCuFunctionNVX function, const LaunchShape& shape,
                 const Arguments& arguments, ArgumentStyle style) const {
    VkCuLaunchInfoNVX info{.sType = VK_STRUCTURE_TYPE_CU_LAUNCH_INFO_NVX,
                           .function = function,
                           .gridDimX = shape.grid.x,
                           .gridDimY = shape.grid.y,
                           .gridDimZ = shape.grid.z,
                           .blockDimX = shape.block.x,
                           .blockDimY = shape.block.y,
                           .blockDimZ = shape.block.z,
                           .sharedMemBytes = shape.dynamic_shared_bytes};
    const std::size_t size = arguments.block.size();
    const std::array<const void*, 5> extras{reinterpret_cast<const void*>(1), arguments.block.data(),
                                            reinterpret_cast<const void*>(2), &size, nullptr};
    std::vector<const void*> values;
    if (style == ArgumentStyle::block) {
        info.extraCount = 1;
        info.pExtras = extras.data();
    } else {
        for (const std::size_t offset : arguments.offsets) {
            values.push_back(&arguments.block[offset]);
        }
        info.paramCount = values.size();
        info.pParams = values.data();
    }
    D4R_VK(*this, vkCmdCuLaunchKernelNVX)(commands, &info);
}

void Rig::barrier(VkCommandBuffer commands) const {
    const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                              any_access | VK_ACCESS_HOST_READ_BIT};
    const auto record = D4R_VK(*this, vkCmdPipelineBarrier);
    record(commands, all_commands, all_commands | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &all, 0, nullptr, 0, nullptr);
}

void Rig::transition(VkCommandBuffer commands, const Image& image, VkImageLayout from, VkImageLayout to) const {
    const VkImageMemoryBarrier change{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                      .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                      .dstAccessMask = any_access,
                                      .oldLayout = from,
                                      .newLayout = to,
                                      .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                      .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                      .image = image.handle,
                                      .subresourceRange = image.whole()};
    D4R_VK(*this, vkCmdPipelineBarrier)(commands, all_commands, all_commands, 0, 0, nullptr, 0, nullptr, 1, &change);
}

void Rig::submit(const std::vector<VkCommandBuffer>& commands, std::uint32_t queue, const std::vector<Signal>& waits,
                 const std::vector<Signal>& signals) const {
    std::vector<VkSemaphore> semaphores;
    std::vector<std::uint64_t> values;
    for (const std::vector<Signal>* list : {&waits, &signals}) {
        for (const Signal& entry : *list) {
            semaphores.push_back(entry.semaphore);
            values.push_back(entry.value);
        }
    }
    const auto wait_count = static_cast<std::uint32_t>(waits.size());
    const auto signal_count = static_cast<std::uint32_t>(signals.size());
    const std::vector<VkPipelineStageFlags> stages(wait_count, all_commands);
    const VkTimelineSemaphoreSubmitInfo timelines{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                                  .waitSemaphoreValueCount = wait_count,
                                                  .pWaitSemaphoreValues = values.data(),
                                                  .signalSemaphoreValueCount = signal_count,
                                                  .pSignalSemaphoreValues = values.data() + wait_count};
    const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .pNext = &timelines,
                            .waitSemaphoreCount = wait_count,
                            .pWaitSemaphores = semaphores.data(),
                            .pWaitDstStageMask = stages.data(),
                            .commandBufferCount = static_cast<std::uint32_t>(commands.size()),
                            .pCommandBuffers = commands.data(),
                            .signalSemaphoreCount = signal_count,
                            .pSignalSemaphores = semaphores.data() + wait_count};
    D4R_VK_CHECK(*this, vkQueueSubmit, queues.at(queue).handle, 1, &info, nullptr);
}

void Rig::run(const std::function<void(VkCommandBuffer)>& record) {
    VkCommandPool pool = command_pool(0);
    VkCommandBuffer commands = begin_in(pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    barrier(commands);
    record(commands);
    barrier(commands);
    end(commands);
    submit({commands});
    D4R_VK_CHECK(*this, vkQueueWaitIdle, queues[0].handle);
    release(pool);
}

void Rig::signal(const Signal& value) const {
    const VkSemaphoreSignalInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, value.semaphore, value.value};
    D4R_VK_CHECK(*this, vkSignalSemaphore, device, &info);
}

void Rig::wait(const Signal& value) const {
    const VkSemaphoreWaitInfo info{
        VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &value.semaphore, &value.value};
    D4R_VK_CHECK(*this, vkWaitSemaphores, device, &info, UINT64_MAX);
}

void Rig::wait_idle() const {
    D4R_VK_CHECK(*this, vkDeviceWaitIdle, device);
}

void Rig::write(const Buffer& buffer, ByteView bytes) {
    const Staging staging(*this, bytes.size());
    std::ranges::copy(bytes, staging.mapped);
    const VkBufferCopy region{0, 0, bytes.size()};
    run([&](VkCommandBuffer commands) {
        D4R_VK(*this, vkCmdCopyBuffer)(commands, staging.handle, buffer.handle, 1, &region);
    });
}

Bytes Rig::read(const Buffer& buffer) {
    const Staging staging(*this, buffer.size);
    const VkBufferCopy region{0, 0, buffer.size};
    run([&](VkCommandBuffer commands) {
        D4R_VK(*this, vkCmdCopyBuffer)(commands, buffer.handle, staging.handle, 1, &region);
    });
    return {staging.mapped, staging.mapped + buffer.size};
}

void Rig::write(const Image& image, ByteView bytes, VkImageLayout layout) {
    const Staging staging(*this, d4r::vulkan::shape_of(image.info).byte_size());
    std::ranges::copy(slice(bytes, 0, staging.size), staging.mapped);
    const std::vector<VkBufferImageCopy> regions = d4r::vulkan::copy_regions(image.info, 0);
    run([&](VkCommandBuffer commands) {
        const auto copy = D4R_VK(*this, vkCmdCopyBufferToImage);
        transition(commands, image, layout, VK_IMAGE_LAYOUT_GENERAL);
        copy(commands, staging.handle, image.handle, VK_IMAGE_LAYOUT_GENERAL, regions.size(), regions.data());
        transition(commands, image, VK_IMAGE_LAYOUT_GENERAL, layout);
    });
}

Bytes Rig::read(const Image& image, VkImageLayout layout) {
    const Staging staging(*this, d4r::vulkan::shape_of(image.info).byte_size());
    const std::vector<VkBufferImageCopy> regions = d4r::vulkan::copy_regions(image.info, 0);
    run([&](VkCommandBuffer commands) {
        const auto copy = D4R_VK(*this, vkCmdCopyImageToBuffer);
        transition(commands, image, layout, VK_IMAGE_LAYOUT_GENERAL);
        copy(commands, image.handle, VK_IMAGE_LAYOUT_GENERAL, staging.handle, regions.size(), regions.data());
        transition(commands, image, VK_IMAGE_LAYOUT_GENERAL, layout);
    });
    return {staging.mapped, staging.mapped + staging.size};
}

}  // namespace d4r::test::vulkan
