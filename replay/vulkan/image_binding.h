// A texture or surface object behind one of a shader's descriptors.
#pragma once

#include "replay/vulkan/image_formats.h"
#include "replay/vulkan/resource.h"

namespace d4r::replay::vulkan {

// Every Refusal from here names the binding and the object.
class ImageBinding {
public:
    // Enough for one texel of any format on each face of a cube.
    static constexpr std::uint64_t blank_bytes = 6 * 16;

    // Checks the object against the declaration, and tells its mirror what is needed of it. With no object, the
    // resource is blank_bytes of zeros, and the image is one texel of the declared type.
    ImageBinding(Device& device, const Descriptor& descriptor, DeviceResource& resource, const ImageObject* object);

    // Call once all of a plan's bindings have been constructed, since each may replace an image that others share.
    void write_descriptor(VkDescriptorSet set, std::uint32_t index);

    void record_before_dispatch();
    void record_after_dispatch();

private:
    void lay_out_object(const ImageObject& object);
    void lay_out_blank();
    void choose_part(const ResourceView& view);
    void check_format_features() const;
    void create_views();
    bool is_texel_buffer() const { return descriptor_.image.dimension == spv::DimBuffer; }

    Device& device_;
    const Descriptor& descriptor_;
    DeviceResource& resource_;
    std::string context_;
    Sampler recorded_sampler_;
    const ImageFormat* format_ = nullptr;
    MirrorShape shape_;
    VkImageSubresourceRange part_{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    Mirror* mirror_ = nullptr;  // null for a texel buffer, which reads the resource's buffer itself
    Owned<VkImageView> image_view_;
    Owned<VkBufferView> buffer_view_;
    Owned<VkSampler> sampler_;
};

}  // namespace d4r::replay::vulkan
