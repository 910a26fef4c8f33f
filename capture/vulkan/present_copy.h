// Copies a swapchain image to host memory, between the program's drawing and its present.
#pragma once

#include <atomic>
#include <span>

#include "capture/frames/presented_copy.h"
#include "capture/vulkan/device.h"
#include "capture/vulkan/present_layout.h"

namespace d4r::capture::vulkan {

// A host buffer with the commands that fill it, for one copy at a time. Its constructor and submit() throw Error.
class PresentSlot {
public:
    PresentSlot(const Device& device, std::uint32_t family, std::uint64_t bytes);

    bool suits(std::uint32_t family, std::uint64_t bytes) const { return family == family_ && bytes == bytes_.size(); }
    // The copy waits for the present's semaphores, and then signals `copied`.
    void submit(VkQueue queue, std::span<const VkSemaphore> waits, VkImage image, const ImageShape& shape,
                VkSemaphore copied);
    // VK_SUCCESS once the last copy has arrived, and VK_TIMEOUT until then.
    VkResult wait(std::uint64_t nanoseconds) const;
    ByteView bytes() const { return bytes_; }

private:
    struct Objects {
        ~Objects();

        const Device& device;
        VkBuffer buffer = VK_NULL_HANDLE;
        VkDeviceMemory memory = VK_NULL_HANDLE;
        VkCommandPool pool = VK_NULL_HANDLE;
        VkFence fence = VK_NULL_HANDLE;
    };

    void create_buffer(std::uint64_t bytes);
    void record(VkImage image, const ImageShape& shape);

    Objects objects_;
    std::uint32_t family_;
    VkCommandBuffer commands_ = nullptr;
    ByteView bytes_;
    bool was_submitted_ = false;
};

// It is offered first, and started or abandoned after that, by the thread that presents.
class SwapchainCopy final : public PresentedCopy {
public:
    explicit SwapchainCopy(const PresentedLayout& layout) : layout_(layout) {}

    void start(std::shared_ptr<PresentSlot> slot);
    void abandon() { is_decided_ = true; }
    // Moves the texels out of the device's memory, which is about to go.
    void leave_device() noexcept;

    PresentedImage description() const noexcept override { return layout_.image; }
    bool is_ready() noexcept override;
    bool read(MutableByteView texels) noexcept override;

private:
    const PresentedLayout layout_;
    std::atomic<bool> is_decided_ = false;
    std::mutex mutex_;
    std::shared_ptr<PresentSlot> slot_;
    Bytes rescued_;
};

// How long anything waits for a copy.
inline constexpr std::uint64_t present_patience_nanoseconds = 20'000'000'000;

}  // namespace d4r::capture::vulkan
