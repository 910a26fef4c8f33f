// What the gates of one queue work with: a workspace, a table of jobs and a mailbox.
#pragma once

#include <deque>

#include "capture/vulkan/gate/protocol.h"
#include "capture/vulkan/own_objects.h"

namespace d4r::capture::vulkan {

// A queue runs its gates one after another, so they can share all three, and each sends only what the last did not see.
// Once a message may have been lost the channel is closed, and the queue gets a new one.
class Channel {
public:
    // Throws Error.
    Channel(const Device& device, VkQueue queue, std::uint64_t number);
    ~Channel();
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;

    std::uint64_t number() const { return number_; }
    const OwnBuffer& workspace() const { return workspace_; }
    std::uint64_t mailbox_address() const { return mailbox_buffer_.address(); }
    std::uint64_t replies_address() const { return replies_buffer_.address(); }

    // Any thread may call these. The first reason stays.
    void close(const std::string& reason);
    bool is_closed() const;
    std::string why_closed();
    void give_back(VkCommandBuffer commands);

    // For the thread that submits to the queue. These throw Error.
    const OwnBuffer& table_of_at_least(std::uint64_t size);
    VkCommandBuffer begin_commands();

    // For the collector. Null while the next message has not come.
    const gate::Message* next_message() const;
    ByteView chunk_of_message(std::uint64_t size) const;
    void drop_message();

private:
    const Device& device_;
    std::uint64_t number_;
    OwnBuffer workspace_;
    OwnBuffer mailbox_buffer_;
    OwnBuffer replies_buffer_;
    gate::Mailbox& mailbox_;
    gate::Replies& replies_;
    std::deque<OwnBuffer> tables_;  // each at least twice the one before, which the queue may still be using
    VkCommandPool pool_ = nullptr;
    bool is_workspace_cleared_ = false;
    std::uint32_t taken_ = 0;

    std::mutex mutex_;
    std::string why_closed_;
    std::vector<VkCommandBuffer> idle_commands_;
};

}  // namespace d4r::capture::vulkan
