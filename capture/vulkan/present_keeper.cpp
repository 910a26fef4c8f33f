// An image that cannot be copied at once is left out with a message: the present never waits for the archive.
#include "capture/vulkan/present_keeper.h"

#include <algorithm>

#include "capture/settings.h"
#include "formats/error.h"

namespace d4r::capture::vulkan {
namespace {

constexpr std::uint64_t most_presented_bytes = std::uint64_t{1} << 30;  // in the slots of one device
constexpr std::size_t most_present_slots = 256;                         // each is one of the device's allocations

bool family_can_copy(const Device& device, std::uint32_t family) {
    std::uint32_t count = family + 1;
    std::vector<VkQueueFamilyProperties> families(count);
    device.instance->next.vkGetPhysicalDeviceQueueFamilyProperties(device.physical, &count, families.data());
    return (families[family].queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT)) != 0;
}

}  // namespace

Presents::~Presents() {
    for (const Lent& lent : slots_) {
        lent.slot->wait(present_patience_nanoseconds);
        if (const std::shared_ptr<SwapchainCopy> copy = lent.copy.lock()) {
            copy->leave_device();
        }
    }
}

void Presents::say_once(const std::string& reason) {
    if (said_.insert(reason).second) {
        report("a presented image cannot be kept: " + reason);
    }
}

std::string Presents::obstacle_to(const VkSwapchainCreateInfoKHR& info) const {
    if (!PresentedLayout::of(info)) {
        return text("its swapchain has VkFormat {}, which is not supported", static_cast<int>(info.imageFormat));
    }
    if ((info.flags & VK_SWAPCHAIN_CREATE_PROTECTED_BIT_KHR) != 0 ||
        info.presentMode == VK_PRESENT_MODE_SHARED_DEMAND_REFRESH_KHR ||
        info.presentMode == VK_PRESENT_MODE_SHARED_CONTINUOUS_REFRESH_KHR) {
        return "its swapchain is protected, or shares its image with the display";
    }
    VkSurfaceCapabilitiesKHR surface{};
    device_.instance->next.vkGetPhysicalDeviceSurfaceCapabilitiesKHR(device_.physical, info.surface, &surface);
    return (surface.supportedUsageFlags & VK_IMAGE_USAGE_TRANSFER_SRC_BIT) != 0 ? "" : "its surface allows no copies";
}

VkResult Presents::create_swapchain(VkSwapchainCreateInfoKHR info, const VkAllocationCallbacks* allocator,
                                    VkSwapchainKHR* handle) noexcept {
    VkResult result = VK_ERROR_OUT_OF_HOST_MEMORY;
    try {
        const std::string obstacle = obstacle_to(info);
        info.imageUsage |= obstacle.empty() ? VK_IMAGE_USAGE_TRANSFER_SRC_BIT : 0;
        result = device_.recorded.vkCreateSwapchainKHR(device_.handle, &info, allocator, handle);
        const std::lock_guard lock(mutex_);
        const std::optional<PresentedLayout> layout = PresentedLayout::of(info);
        if (result == VK_SUCCESS && obstacle.empty() && layout) {
            std::uint32_t count = 0;
            device_.next.vkGetSwapchainImagesKHR(device_.handle, *handle, &count, nullptr);
            std::vector<VkImage> images(count);
            device_.next.vkGetSwapchainImagesKHR(device_.handle, *handle, &count, images.data());
            swapchains_[*handle] = {*layout, std::move(images), std::vector<VkSemaphore>(count)};
        } else if (result == VK_SUCCESS) {
            say_once(obstacle);
        }
    } catch (const std::exception& error) {
        report(error.what());
    }
    return result;
}

void Presents::destroy_swapchain(VkSwapchainKHR handle, const VkAllocationCallbacks* allocator) noexcept {
    const std::lock_guard lock(mutex_);
    // The program has waited for its own use of the images, and knows nothing of the copies.
    for (const Lent& lent : slots_) {
        lent.slot->wait(present_patience_nanoseconds);
    }
    device_.recorded.vkDestroySwapchainKHR(device_.handle, handle, allocator);
    if (const auto swapchain = swapchains_.extract(handle)) {
        for (VkSemaphore semaphore : swapchain.mapped().semaphores) {
            device_.next.vkDestroySemaphore(device_.handle, semaphore, nullptr);
        }
    }
}

Presents::Lent& Presents::free_slot(std::uint32_t family, std::uint64_t bytes) {
    const auto is_free = [](const Lent& lent) {
        return lent.slot.use_count() == 1 && lent.slot->wait(0) == VK_SUCCESS;
    };
    std::erase_if(slots_, [&](const Lent& lent) { return !lent.slot->suits(family, bytes) && is_free(lent); });
    std::uint64_t total = bytes;
    for (Lent& lent : slots_) {
        if (lent.slot->suits(family, bytes) && is_free(lent)) {
            return lent;
        }
        total += lent.slot->bytes().size();
    }
    if (total > most_presented_bytes || slots_.size() == most_present_slots) {
        fail("the archive's writing has fallen too far behind");
    }
    if (!family_can_copy(device_, family)) {
        fail("its queue cannot copy");
    }
    return slots_.emplace_back(Lent{std::make_shared<PresentSlot>(device_, family, bytes)});
}

VkSemaphore Presents::start(const std::shared_ptr<SwapchainCopy>& copy, VkQueue queue, const VkPresentInfoKHR& present,
                            Swapchain& swapchain, std::uint32_t image) {
    VkSemaphore& copied = swapchain.semaphores.at(image);
    const VkSemaphoreCreateInfo plain = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    if (copied == VK_NULL_HANDLE &&
        device_.next.vkCreateSemaphore(device_.handle, &plain, nullptr, &copied) != VK_SUCCESS) {
        copied = VK_NULL_HANDLE;
        fail("vkCreateSemaphore failed");
    }
    const ImageShape& shape = swapchain.layout.image.shape;
    Lent& lent = free_slot(device_.family_of(queue), shape.byte_size());
    lent.slot->submit(queue, {present.pWaitSemaphores, present.waitSemaphoreCount}, swapchain.images[image], shape,
                      copied);
    lent.copy = copy;
    copy->start(lent.slot);
    return copied;
}

VkSemaphore Presents::copy_if_taken(VkQueue queue, const VkPresentInfoKHR& present, PresentListener offer) noexcept {
    const std::lock_guard lock(mutex_);
    Swapchain* largest = nullptr;
    std::uint32_t image = 0;
    const auto area = [](const Swapchain& of) {
        return std::uint64_t{of.layout.image.shape.width} * of.layout.image.shape.height;
    };
    for (std::uint32_t index = 0; index < present.swapchainCount; ++index) {
        const auto found = swapchains_.find(present.pSwapchains[index]);
        if (found != swapchains_.end() && (largest == nullptr || area(found->second) > area(*largest))) {
            largest = &found->second;
            image = present.pImageIndices[index];
        }
    }
    const auto copy = largest != nullptr ? std::make_shared<SwapchainCopy>(largest->layout) : nullptr;
    if (!offer(copy) || largest == nullptr) {
        return VK_NULL_HANDLE;
    }
    try {
        return start(copy, queue, present, *largest, image);
    } catch (const std::exception& error) {
        copy->abandon();
        say_once(error.what());
        return VK_NULL_HANDLE;
    }
}

}  // namespace d4r::capture::vulkan
