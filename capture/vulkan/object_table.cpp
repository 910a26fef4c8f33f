// Follows the lives of the program's objects, and turns them into resources when a launch is to be recorded.
#include "capture/vulkan/object_table.h"

#include <algorithm>
#include <utility>

#include "capture/vulkan/session.h"
#include "formats/vulkan/images.h"

namespace d4r::capture::vulkan {

ObjectTable::~ObjectTable() {
    for (const auto& [address, resource] : buffer_resources_) {
        session_.release(resource);
    }
    for (const auto& [handle, image] : images_) {
        session_.release(image.resource);
    }
}

void ObjectTable::add(VkBuffer buffer, const VkBufferCreateInfo& info) {
    // The usage may be in a structure that is newer than the layer, so every buffer is kept.
    AddressRange& range = buffers_[buffer] = {.backing = {.size = info.size}};
    if ((info.flags & (VK_BUFFER_CREATE_SPARSE_BINDING_BIT | VK_BUFFER_CREATE_PROTECTED_BIT)) != 0) {
        range.obstacle = (info.flags & VK_BUFFER_CREATE_PROTECTED_BIT) != 0 ? "it is protected" : "it is sparse";
    }
}

void ObjectTable::add(VkImage image, const VkImageCreateInfo& info) {
    images_[image] = {.info = info};
}

void ObjectTable::add(VkImageView view, const VkImageViewCreateInfo& info) {
    const void* usage = d4r::vulkan::find_in_chain<void>(info.pNext, VK_STRUCTURE_TYPE_IMAGE_VIEW_USAGE_CREATE_INFO);
    views_[view] = {info, usage != nullptr};
}

void ObjectTable::add(VkSampler sampler, const VkSamplerCreateInfo& info) {
    try {
        samplers_[sampler] = {d4r::vulkan::sampler_of(info)};
    } catch (const Error& error) {
        samplers_[sampler] = {.obstacle = error.what()};
    }
}

void ObjectTable::add(VkSwapchainKHR swapchain, const VkSwapchainCreateInfoKHR& info) {
    swapchains_[swapchain] = {{.imageType = VK_IMAGE_TYPE_2D,
                               .format = info.imageFormat,
                               .extent = {info.imageExtent.width, info.imageExtent.height, 1},
                               .mipLevels = 1,
                               .arrayLayers = info.imageArrayLayers,
                               .samples = VK_SAMPLE_COUNT_1_BIT}};
}

void ObjectTable::add(VkSwapchainKHR swapchain, std::span<const VkImage> images) {
    const auto found = swapchains_.find(swapchain);
    for (VkImage image : images) {
        if (found != swapchains_.end() && images_.try_emplace(image, ImageEntry{found->second.info}).second) {
            found->second.images.push_back(image);
        }
    }
}

void ObjectTable::bind(VkBuffer buffer, VkDeviceMemory memory, std::uint64_t offset) {
    if (const auto found = buffers_.find(buffer); found != buffers_.end()) {
        found->second.backing.memory = memory;
        found->second.backing.offset = offset;
    }
}

void ObjectTable::bind(VkImage image, VkDeviceMemory memory, std::uint64_t offset) {
    if (const auto found = images_.find(image); found != images_.end()) {
        found->second.backing = {memory, offset};
    }
}

void ObjectTable::add_address(VkBuffer buffer, std::uint64_t address) {
    const auto found = buffers_.find(buffer);
    if (found != buffers_.end() && std::exchange(found->second.address, address) != address) {
        index_.reset();
    }
}

void ObjectTable::add_address(VkImageView view, std::uint64_t address, std::uint64_t size) {
    const auto viewed = views_.find(view);
    const auto image = viewed == views_.end() ? images_.end() : images_.find(viewed->second.info.image);
    if (image == images_.end() || size == 0) {
        return;
    }
    const auto [first, end] = image_addresses_.equal_range(image->first);
    if (std::none_of(first, end, [&](const auto& known) {
            return known.second.address == address && known.second.backing.size == size;
        })) {
        const Backing& backing = image->second.backing;
        image_addresses_.emplace(image->first, AddressRange{address, {backing.memory, backing.offset, size}});
        index_.reset();
    }
}

// Programs ask for the same handles in every frame.
void ObjectTable::add_handle(const VkImageViewHandleInfoNVX& info, std::uint64_t handle) {
    const auto view = views_.find(info.imageView);
    if (view == views_.end()) {
        return;
    }
    const bool is_surface = info.descriptorType == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
    const auto known =
        samplers_.find(info.descriptorType == VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER ? info.sampler : nullptr);
    const auto sampler = known == samplers_.end() ? std::nullopt : std::optional(known->second);
    HandleEntry& entry = handles_[{ObjectHandle{handle}, is_surface ? ObjectKind::surface : ObjectKind::texture}];
    if (entry.view != info.imageView || entry.sampler != sampler) {
        entry = {view->second.info.image, info.imageView, sampler, info.descriptorType};
        view->second.has_had_handle = true;
        if (const auto image = images_.find(entry.image); image != images_.end()) {
            image->second.has_had_handle = true;
        }
        index_.reset();
    }
}

void ObjectTable::remove_handles(const std::function<bool(const HandleEntry&)>& matches) {
    if (std::erase_if(handles_, [&](const auto& entry) { return matches(entry.second); }) != 0) {
        index_.reset();
    }
}

void ObjectTable::remove(VkBuffer buffer) {
    if (const auto node = buffers_.extract(buffer); node && node.mapped().address != 0) {
        index_.reset();
    }
}

ObjectTable::Readers ObjectTable::remove(VkImage image) {
    if (image_addresses_.erase(image) != 0) {
        index_.reset();
    }
    auto node = images_.extract(image);
    if (!node || !node.mapped().has_had_handle) {
        return {};
    }
    remove_handles([image](const HandleEntry& entry) { return entry.image == image; });
    session_.release(node.mapped().resource);
    return std::move(node.mapped().readers);
}

ObjectTable::Readers ObjectTable::remove(VkSwapchainKHR swapchain) {
    Readers all;
    if (const auto node = swapchains_.extract(swapchain)) {
        for (VkImage image : node.mapped().images) {
            const Readers readers = remove(image);
            all.insert(all.end(), readers.begin(), readers.end());
        }
    }
    return all;
}

void ObjectTable::remove(VkImageView view) {
    if (const auto node = views_.extract(view); node && node.mapped().has_had_handle) {
        remove_handles([view](const HandleEntry& entry) { return entry.view == view; });
    }
}

// Memory may be freed before the buffers and images in it, and a stale value must not lead a gate there.
void ObjectTable::remove(VkDeviceMemory memory) {
    if (memory == nullptr) {
        return;
    }
    const auto lies_in_it = [memory](const auto& entry) { return entry.second.backing.memory == memory; };
    if (std::erase_if(buffers_, lies_in_it) + std::erase_if(image_addresses_, lies_in_it) != 0) {
        index_.reset();
    }
    remove_handles([&](const HandleEntry& entry) {
        const auto image = images_.find(entry.image);
        return image != images_.end() && lies_in_it(*image);
    });
}

std::shared_ptr<const ResourceIndex> ObjectTable::index() {
    if (!index_) {
        auto index = std::make_shared<ResourceIndex>();
        index_buffers(*index);
        std::unordered_set<VkImage> described;
        for (const auto& [key, entry] : handles_) {
            LiveObject& object = index->objects.emplace_back(describe(entry, described));
            object.record.handle = key.first;
        }
        index_ = std::move(index);
    }
    return index_;
}

void ObjectTable::index_buffers(ResourceIndex& index) {
    std::vector<AddressRange> ranges;
    const auto gather = [&](const auto& table) {
        for (const auto& [handle, range] : table) {
            if (range.address != 0) {
                ranges.push_back(range);
            }
        }
    };
    gather(buffers_);
    gather(image_addresses_);
    std::sort(ranges.begin(), ranges.end(),
              [](const AddressRange& left, const AddressRange& right) { return left.address < right.address; });

    std::map<DeviceAddress, ResourcePointer> earlier = std::exchange(buffer_resources_, {});
    for (auto next = ranges.begin(); next != ranges.end();) {
        AddressRange whole = *next;
        for (++next; next != ranges.end() && next->address < whole.address + whole.backing.size; ++next) {
            whole.backing.size = std::max(whole.backing.size, next->address - whole.address + next->backing.size);
        }
        const DeviceAddress address{whole.address};
        ResourcePointer& resource = buffer_resources_[address];
        if (const auto same = earlier.find(address);
            same != earlier.end() && on_device(*same->second).backing == whole.backing) {
            resource = std::move(earlier.extract(same).mapped());
        } else {
            resource = session_.admit(
                {{.record = {.size = whole.backing.size, .address = address}, .obstacle = whole.obstacle},
                 whole.backing});
        }
        index.buffers.push_back(resource);
    }
    for (const auto& [address, resource] : earlier) {
        session_.release(resource);
    }
}

LiveObject ObjectTable::describe(const HandleEntry& handle, std::unordered_set<VkImage>& described) {
    try {
        const auto found = images_.find(handle.image);
        if (found == images_.end()) {
            fail("its image's creation was not seen");
        }
        ImageEntry& image = found->second;
        const ViewEntry& view = views_.at(handle.view);
        if (handle.sampler && !handle.sampler->obstacle.empty()) {
            throw Error(handle.sampler->obstacle);
        }
        if ((image.info.flags & VK_IMAGE_CREATE_PROTECTED_BIT) != 0) {
            fail("its image is protected");
        }
        if (view.info.viewType == VK_IMAGE_VIEW_TYPE_1D && handle.type != VK_DESCRIPTOR_TYPE_STORAGE_IMAGE) {
            fail("tex.1d reads zeros from a one-dimensional view, and would not in a replay");
        }
        ImageObject object = d4r::vulkan::object_of(image.info, view.info, handle.type,
                                                    handle.sampler ? &handle.sampler->sampler : nullptr);
        if (!image.resource) {
            if (image.backing.memory != nullptr) {
                VkMemoryRequirements needs{};
                device_.next.vkGetImageMemoryRequirements(device_.handle, handle.image, &needs);
                image.backing.size = needs.size;
            }
            const ImageShape shape = d4r::vulkan::shape_of(image.info);
            const Resource record{.kind = ResourceKind::array, .size = shape.byte_size(), .shape = shape};
            image.resource = session_.admit({{.record = record}, image.backing, handle.image});
        }
        const Reading reading{view.info.format, object.description.kind == ObjectKind::surface, view.limits_usage};
        if (described.insert(handle.image).second || reading.fidelity() > image.best_reading.fidelity()) {
            image.best_reading = reading;
        }
        object.resource = image.resource->record.id;
        return {.record = object, .resource = image.resource};
    } catch (const Error& error) {
        return {.obstacle = error.what()};
    }
}

const ImageReader& ObjectTable::reader_of(VkImage image) {
    ImageEntry& entry = images_.at(image);
    for (const std::shared_ptr<ImageReader>& reader : entry.readers) {
        if (reader->reading() == entry.best_reading) {
            return *reader;
        }
    }
    return *entry.readers.emplace_back(std::make_shared<ImageReader>(device_, image, entry.info, entry.best_reading));
}

}  // namespace d4r::capture::vulkan
