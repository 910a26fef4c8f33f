// Records and submits the copy, and hands it to the recorder when it has arrived.
#include "capture/vulkan/present_copy.h"

#include <chrono>
#include <thread>

#include "formats/error.h"

namespace d4r::capture::vulkan {
namespace {

void require_for_present(VkResult result, const char* function) {
    if (result != VK_SUCCESS) {
        fail("{} failed with Vulkan error {}", function, static_cast<int>(result));
    }
}

#define D4R_PRESENT_CALL(name, ...) require_for_present(objects_.device.next.name(__VA_ARGS__), #name)

}  // namespace

PresentSlot::Objects::~Objects() {
    device.next.vkDestroyFence(device.handle, fence, nullptr);
    device.next.vkDestroyCommandPool(device.handle, pool, nullptr);
    device.next.vkDestroyBuffer(device.handle, buffer, nullptr);
    device.next.vkFreeMemory(device.handle, memory, nullptr);
}

PresentSlot::PresentSlot(const Device& device, std::uint32_t family, std::uint64_t bytes)
    : objects_{device}, family_(family) {
    create_buffer(bytes);
    const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = family};
    D4R_PRESENT_CALL(vkCreateCommandPool, device.handle, &pool, nullptr, &objects_.pool);
    const VkCommandBufferAllocateInfo one = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = objects_.pool, .commandBufferCount = 1};
    D4R_PRESENT_CALL(vkAllocateCommandBuffers, device.handle, &one, &commands_);
    require_for_present(device.adopt(device.handle, commands_), "adopting a command buffer");
    const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    D4R_PRESENT_CALL(vkCreateFence, device.handle, &fence, nullptr, &objects_.fence);
}

void PresentSlot::create_buffer(std::uint64_t bytes) {
    const Device& device = objects_.device;
    const VkBufferCreateInfo buffer = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = bytes, .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    D4R_PRESENT_CALL(vkCreateBuffer, device.handle, &buffer, nullptr, &objects_.buffer);
    VkMemoryRequirements needs{};
    device.next.vkGetBufferMemoryRequirements(device.handle, objects_.buffer, &needs);
    constexpr VkMemoryPropertyFlags visible =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    const std::uint32_t type = device.memory_type(needs.memoryTypeBits, visible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT)
                                   .value_or(device.memory_type(needs.memoryTypeBits, visible).value_or(0));
    const VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, type};
    D4R_PRESENT_CALL(vkAllocateMemory, device.handle, &memory, nullptr, &objects_.memory);
    D4R_PRESENT_CALL(vkBindBufferMemory, device.handle, objects_.buffer, objects_.memory, 0);
    void* mapped = nullptr;
    D4R_PRESENT_CALL(vkMapMemory, device.handle, objects_.memory, 0, VK_WHOLE_SIZE, 0, &mapped);
    bytes_ = {static_cast<const std::byte*>(mapped), bytes};
}

void PresentSlot::record(VkImage image, const ImageShape& shape) {
    const DeviceCalls& calls = objects_.device.next;
    D4R_PRESENT_CALL(vkResetCommandPool, objects_.device.handle, objects_.pool, 0);
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                            .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    D4R_PRESENT_CALL(vkBeginCommandBuffer, commands_, &begin);
    VkImageMemoryBarrier transition = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                       .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                       .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT,
                                       .oldLayout = VK_IMAGE_LAYOUT_PRESENT_SRC_KHR,
                                       .newLayout = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL,
                                       .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                       .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                       .image = image,
                                       .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    calls.vkCmdPipelineBarrier(commands_, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0,
                               nullptr, 0, nullptr, 1, &transition);
    const VkBufferImageCopy region = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                      .imageExtent = {shape.width, shape.height, 1}};
    calls.vkCmdCopyImageToBuffer(commands_, image, transition.newLayout, objects_.buffer, 1, &region);

    std::swap(transition.oldLayout, transition.newLayout);
    transition.srcAccessMask = transition.dstAccessMask = 0;
    const VkMemoryBarrier to_host = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_TRANSFER_WRITE_BIT,
                                     VK_ACCESS_HOST_READ_BIT};
    calls.vkCmdPipelineBarrier(commands_, VK_PIPELINE_STAGE_TRANSFER_BIT,
                               VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0,
                               nullptr, 1, &transition);
    D4R_PRESENT_CALL(vkEndCommandBuffer, commands_);
}

void PresentSlot::submit(VkQueue queue, std::span<const VkSemaphore> waits, VkImage image, const ImageShape& shape,
                         VkSemaphore copied) {
    record(image, shape);
    const std::vector<VkPipelineStageFlags> stages(waits.size(), VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
    const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .waitSemaphoreCount = static_cast<std::uint32_t>(waits.size()),
                               .pWaitSemaphores = waits.data(),
                               .pWaitDstStageMask = stages.data(),
                               .commandBufferCount = 1,
                               .pCommandBuffers = &commands_,
                               .signalSemaphoreCount = 1,
                               .pSignalSemaphores = &copied};
    was_submitted_ = false;
    D4R_PRESENT_CALL(vkResetFences, objects_.device.handle, 1, &objects_.fence);
    D4R_PRESENT_CALL(vkQueueSubmit, queue, 1, &info, objects_.fence);
    was_submitted_ = true;
}

VkResult PresentSlot::wait(std::uint64_t nanoseconds) const {
    const Device& device = objects_.device;
    return was_submitted_ ? device.next.vkWaitForFences(device.handle, 1, &objects_.fence, VK_TRUE, nanoseconds)
                          : VK_SUCCESS;
}

void SwapchainCopy::start(std::shared_ptr<PresentSlot> slot) {
    const std::lock_guard lock(mutex_);
    slot_ = std::move(slot);
    is_decided_ = true;
}

void SwapchainCopy::leave_device() noexcept {
    const std::lock_guard lock(mutex_);
    try {
        if (slot_ && slot_->wait(present_patience_nanoseconds) == VK_SUCCESS) {
            rescued_ = copy_of(slot_->bytes());
        }
    } catch (const std::bad_alloc&) {
        rescued_.clear();  // The recorder says that the image did not arrive.
    }
    slot_.reset();
}

bool SwapchainCopy::is_ready() noexcept {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    return lock && is_decided_ && (!slot_ || slot_->wait(0) != VK_TIMEOUT);
}

bool SwapchainCopy::read(MutableByteView texels) noexcept {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::nanoseconds(present_patience_nanoseconds);
    while (!is_ready()) {
        if (std::chrono::steady_clock::now() > deadline) {
            return false;
        }
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    const std::lock_guard lock(mutex_);
    const ByteView arrived = slot_ && slot_->wait(0) == VK_SUCCESS ? slot_->bytes() : ByteView(rescued_);
    if (arrived.size() != texels.size()) {
        return false;
    }
    layout_.convert(arrived, texels);
    return true;
}

}  // namespace d4r::capture::vulkan
