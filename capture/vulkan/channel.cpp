// The host's side of a mailbox, and the command buffers that go ahead of the program's.
#include "capture/vulkan/channel.h"

#include <xmmintrin.h>

#include <atomic>
#include <utility>

namespace d4r::capture::vulkan {
namespace {

// The processor holds stores to a device's memory back, to combine them, until it meets a fence.
void reply(std::uint32_t& place, std::uint32_t value) {
    std::atomic_ref(place).store(value, std::memory_order_release);
    _mm_sfence();
}

}  // namespace

Channel::Channel(const Device& device, VkQueue queue, std::uint64_t number)
    : device_(device),
      number_(number),
      workspace_(device, sizeof(gate::Workspace), OwnBuffer::Place::device),
      mailbox_buffer_(device, sizeof(gate::Mailbox), OwnBuffer::Place::host),
      replies_buffer_(device, sizeof(gate::Replies), OwnBuffer::Place::mapped_device),
      mailbox_(*static_cast<gate::Mailbox*>(mailbox_buffer_.mapped())),
      replies_(*static_cast<gate::Replies*>(replies_buffer_.mapped())) {
    std::memset(mailbox_buffer_.mapped(), 0, offsetof(gate::Mailbox, chunks));
    reply(replies_.taken_messages, 0);
    reply(replies_.is_closed, 0);
    const VkCommandPoolCreateInfo info{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                       VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, device.family_of(queue)};
    D4R_REQUIRE(device, vkCreateCommandPool, device.handle, &info, nullptr, &pool_);
}

Channel::~Channel() {
    device_.next.vkDestroyCommandPool(device_.handle, pool_, nullptr);
}

void Channel::close(const std::string& reason) {
    const std::lock_guard lock(mutex_);
    if (std::atomic_ref(mailbox_.is_closed).exchange(1) == 0) {
        why_closed_ = reason;
    }
    reply(replies_.is_closed, 1);
}

bool Channel::is_closed() const {
    return std::atomic_ref(mailbox_.is_closed).load() != 0;
}

std::string Channel::why_closed() {
    const std::lock_guard lock(mutex_);
    return why_closed_.empty() ? "the GPU waited too long for the layer to take its data" : why_closed_;
}

void Channel::give_back(VkCommandBuffer commands) {
    const std::lock_guard lock(mutex_);
    idle_commands_.push_back(commands);
}

const OwnBuffer& Channel::table_of_at_least(std::uint64_t size) {
    constexpr std::uint64_t smallest = 64 << 10;
    if (tables_.empty() || tables_.back().size() < size) {
        tables_.emplace_back(device_, std::bit_ceil(std::max(size, smallest)), OwnBuffer::Place::device);
    }
    return tables_.back();
}

VkCommandBuffer Channel::begin_commands() {
    VkCommandBuffer commands = nullptr;
    if (const std::lock_guard lock(mutex_); !idle_commands_.empty()) {
        commands = idle_commands_.back();
        idle_commands_.pop_back();
    }
    if (commands == nullptr) {
        const VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_,
                                               VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
        D4R_REQUIRE(device_, vkAllocateCommandBuffers, device_.handle, &info, &commands);
        require(device_.adopt(device_.handle, commands), "vkSetDeviceLoaderData");
    }
    const VkCommandBufferBeginInfo once{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                        VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    D4R_REQUIRE(device_, vkBeginCommandBuffer, commands, &once);
    if (!std::exchange(is_workspace_cleared_, true)) {
        device_.next.vkCmdFillBuffer(commands, workspace_.handle(), 0, VK_WHOLE_SIZE, 0);
    }
    return commands;
}

const gate::Message* Channel::next_message() const {
    gate::Message& message = mailbox_.messages[taken_ % gate::mailbox_places];
    return std::atomic_ref(message.number).load(std::memory_order_acquire) == taken_ + 1 ? &message : nullptr;
}

ByteView Channel::chunk_of_message(std::uint64_t size) const {
    return slice(ByteView(std::as_bytes(std::span(mailbox_.chunks[taken_ % gate::mailbox_places]))), 0, size);
}

void Channel::drop_message() {
    reply(replies_.taken_messages, ++taken_);
}

}  // namespace d4r::capture::vulkan
