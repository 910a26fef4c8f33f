// The hooks for memory, buffers, images, views and samplers. None changes what the program asks for.
#include "capture/vulkan/device_recorder.h"
#include "capture/vulkan/hooks.h"

namespace d4r::capture::vulkan {
namespace {

template <auto call, typename Info, typename Handle>
VkResult create_object(VkDevice handle, const Info* info, const VkAllocationCallbacks* allocator,
                       Handle* made) noexcept {
    const Device& device = device_of(handle);
    const VkResult result = (device.next.*call)(handle, info, allocator, made);
    if (result == VK_SUCCESS) {
        device.recorder->change_objects([&](ObjectTable& objects) { objects.add(*made, *info); });
    }
    return result;
}

// For what no gate uses.
template <auto call, typename Handle>
void destroy_object(VkDevice handle, Handle object, const VkAllocationCallbacks* allocator) noexcept {
    const Device& device = device_of(handle);
    device.recorder->change_objects([&](ObjectTable& objects) { objects.remove(object); });
    (device.next.*call)(handle, object, allocator);
}

template <auto call, typename Handle>
void retire_object(VkDevice handle, Handle object, const VkAllocationCallbacks* allocator) noexcept {
    const Device& device = device_of(handle);
    auto readers = std::make_shared<ObjectTable::Readers>();
    device.recorder->change_objects([&](ObjectTable& objects) {
        if constexpr (std::is_same_v<Handle, VkImage>) {
            *readers = objects.remove(object);
        } else {
            objects.remove(object);
        }
    });
    const auto callbacks = allocator != nullptr ? std::optional(*allocator) : std::nullopt;
    device.recorder->retire([&device, object, callbacks, readers] {
        readers->clear();
        (device.next.*call)(device.handle, object, callbacks ? &*callbacks : nullptr);
    });
}

VkResult allocate_memory(VkDevice handle, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* allocator,
                         VkDeviceMemory* made) noexcept {
    const Device& device = device_of(handle);
    device.recorder->destroy_retired();
    return device.next.vkAllocateMemory(handle, info, allocator, made);
}

template <auto call, typename Handle>
VkResult bind_one(VkDevice handle, Handle object, VkDeviceMemory memory, VkDeviceSize offset) noexcept {
    const Device& device = device_of(handle);
    device.recorder->change_objects([&](ObjectTable& objects) { objects.bind(object, memory, offset); });
    return (device.next.*call)(handle, object, memory, offset);
}

template <auto call, auto member, typename Binding>
VkResult bind_several(VkDevice handle, std::uint32_t count, const Binding* bindings) noexcept {
    const Device& device = device_of(handle);
    device.recorder->change_objects([&](ObjectTable& objects) {
        for (const Binding& binding : std::span(bindings, count)) {
            objects.bind(binding.*member, binding.memory, binding.memoryOffset);
        }
    });
    return (device.next.*call)(handle, count, bindings);
}

template <auto call>
VkDeviceAddress get_buffer_address(VkDevice handle, const VkBufferDeviceAddressInfo* info) noexcept {
    const Device& device = device_of(handle);
    const VkDeviceAddress address = (device.next.*call)(handle, info);
    device.recorder->change_objects([&](ObjectTable& objects) { objects.add_address(info->buffer, address); });
    return address;
}

VkResult get_view_address(VkDevice handle, VkImageView view, VkImageViewAddressPropertiesNVX* range) noexcept {
    const Device& device = device_of(handle);
    const VkResult result = device.next.vkGetImageViewAddressNVX(handle, view, range);
    if (result == VK_SUCCESS) {
        device.recorder->change_objects(
            [&](ObjectTable& objects) { objects.add_address(view, range->deviceAddress, range->size); });
    }
    return result;
}

template <auto call, typename Value>
Value get_view_handle(VkDevice handle, const VkImageViewHandleInfoNVX* info) noexcept {
    const Device& device = device_of(handle);
    const Value value = (device.next.*call)(handle, info);
    if (info->descriptorType == VK_DESCRIPTOR_TYPE_SAMPLER) {
        device.recorder->note_unseen_handles();
    } else {
        device.recorder->change_objects([&](ObjectTable& objects) { objects.add_handle(*info, value); });
    }
    return value;
}

std::uint64_t combine_heap_indices(VkDevice handle, std::uint64_t view, std::uint64_t sampler) noexcept {
    const Device& device = device_of(handle);
    device.recorder->note_unseen_handles();
    return device.next.vkGetDeviceCombinedImageSamplerIndexNVX(handle, view, sampler);
}

VkResult get_swapchain_images(VkDevice handle, VkSwapchainKHR swapchain, std::uint32_t* count,
                              VkImage* images) noexcept {
    const Device& device = device_of(handle);
    const VkResult result = device.next.vkGetSwapchainImagesKHR(handle, swapchain, count, images);
    if (result >= VK_SUCCESS && images != nullptr) {
        device.recorder->change_objects([&](ObjectTable& objects) { objects.add(swapchain, {images, *count}); });
    }
    return result;
}

// This cannot be put off, since the window may go next.
void destroy_swapchain_object(VkDevice handle, VkSwapchainKHR swapchain,
                              const VkAllocationCallbacks* allocator) noexcept {
    const Device& device = device_of(handle);
    ObjectTable::Readers readers;
    device.recorder->change_objects([&](ObjectTable& objects) { readers = objects.remove(swapchain); });
    if (!readers.empty()) {
        device.recorder->stop_gates();
        readers.clear();
    }
    device.next.vkDestroySwapchainKHR(handle, swapchain, allocator);
}

}  // namespace

// For a hook whose first template argument is the function that it stands in for.
#define D4R_HOOK_OVER(name, hook, ...) D4R_HOOK(name, hook<&DeviceCalls::name __VA_OPT__(, ) __VA_ARGS__>)

std::span<const Hook> object_hooks() {
    static const Hook hooks[] = {
        D4R_HOOK_OVER(vkCreateBuffer, create_object),
        D4R_HOOK_OVER(vkCreateImage, create_object),
        D4R_HOOK_OVER(vkCreateImageView, create_object),
        D4R_HOOK_OVER(vkCreateSampler, create_object),
        D4R_HOOK_OVER(vkCreateSwapchainKHR, create_object),
        D4R_HOOK_OVER(vkDestroyBuffer, retire_object),
        D4R_HOOK_OVER(vkDestroyImage, retire_object),
        D4R_HOOK_OVER(vkFreeMemory, retire_object),
        D4R_HOOK_OVER(vkDestroyImageView, destroy_object),
        D4R_HOOK_OVER(vkDestroySampler, destroy_object),
        D4R_HOOK(vkAllocateMemory, allocate_memory),
        D4R_HOOK_OVER(vkBindBufferMemory, bind_one),
        D4R_HOOK_OVER(vkBindImageMemory, bind_one),
        D4R_HOOK_OVER(vkBindBufferMemory2, bind_several, &VkBindBufferMemoryInfo::buffer),
        D4R_HOOK_OVER(vkBindBufferMemory2KHR, bind_several, &VkBindBufferMemoryInfo::buffer),
        D4R_HOOK_OVER(vkBindImageMemory2, bind_several, &VkBindImageMemoryInfo::image),
        D4R_HOOK_OVER(vkBindImageMemory2KHR, bind_several, &VkBindImageMemoryInfo::image),
        D4R_HOOK_OVER(vkGetBufferDeviceAddress, get_buffer_address),
        D4R_HOOK_OVER(vkGetBufferDeviceAddressKHR, get_buffer_address),
        D4R_HOOK_OVER(vkGetBufferDeviceAddressEXT, get_buffer_address),
        D4R_HOOK(vkGetImageViewAddressNVX, get_view_address),
        D4R_HOOK_OVER(vkGetImageViewHandleNVX, get_view_handle),
        D4R_HOOK_OVER(vkGetImageViewHandle64NVX, get_view_handle),
        D4R_HOOK(vkGetDeviceCombinedImageSamplerIndexNVX, combine_heap_indices),
        D4R_HOOK(vkGetSwapchainImagesKHR, get_swapchain_images),
        D4R_HOOK(vkDestroySwapchainKHR, destroy_swapchain_object),
    };
    return hooks;
}

#undef D4R_HOOK_OVER

}  // namespace d4r::capture::vulkan
