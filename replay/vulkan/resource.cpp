// Makes mirrors, and copies between them and their buffers.
#include "replay/vulkan/resource.h"

#include <algorithm>

namespace d4r::replay::vulkan {

void Mirror::allow(VkFormat format, VkImageUsageFlags usage) {
    if (std::find(formats_.begin(), formats_.end(), format) != formats_.end() && (usage_ & usage) == usage) {
        return;
    }
    // The image is made in the first format, which must have all of its usages. Any storage format can be sampled.
    const bool is_first_storage = (usage & ~usage_ & VK_IMAGE_USAGE_STORAGE_BIT) != 0;
    if (is_first_storage) {
        std::erase(formats_, format);
        formats_.insert(formats_.begin(), format);
    } else if (std::find(formats_.begin(), formats_.end(), format) == formats_.end()) {
        formats_.push_back(format);
    }
    usage_ |= usage;
    image_ = {};
    memory_ = {};
    version_ = 0;
}

VkImage Mirror::image() {
    if (image_.get() != VK_NULL_HANDLE) {
        return image_.get();
    }
    // A mutable format can cost an image its compression, so only an image that needs one has it.
    const VkImageCreateFlags flags = (formats_.size() > 1 ? VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT : 0) |
                                     (shape_.is_cube ? VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT : 0);
    VkImageFormatProperties most{};
    const VkResult result = device_.api().vkGetPhysicalDeviceImageFormatProperties(
        device_.physical(), formats_.at(0), shape_.type, VK_IMAGE_TILING_OPTIMAL, usage_, flags, &most);
    if (result != VK_SUCCESS) {
        refuse("{} has no such image ({}); choose another --device", device_.name(), name_of(result));
    }
    if (shape_.width > most.maxExtent.width || shape_.height > most.maxExtent.height ||
        shape_.depth > most.maxExtent.depth || shape_.layers > most.maxArrayLayers ||
        shape_.levels > most.maxMipLevels) {
        refuse("the largest such image on {} is {}x{}x{} with {}; choose another --device", device_.name(),
               most.maxExtent.width, most.maxExtent.height, most.maxExtent.depth,
               counted(most.maxArrayLayers, "layer"));
    }
    const VkImageFormatListCreateInfo formats{VK_STRUCTURE_TYPE_IMAGE_FORMAT_LIST_CREATE_INFO, nullptr,
                                              static_cast<std::uint32_t>(formats_.size()), formats_.data()};
    const VkImageCreateInfo info{.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                 .pNext = &formats,
                                 .flags = flags,
                                 .imageType = shape_.type,
                                 .format = formats_[0],
                                 .extent = {shape_.width, shape_.height, shape_.depth},
                                 .mipLevels = shape_.levels,
                                 .arrayLayers = shape_.layers,
                                 .samples = VK_SAMPLE_COUNT_1_BIT,
                                 .tiling = VK_IMAGE_TILING_OPTIMAL,
                                 .usage = usage_};
    Owned<VkImage> made = D4R_VK_CREATE(device_, Image, info);
    VkMemoryRequirements needs{};
    device_.api().vkGetImageMemoryRequirements(device_.handle(), made.get(), &needs);
    memory_ = allocate_memory(device_, needs, Locality::device);
    D4R_VK_CHECK(device_, vkBindImageMemory, device_.handle(), made.get(), memory_.get(), 0);
    image_ = std::move(made);
    return image_.get();
}

std::vector<VkBufferImageCopy> Mirror::regions() const {
    std::vector<VkBufferImageCopy> regions;
    std::uint64_t offset = shape_.offset;
    for (std::uint32_t level = 0; level < shape_.levels; ++level) {
        const auto shrink = [level](std::uint32_t size) { return std::max(size >> level, 1U); };
        const VkExtent3D extent{shrink(shape_.width), shrink(shape_.height), shrink(shape_.depth)};
        regions.push_back({.bufferOffset = offset,
                           .bufferRowLength = shape_.row_texels,
                           .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, level, 0, shape_.layers},
                           .imageExtent = extent});
        offset += std::uint64_t{shape_.texel_bytes} * extent.width * extent.height * extent.depth * shape_.layers;
    }
    return regions;
}

DeviceResource::DeviceResource(Device& device, Resource resource)
    : device_(device),
      resource_(std::move(resource)),
      buffer_(device, resource_.size, Locality::device),
      shadow_(device, resource_.size, Locality::device) {
    buffer_.record_clear(device);
    shadow_.record_clear(device);
}

void DeviceResource::note_possible_write() {
    ++version_;
    may_differ_ = true;
}

Mirror& DeviceResource::mirror(const MirrorShape& shape) {
    const auto found =
        std::find_if(mirrors_.begin(), mirrors_.end(), [&](const Mirror& each) { return each.shape() == shape; });
    return found != mirrors_.end() ? *found : mirrors_.emplace_back(device_, shape);
}

void DeviceResource::drop_surplus_mirrors() {
    constexpr std::size_t most_kept = 16;
    while (mirrors_.size() > most_kept) {
        mirrors_.pop_front();
    }
}

void DeviceResource::record_refresh(Mirror& mirror) {
    if (mirror.version_ == version_) {
        return;
    }
    const VkImageMemoryBarrier discard{
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .oldLayout = VK_IMAGE_LAYOUT_UNDEFINED,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = mirror.image(),
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, mirror.shape().levels, 0, mirror.shape().layers}};
    VkCommandBuffer commands = device_.next_step();
    device_.api().vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0,
                                       0, nullptr, 0, nullptr, 1, &discard);
    const auto regions = mirror.regions();
    device_.api().vkCmdCopyBufferToImage(commands, buffer_.handle(), mirror.image(), VK_IMAGE_LAYOUT_GENERAL,
                                         regions.size(), regions.data());
    mirror.version_ = version_;
}

void DeviceResource::record_write_back(Mirror& mirror) {
    const auto regions = mirror.regions();
    device_.api().vkCmdCopyImageToBuffer(device_.next_step(), mirror.image(), VK_IMAGE_LAYOUT_GENERAL, buffer_.handle(),
                                         regions.size(), regions.data());
    note_possible_write();
    mirror.version_ = version_;
}

}  // namespace d4r::replay::vulkan
