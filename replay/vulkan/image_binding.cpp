// Fits a recorded image's geometry to a declaration, and makes its views.
#include "replay/vulkan/image_binding.h"

#include <algorithm>

#include "replay/vulkan/sampler.h"

namespace d4r::replay::vulkan {
namespace {

ImageType recorded_type(const ImageDescription& description) {
    const ImageShape& shape = description.shape;
    const bool is_layered = (shape.flags & ImageShape::layered) != 0;
    if (description.storage == ImageStorage::linear) {
        return {spv::DimBuffer};
    }
    if ((shape.flags & ImageShape::cubemap) != 0) {
        return {spv::DimCube, is_layered};
    }
    if (!is_layered && shape.depth != 0) {
        return {spv::Dim3D};
    }
    return {shape.height != 0 ? spv::Dim2D : spv::Dim1D, is_layered};
}

// Besides its own type, a row may be declared as an image one texel high, and a cube's faces as layers.
bool may_be_declared_as(const ImageType& recorded, const ImageType& declared) {
    if (recorded.dimension == spv::DimCube && declared.dimension == spv::Dim2D) {
        return declared.is_arrayed;
    }
    const bool is_row = recorded.dimension == spv::Dim1D || recorded.dimension == spv::DimBuffer;
    return recorded.is_arrayed == declared.is_arrayed &&
           (recorded.dimension == declared.dimension || (is_row && declared.dimension <= spv::Dim2D));
}

VkImageType image_type_of(const ImageType& type) {
    return type.dimension == spv::Dim1D   ? VK_IMAGE_TYPE_1D
           : type.dimension == spv::Dim3D ? VK_IMAGE_TYPE_3D
                                          : VK_IMAGE_TYPE_2D;
}

VkImageViewType view_type_of(const ImageType& type) {
    switch (type.dimension) {
        case spv::Dim1D: return type.is_arrayed ? VK_IMAGE_VIEW_TYPE_1D_ARRAY : VK_IMAGE_VIEW_TYPE_1D;
        case spv::Dim2D: return type.is_arrayed ? VK_IMAGE_VIEW_TYPE_2D_ARRAY : VK_IMAGE_VIEW_TYPE_2D;
        case spv::DimCube: return type.is_arrayed ? VK_IMAGE_VIEW_TYPE_CUBE_ARRAY : VK_IMAGE_VIEW_TYPE_CUBE;
        default: return VK_IMAGE_VIEW_TYPE_3D;
    }
}

VkImageUsageFlags usage_of(const Descriptor& descriptor) {
    return descriptor.is_surface() ? VK_IMAGE_USAGE_STORAGE_BIT : VK_IMAGE_USAGE_SAMPLED_BIT;
}

// A description that formats/ finds impossible is a reason to skip the launch too.
template <typename Work>
void refuse_with_context(const std::string& context, Work work) {
    try {
        work();
    } catch (const LaunchFault&) {
        throw;
    } catch (const Error& error) {
        refuse("{}: {}", context, error.what());
    }
}

}  // namespace

ImageBinding::ImageBinding(Device& device, const Descriptor& descriptor, DeviceResource& resource,
                           const ImageObject* object)
    : device_(device),
      descriptor_(descriptor),
      resource_(resource),
      context_(text("{} is {} {}", descriptor.label,
                    object != nullptr ? "the " + object->description.shape.name() : "an unbound",
                    descriptor.is_surface() ? "surface" : "texture")) {
    refuse_with_context(context_, [&] {
        if (object != nullptr) {
            lay_out_object(*object);
        } else {
            lay_out_blank();
        }
        check_format_features();
    });
    if (!is_texel_buffer()) {
        mirror_ = &resource.mirror(shape_);
        mirror_->allow(format_->format, usage_of(descriptor));
    }
}

void ImageBinding::lay_out_blank() {
    format_ = &blank_format_for(descriptor_);
    const bool is_cube = descriptor_.image.dimension == spv::DimCube;
    shape_ = {.type = image_type_of(descriptor_.image),
              .is_cube = is_cube,
              .layers = is_cube ? 6U : 1U,
              .texel_bytes = format_->texel_bytes()};
    part_.layerCount = shape_.layers;
    recorded_sampler_.flags = Sampler::normalized_coordinates | Sampler::seamless_cubemap;
}

void ImageBinding::lay_out_object(const ImageObject& object) {
    const ImageDescription& description = object.description;
    const ImageShape& shape = description.shape;
    const ImageType recorded = recorded_type(description);
    if (!may_be_declared_as(recorded, descriptor_.image)) {
        Descriptor fitting = descriptor_;
        fitting.image.dimension = recorded.dimension;
        fitting.image.is_arrayed = recorded.is_arrayed;
        refuse("declare it as {}, not {}", fitting.type_name(), descriptor_.type_name());
    }
    format_ = &format_for(description, descriptor_);
    recorded_sampler_ = description.sampler;

    const LevelExtent extent = shape.extent(0);
    const bool is_volume = recorded.dimension == spv::Dim3D;
    const bool is_pitched = description.storage == ImageStorage::pitched;
    const std::uint32_t texel_bytes = format_->texel_bytes();
    shape_ = {.type = image_type_of(descriptor_.image),
              .is_cube = recorded.dimension == spv::DimCube,
              .width = extent.width,
              .height = extent.height,
              .depth = is_volume ? extent.slices : 1,
              .layers = is_volume ? 1 : extent.slices,
              .levels = shape.level_count(),
              .texel_bytes = texel_bytes,
              .offset = object.offset,
              .row_texels = is_pitched ? static_cast<std::uint32_t>(description.row_pitch / texel_bytes) : 0};
    const bool is_bad_cube = shape_.is_cube && (extent.width != extent.height || extent.slices % 6 != 0 ||
                                                (!recorded.is_arrayed && extent.slices != 6));
    const bool is_bad_pitch = is_pitched && (shape_.row_texels < extent.width || extent.slices != 1 ||
                                             shape_.levels != 1 || description.row_pitch > INT32_MAX);
    const auto most_levels =
        static_cast<std::uint32_t>(std::bit_width(std::max({shape_.width, shape_.height, shape_.depth})));
    if (is_bad_cube || is_bad_pitch || shape_.levels > most_levels ||
        !fits_within(object.offset, description.byte_size(), resource_.resource().size)) {
        refuse("no device makes an image of that shape in {}", name_of(resource_.resource()));
    }
    if (object.offset % texel_bytes != 0 || (is_pitched && description.row_pitch % texel_bytes != 0)) {
        refuse("its start and its pitch must be whole numbers of texels");
    }

    part_.levelCount = shape_.levels;
    part_.layerCount = shape_.layers;
    if (description.view) {
        choose_part(*description.view);
    }
    if (descriptor_.is_surface() || takes_texel_coordinates(recorded_sampler_, descriptor_)) {
        part_.levelCount = 1;
    }
}

// As CUDA does, this cuts a range of levels or layers that runs past the array's last.
void ImageBinding::choose_part(const ResourceView& view) {
    const std::uint32_t faces = shape_.is_cube ? 6 : 1;
    const std::uint32_t last_level = std::min(view.last_level, shape_.levels - 1);
    const std::uint32_t last_layer = std::min(view.last_layer, shape_.layers / faces - 1);
    const std::uint32_t first_layer = descriptor_.image.is_arrayed ? view.first_layer : 0;
    if (view.first_level > last_level || first_layer > last_layer) {
        refuse("its resource view is empty");
    }
    part_ = {VK_IMAGE_ASPECT_COLOR_BIT, view.first_level, last_level - view.first_level + 1, first_layer * faces,
             (last_layer - first_layer + 1) * faces};
}

void ImageBinding::check_format_features() const {
    VkFormatProperties3 offered{VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_3};
    VkFormatProperties2 query{VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_2, &offered};
    device_.api().vkGetPhysicalDeviceFormatProperties2(device_.physical(), format_->format, &query);
    const auto require = [&](bool is_needed, VkFormatFeatureFlags2 for_image, VkFormatFeatureFlags2 for_buffer,
                             const char* ability, const char* way_out) {
        if (is_needed && (is_texel_buffer() ? offered.bufferFeatures & for_buffer
                                            : offered.optimalTilingFeatures & for_image) == 0) {
            refuse("{} cannot {} {} images; {}", device_.name(), ability, format_->name, way_out);
        }
    };
    const ImageUses& uses = descriptor_.uses;
    const bool is_surface = descriptor_.is_surface();
    const bool is_formatless = is_surface && descriptor_.image.format == spv::ImageFormatUnknown;
    const bool filters =
        recorded_sampler_.filter == FilterMode::linear || recorded_sampler_.mip_filter == FilterMode::linear;
    require(!is_surface, VK_FORMAT_FEATURE_2_SAMPLED_IMAGE_BIT, VK_FORMAT_FEATURE_2_UNIFORM_TEXEL_BUFFER_BIT, "sample",
            "choose another --device");
    require(uses.sampled && filters, VK_FORMAT_FEATURE_2_SAMPLED_IMAGE_FILTER_LINEAR_BIT, 0, "filter",
            "use texelFetch");
    require(is_surface, VK_FORMAT_FEATURE_2_STORAGE_IMAGE_BIT, VK_FORMAT_FEATURE_2_STORAGE_TEXEL_BUFFER_BIT, "store to",
            "declare an integer format of the same size");
    require(uses.atomic, VK_FORMAT_FEATURE_2_STORAGE_IMAGE_ATOMIC_BIT,
            VK_FORMAT_FEATURE_2_STORAGE_TEXEL_BUFFER_ATOMIC_BIT, "do atomics on", "declare it as r32ui");
    require(is_formatless && uses.read, VK_FORMAT_FEATURE_2_STORAGE_READ_WITHOUT_FORMAT_BIT,
            VK_FORMAT_FEATURE_2_STORAGE_READ_WITHOUT_FORMAT_BIT, "read undeclared", "declare the format");
    require(is_formatless && uses.written, VK_FORMAT_FEATURE_2_STORAGE_WRITE_WITHOUT_FORMAT_BIT,
            VK_FORMAT_FEATURE_2_STORAGE_WRITE_WITHOUT_FORMAT_BIT, "write undeclared", "declare the format");
}

void ImageBinding::create_views() {
    if (is_texel_buffer()) {
        const VkPhysicalDeviceLimits& limits = device_.features().limits();
        if (shape_.offset % limits.minTexelBufferOffsetAlignment != 0 || shape_.width > limits.maxTexelBufferElements) {
            refuse(
                "a texel buffer on {} starts at a multiple of {} bytes and has at most {} texels; read it as a buffer",
                device_.name(), limits.minTexelBufferOffsetAlignment, limits.maxTexelBufferElements);
        }
        const VkBufferViewCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
                                          .buffer = resource_.buffer().handle(),
                                          .format = format_->format,
                                          .offset = shape_.offset,
                                          .range = std::uint64_t{shape_.width} * shape_.texel_bytes};
        buffer_view_ = D4R_VK_CREATE(device_, BufferView, info);
        return;
    }
    const VkImageViewUsageCreateInfo usage{VK_STRUCTURE_TYPE_IMAGE_VIEW_USAGE_CREATE_INFO, nullptr,
                                           usage_of(descriptor_)};
    const VkImageViewCreateInfo info{.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                     .pNext = &usage,
                                     .image = mirror_->image(),
                                     .viewType = view_type_of(descriptor_.image),
                                     .format = format_->format,
                                     .subresourceRange = part_};
    image_view_ = D4R_VK_CREATE(device_, ImageView, info);
    if (descriptor_.type == VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER) {
        sampler_ = create_sampler(device_, recorded_sampler_, *format_, descriptor_);
    }
}

void ImageBinding::write_descriptor(VkDescriptorSet set, std::uint32_t index) {
    refuse_with_context(context_, [this] { create_views(); });
    const VkDescriptorImageInfo image{sampler_.get(), image_view_.get(), VK_IMAGE_LAYOUT_GENERAL};
    VkBufferView texels = buffer_view_.get();
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = set,
                                     .dstBinding = index,
                                     .descriptorCount = 1,
                                     .descriptorType = descriptor_.type,
                                     .pImageInfo = is_texel_buffer() ? nullptr : &image,
                                     .pTexelBufferView = is_texel_buffer() ? &texels : nullptr};
    device_.api().vkUpdateDescriptorSets(device_.handle(), 1, &write, 0, nullptr);
}

void ImageBinding::record_before_dispatch() {
    if (mirror_ != nullptr) {
        resource_.record_refresh(*mirror_);
    }
}

void ImageBinding::record_after_dispatch() {
    if (mirror_ != nullptr && descriptor_.uses.written) {
        resource_.record_write_back(*mirror_);
    }
}

}  // namespace d4r::replay::vulkan
