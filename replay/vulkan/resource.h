// A resident resource. A buffer holds its bytes, an array's too; the images that shaders see are mirrors of that
// buffer.
//
// So one way of moving and comparing chunks serves everything, and any number of textures and surfaces can lie over
// the same bytes with different shapes. A mirror is refreshed only if the bytes have changed since it last was.
#pragma once

#include <list>

#include "replay/gpu/resource_name.h"
#include "replay/vulkan/memory.h"

namespace d4r::replay::vulkan {

using gpu::name_of;

// Which bytes of a resource an image holds, and in what shape.
struct MirrorShape {
    VkImageType type = VK_IMAGE_TYPE_2D;
    bool is_cube = false;
    std::uint32_t width = 1;
    std::uint32_t height = 1;
    std::uint32_t depth = 1;
    std::uint32_t layers = 1;
    std::uint32_t levels = 1;
    std::uint32_t texel_bytes = 1;
    std::uint64_t offset = 0;
    std::uint32_t row_texels = 0;  // from one row to the next; 0 if rows have no padding

    friend bool operator==(const MirrorShape&, const MirrorShape&) = default;
};

class Mirror {
public:
    Mirror(Device& device, const MirrorShape& shape) : device_(device), shape_(shape) {}

    const MirrorShape& shape() const { return shape_; }
    // A new format or usage replaces the image, so all of a plan's are allowed before the first call of image().
    void allow(VkFormat format, VkImageUsageFlags usage);
    // In the general layout, once it has been refreshed. Throws Refusal.
    VkImage image();

private:
    friend class DeviceResource;

    std::vector<VkBufferImageCopy> regions() const;

    Device& device_;
    MirrorShape shape_;
    std::vector<VkFormat> formats_;
    VkImageUsageFlags usage_ = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    Owned<VkDeviceMemory> memory_;
    Owned<VkImage> image_;
    std::uint64_t version_ = 0;  // of the resource's bytes that it holds; 0: none
};

class DeviceResource {
public:
    // Starts as zeros, once the device has finished its steps.
    DeviceResource(Device& device, Resource resource);

    const Resource& resource() const { return resource_; }
    const Buffer& buffer() const { return buffer_; }
    // The bytes as they were last uploaded or handed over.
    const Buffer& shadow() const { return shadow_; }

    void note_upload() { ++version_; }
    void note_possible_write();
    bool may_differ() const { return may_differ_; }
    // Whether the buffer may have come to differ from its shadow since the last call.
    bool take_possible_write() { return std::exchange(may_differ_, false); }

    Mirror& mirror(const MirrorShape& shape);
    // Keeps a pool with many images over it from hoarding memory. No plan may be using them.
    void drop_surplus_mirrors();
    void record_refresh(Mirror& mirror);
    void record_write_back(Mirror& mirror);

private:
    Device& device_;
    Resource resource_;
    Buffer buffer_;
    Buffer shadow_;
    std::list<Mirror> mirrors_;
    std::uint64_t version_ = 1;
    bool may_differ_ = false;
};

}  // namespace d4r::replay::vulkan
