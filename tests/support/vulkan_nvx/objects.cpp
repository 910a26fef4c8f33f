// Follows memory, buffers, images, views and samplers, and gives out their addresses and handles.
#include <sys/mman.h>

#include <algorithm>

#include "tests/support/vulkan_nvx/device.h"

namespace d4r::test::nvx {
namespace {

constexpr std::uint64_t lowest_address = 0x800'0000;
constexpr std::uint64_t page_bytes = 0x1'0000;
// What new memory holds, so that nothing can count on zeros.
constexpr std::byte fresh_byte{0xcd};
// As on an H100.
constexpr std::uint32_t first_view = 8;
constexpr std::uint32_t first_sampler = 1;

std::uint32_t take_index(std::set<std::uint32_t>& taken, std::uint32_t first) {
    std::uint32_t index = first;
    while (!taken.insert(index).second) {
        ++index;
    }
    return index;
}

VkResult allocate_memory(VkDevice handle, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* allocator,
                         VkDeviceMemory* made) {
    Device& device = device_of(handle);
    const auto memory = std::make_shared<Memory>();
    VkMemoryAllocateInfo passed = *info;
    VkImportMemoryHostPointerInfoEXT import{VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, nullptr,
                                            VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT};
    const auto has = [&](VkStructureType type) { return vulkan::find_in_chain<void>(info->pNext, type) != nullptr; };
    if (!has(import.sType) && !has(VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR) &&
        !has(VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO)) {
        memory->pages = std::make_unique<LowPages>(info->allocationSize);
        import.pHostPointer = memory->pages->bytes.data();
        passed.pNext = &import;
        std::ranges::fill(memory->pages->bytes, fresh_byte);
    }
    if (const VkResult result = D4R_BELOW(device, vkAllocateMemory)(handle, &passed, allocator, made);
        result != VK_SUCCESS) {
        return result;
    }
    // Mapping costs lavapipe nothing, and the pointer outlasts it.
    void* start = nullptr;
    D4R_BELOW(device, vkMapMemory)(handle, *made, 0, VK_WHOLE_SIZE, 0, &start);
    D4R_BELOW(device, vkUnmapMemory)(handle, *made);
    memory->bytes = {static_cast<std::byte*>(start), info->allocationSize};
    const std::lock_guard lock(device.mutex);
    device.memories[*made] = memory;
    return VK_SUCCESS;
}

void free_memory(VkDevice handle, VkDeviceMemory memory, const VkAllocationCallbacks* allocator) {
    Device& device = device_of(handle);
    const std::lock_guard lock(device.mutex);
    D4R_BELOW(device, vkFreeMemory)(handle, memory, allocator);
    device.memories.erase(memory);
    for (auto& [name, image] : device.images) {
        image.memory = image.memory == memory ? nullptr : image.memory;
    }
}

VkResult bind_buffer(VkDevice handle, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize offset) {
    Device& device = device_of(handle);
    const std::lock_guard lock(device.mutex);
    device.buffers[buffer] = device.memories.at(memory)->bytes.data() + offset;
    return D4R_BELOW(device, vkBindBufferMemory)(handle, buffer, memory, offset);
}

VkResult bind_buffers(VkDevice handle, std::uint32_t count, const VkBindBufferMemoryInfo* infos) {
    VkResult result = VK_SUCCESS;
    for (const VkBindBufferMemoryInfo& info : std::span(infos, count)) {
        result = std::min(result, bind_buffer(handle, info.buffer, info.memory, info.memoryOffset));
    }
    return result;
}

void destroy_buffer(VkDevice handle, VkBuffer buffer, const VkAllocationCallbacks* allocator) {
    Device& device = device_of(handle);
    const std::lock_guard lock(device.mutex);
    device.buffers.erase(buffer);
    D4R_BELOW(device, vkDestroyBuffer)(handle, buffer, allocator);
}

VkDeviceAddress buffer_address(VkDevice handle, const VkBufferDeviceAddressInfo* info) {
    Device& device = device_of(handle);
    const std::lock_guard lock(device.mutex);
    const auto found = device.buffers.find(info->buffer);
    if (found == device.buffers.end()) {
        stop("vkGetBufferDeviceAddress: the buffer has no memory");
    }
    return raw(address_of(found->second));
}

VkResult create_image(VkDevice handle, const VkImageCreateInfo* info, const VkAllocationCallbacks* allocator,
                      VkImage* made) {
    Device& device = device_of(handle);
    const VkResult result = D4R_BELOW(device, vkCreateImage)(handle, info, allocator, made);
    if (result == VK_SUCCESS) {
        const std::lock_guard lock(device.mutex);
        device.images[*made] = {*info};
    }
    return result;
}

void note_binding(Device& device, VkImage image, VkDeviceMemory memory, VkDeviceSize offset) {
    const std::lock_guard lock(device.mutex);
    device.images[image].memory = memory;
    device.images[image].offset = offset;
}

VkResult bind_image(VkDevice handle, VkImage image, VkDeviceMemory memory, VkDeviceSize offset) {
    Device& device = device_of(handle);
    note_binding(device, image, memory, offset);
    return D4R_BELOW(device, vkBindImageMemory)(handle, image, memory, offset);
}

VkResult bind_images(VkDevice handle, std::uint32_t count, const VkBindImageMemoryInfo* infos) {
    Device& device = device_of(handle);
    for (const VkBindImageMemoryInfo& info : std::span(infos, count)) {
        note_binding(device, info.image, info.memory, info.memoryOffset);
    }
    const auto below = D4R_BELOW(device, vkBindImageMemory2);
    return (below != nullptr ? below : D4R_BELOW(device, vkBindImageMemory2KHR))(handle, count, infos);
}

void destroy_image(VkDevice handle, VkImage image, const VkAllocationCallbacks* allocator) {
    Device& device = device_of(handle);
    const std::lock_guard lock(device.mutex);
    device.images.erase(image);
    std::erase_if(device.handles,
                  [&](const auto& entry) { return device.views.at(entry.second.view).info.image == image; });
    D4R_BELOW(device, vkDestroyImage)(handle, image, allocator);
}

VkResult create_view(VkDevice handle, const VkImageViewCreateInfo* info, const VkAllocationCallbacks* allocator,
                     VkImageView* made) {
    Device& device = device_of(handle);
    const VkResult result = D4R_BELOW(device, vkCreateImageView)(handle, info, allocator, made);
    if (result == VK_SUCCESS) {
        const std::lock_guard lock(device.mutex);
        device.views[*made] = {*info};
    }
    return result;
}

void destroy_view(VkDevice handle, VkImageView view, const VkAllocationCallbacks* allocator) {
    Device& device = device_of(handle);
    const std::lock_guard lock(device.mutex);
    for (const auto& [is_storage, index] : device.views[view].indices) {
        device.view_indices.erase(index);
    }
    device.views.erase(view);
    std::erase_if(device.handles, [&](const auto& entry) { return entry.second.view == view; });
    D4R_BELOW(device, vkDestroyImageView)(handle, view, allocator);
}

VkResult create_sampler(VkDevice handle, const VkSamplerCreateInfo* info, const VkAllocationCallbacks* allocator,
                        VkSampler* made) {
    Device& device = device_of(handle);
    const VkResult result = D4R_BELOW(device, vkCreateSampler)(handle, info, allocator, made);
    if (result == VK_SUCCESS) {
        const std::lock_guard lock(device.mutex);
        KnownSampler known;
        try {
            known.sampler = vulkan::sampler_of(*info);
        } catch (const Error&) {
            known.sampler.reset();  // Shaders may still use it.
        }
        // As on an H100, equal samplers share an index.
        for (const auto& [name, other] : device.samplers) {
            known.index = known.sampler && other.sampler == known.sampler ? other.index : known.index;
        }
        known.index = known.index != 0 ? known.index : take_index(device.sampler_indices, first_sampler);
        device.samplers[*made] = known;
    }
    return result;
}

void destroy_sampler(VkDevice handle, VkSampler sampler, const VkAllocationCallbacks* allocator) {
    Device& device = device_of(handle);
    const std::lock_guard lock(device.mutex);
    const std::uint32_t index = device.samplers[sampler].index;
    device.samplers.erase(sampler);
    const auto shares_it = [index](const auto& entry) { return entry.second.index == index; };
    if (index != 0 && std::ranges::none_of(device.samplers, shares_it)) {
        device.sampler_indices.erase(index);
        std::erase_if(device.handles, [index](const auto& entry) { return entry.first >> sampler_shift == index; });
    }
    D4R_BELOW(device, vkDestroySampler)(handle, sampler, allocator);
}

const Image& image_of(Device& device, VkImageView view) {
    const auto known = device.views.find(view);
    const auto image = known == device.views.end() ? device.images.end() : device.images.find(known->second.info.image);
    if (image == device.images.end() || image->second.memory == nullptr) {
        stop("a handle or an address is asked for what is not a view of an image in the program's memory");
    }
    return image->second;
}

std::uint32_t view_handle(VkDevice handle, const VkImageViewHandleInfoNVX* info) {
    Device& device = device_of(handle);
    const std::lock_guard lock(device.mutex);
    const Image& image = image_of(device, info->imageView);
    const bool is_storage = info->descriptorType == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
    const bool is_combined = info->descriptorType == VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
    if ((!is_storage && !is_combined && info->descriptorType != VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE) ||
        (image.info.usage & (is_storage ? VK_IMAGE_USAGE_STORAGE_BIT : VK_IMAGE_USAGE_SAMPLED_BIT)) == 0 ||
        (is_combined && !device.samplers.contains(info->sampler))) {
        stop("vkGetImageViewHandleNVX: the descriptor type lacks its sampler, or does not suit the image's usage");
    }
    View& view = device.views.at(info->imageView);
    std::uint32_t& index = view.indices[is_storage];
    index = index != 0 ? index : take_index(device.view_indices, first_view);
    const KnownSampler sampler = is_combined ? device.samplers.at(info->sampler) : KnownSampler{};
    const std::uint32_t value = index | sampler.index << sampler_shift;
    try {
        if (!is_combined || sampler.sampler) {
            device.handles[value] = {info->imageView, vulkan::object_of(image.info, view.info, info->descriptorType,
                                                                        is_combined ? &*sampler.sampler : nullptr)};
        }
    } catch (const Error&) {
        device.handles.erase(value);  // A driver gives a handle for any view. Here a kernel that uses this one faults.
    }
    return value;
}

std::uint64_t view_handle64(VkDevice handle, const VkImageViewHandleInfoNVX* info) {
    return widen_handle(view_handle(handle, info));
}

VkResult view_address(VkDevice handle, VkImageView view, VkImageViewAddressPropertiesNVX* properties) {
    Device& device = device_of(handle);
    const std::lock_guard lock(device.mutex);
    const Image& image = image_of(device, view);
    VkMemoryRequirements needs{};
    D4R_BELOW(device, vkGetImageMemoryRequirements)(handle, device.views.at(view).info.image, &needs);
    properties->deviceAddress = raw(address_of(device.memories.at(image.memory)->bytes.data() + image.offset));
    properties->size = needs.size;
    return VK_SUCCESS;
}

}  // namespace

LowPages::LowPages(std::uint64_t size) {
    const std::uint64_t length = round_up(std::max<std::uint64_t>(size, 1), page_bytes);
    for (std::uint64_t address = lowest_address; address < UINT32_MAX; address += page_bytes) {
        void* const wanted = reinterpret_cast<void*>(address);
        void* const given =
            mmap(wanted, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (given == wanted) {
            bytes = {static_cast<std::byte*>(given), size};
            return;
        }
        if (given != MAP_FAILED) {
            munmap(given, length);  // Some kernels take the address as a hint.
        }
    }
    stop(text("no room for {} below 4 GiB", byte_count_text(size)));
}

LowPages::~LowPages() {
    munmap(bytes.data(), round_up(std::max<std::uint64_t>(bytes.size(), 1), page_bytes));
}

const Hooks& object_hooks() {
    static const Hooks hooks{D4R_HOOK(vkAllocateMemory, allocate_memory),
                             D4R_HOOK(vkFreeMemory, free_memory),
                             D4R_HOOK(vkBindBufferMemory, bind_buffer),
                             D4R_HOOK(vkBindBufferMemory2, bind_buffers),
                             D4R_HOOK(vkBindBufferMemory2KHR, bind_buffers),
                             D4R_HOOK(vkDestroyBuffer, destroy_buffer),
                             D4R_HOOK(vkGetBufferDeviceAddress, buffer_address),
                             D4R_HOOK(vkGetBufferDeviceAddressKHR, buffer_address),
                             D4R_HOOK(vkGetBufferDeviceAddressEXT, buffer_address),
                             D4R_HOOK(vkCreateImage, create_image),
                             D4R_HOOK(vkBindImageMemory, bind_image),
                             D4R_HOOK(vkBindImageMemory2, bind_images),
                             D4R_HOOK(vkBindImageMemory2KHR, bind_images),
                             D4R_HOOK(vkDestroyImage, destroy_image),
                             D4R_HOOK(vkCreateImageView, create_view),
                             D4R_HOOK(vkDestroyImageView, destroy_view),
                             D4R_HOOK(vkCreateSampler, create_sampler),
                             D4R_HOOK(vkDestroySampler, destroy_sampler)};
    return hooks;
}

const Hooks& handle_hooks() {
    static const Hooks hooks{D4R_HOOK(vkGetImageViewHandleNVX, view_handle),
                             D4R_HOOK(vkGetImageViewAddressNVX, view_address),
                             {"vkGetImageViewHandle64NVX", reinterpret_cast<PFN_vkVoidFunction>(view_handle64)}};
    return hooks;
}

}  // namespace d4r::test::nvx
