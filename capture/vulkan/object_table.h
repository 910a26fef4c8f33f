// The program's buffers, images, views and samplers, and the addresses and handles by which kernels can reach them.
#pragma once

#include <functional>
#include <unordered_set>

#include "capture/vulkan/device_resource.h"
#include "capture/vulkan/image_reader.h"

namespace d4r::capture::vulkan {

class Session;

// Not thread-safe: the recorder's lock guards it. It costs little until index() is called.
class ObjectTable {
public:
    // What the layer has made over an image, which must go just before the image does.
    using Readers = std::vector<std::shared_ptr<ImageReader>>;

    ObjectTable(const Device& device, Session& session) : device_(device), session_(session) {}
    ~ObjectTable();
    ObjectTable(const ObjectTable&) = delete;
    ObjectTable& operator=(const ObjectTable&) = delete;

    void add(VkBuffer buffer, const VkBufferCreateInfo& info);
    void add(VkImage image, const VkImageCreateInfo& info);
    void add(VkImageView view, const VkImageViewCreateInfo& info);
    void add(VkSampler sampler, const VkSamplerCreateInfo& info);
    void add(VkSwapchainKHR swapchain, const VkSwapchainCreateInfoKHR& info);
    void add(VkSwapchainKHR swapchain, std::span<const VkImage> images);
    void bind(VkBuffer buffer, VkDeviceMemory memory, std::uint64_t offset);
    void bind(VkImage image, VkDeviceMemory memory, std::uint64_t offset);

    void add_address(VkBuffer buffer, std::uint64_t address);
    void add_address(VkImageView view, std::uint64_t address, std::uint64_t size);
    void add_handle(const VkImageViewHandleInfoNVX& info, std::uint64_t handle);

    void remove(VkBuffer buffer);
    Readers remove(VkImage image);
    Readers remove(VkSwapchainKHR swapchain);
    void remove(VkImageView view);
    void remove(VkSampler sampler) { samplers_.erase(sampler); }
    void remove(VkDeviceMemory memory);

    // Buffers that overlap are one resource in it.
    std::shared_ptr<const ResourceIndex> index();
    // For an image in the present index. Throws Error.
    const ImageReader& reader_of(VkImage image);

private:
    struct AddressRange {
        std::uint64_t address = 0;
        Backing backing;
        const char* obstacle = "";
    };
    struct ImageEntry {
        VkImageCreateInfo info{};
        Backing backing;
        bool has_had_handle = false;
        ResourcePointer resource;
        Reading best_reading;
        Readers readers;
    };
    struct SwapchainEntry {
        VkImageCreateInfo info{};
        std::vector<VkImage> images;
    };
    struct ViewEntry {
        VkImageViewCreateInfo info{};
        bool limits_usage = false;
        bool has_had_handle = false;
    };
    struct SamplerEntry {
        Sampler sampler;
        std::string obstacle;

        friend bool operator==(const SamplerEntry&, const SamplerEntry&) = default;
    };
    struct HandleEntry {
        VkImage image = nullptr;
        VkImageView view = nullptr;
        // Samplers with equal state share their handles, so one can outlive the sampler that it was asked for with.
        std::optional<SamplerEntry> sampler;
        VkDescriptorType type{};
    };

    void remove_handles(const std::function<bool(const HandleEntry&)>& matches);
    void index_buffers(ResourceIndex& index);
    LiveObject describe(const HandleEntry& handle, std::unordered_set<VkImage>& described);

    const Device& device_;
    Session& session_;
    std::unordered_map<VkBuffer, AddressRange> buffers_;  // those that may have an address
    // An address that was asked of a view lasts as long as the image: DXVK makes a view just to ask.
    std::unordered_multimap<VkImage, AddressRange> image_addresses_;
    std::unordered_map<VkImage, ImageEntry> images_;
    std::unordered_map<VkSwapchainKHR, SwapchainEntry> swapchains_;
    std::unordered_map<VkImageView, ViewEntry> views_;
    std::unordered_map<VkSampler, SamplerEntry> samplers_;
    std::map<std::pair<ObjectHandle, ObjectKind>, HandleEntry> handles_;

    std::map<DeviceAddress, ResourcePointer> buffer_resources_;  // of the last index
    std::shared_ptr<const ResourceIndex> index_;                 // null after a change
};

}  // namespace d4r::capture::vulkan
