// The tables of live resources.
#include "capture/recorder/resources.h"

#include <algorithm>
#include <set>
#include <utility>

namespace d4r::capture {

std::optional<std::size_t> ResourceIndex::buffer_at(DeviceAddress address) const {
    const auto next = std::upper_bound(
        buffers.begin(), buffers.end(), address,
        [](DeviceAddress wanted, const ResourcePointer& buffer) { return wanted < buffer->record.address; });
    if (next == buffers.begin()) {
        return std::nullopt;
    }
    const Resource& buffer = next[-1]->record;
    return address - buffer.address <= buffer.size ? std::optional<std::size_t>(next - buffers.begin() - 1)
                                                   : std::nullopt;
}

ResourcePointer ResourceTable::admit(LiveResource resource) {
    index_.reset();
    resource.record.id = ResourceId{++last_id_};
    return std::make_shared<const LiveResource>(std::move(resource));
}

ResourcePointer ResourceTable::add_buffer(LiveResource resource) {
    const DeviceAddress address = resource.record.address;
    remove_buffers(address, resource.record.size);
    return buffers_[address] = admit(std::move(resource));
}

ResourcePointer ResourceTable::add_array(const void* handle, LiveResource resource) {
    remove_array(handle);
    ResourcePointer array = admit(std::move(resource));
    arrays_[handle] = {array, 0};
    for (std::uint32_t level = 0; level < array->levels.size(); ++level) {
        arrays_[array->levels[level]] = {array, level};
    }
    return array;
}

std::multimap<ObjectHandle, LiveObject>::iterator ResourceTable::find_object(ObjectKind kind, ObjectHandle handle,
                                                                             CUcontext context) {
    const auto [first, last] = objects_.equal_range(handle);
    const auto found = std::find_if(first, last, [&](const auto& entry) {
        return entry.second.record.description.kind == kind && (context == nullptr || entry.second.context == context);
    });
    return found == last ? objects_.end() : found;
}

void ResourceTable::add_object(const LiveObject& object) {
    index_.reset();
    const auto stale = find_object(object.record.description.kind, object.record.handle, object.context);
    if (stale != objects_.end()) {
        objects_.erase(stale);
    }
    objects_.emplace(object.record.handle, object);
}

ResourcePointer ResourceTable::infer_buffer(DeviceAddress address, std::uint64_t size, CUcontext context) {
    ResourcePointer first = buffer_at(address);
    const DeviceAddress start = first ? first->record.address : address;
    DeviceAddress end = address + size;
    if (first && end <= start + first->record.size) {
        return first;
    }
    for (auto next = buffers_.lower_bound(start); next != buffers_.end() && next->first < end; ++next) {
        if (!next->second->is_inferred) {
            return nullptr;
        }
        end = std::max(end, next->first + next->second->record.size);
    }
    ResourcePointer joined =
        add_buffer({.record = {.size = end - start, .address = start}, .context = context, .is_inferred = true});
    for (auto& [handle, object] : objects_) {
        if (object.resource && object.resource->is_inferred && object.resource->record.address - start < end - start) {
            object.record.offset += object.resource->record.address - start;
            object.record.resource = joined->record.id;
            object.resource = joined;
        }
    }
    return joined;
}

void ResourceTable::add_mapping(DeviceAddress address, std::uint64_t size) {
    remove_mappings(address, size);
    mappings_[address] = size;
}

void ResourceTable::set_mappings_readable(DeviceAddress address, std::uint64_t size, bool is_readable) {
    for (auto next = mappings_.lower_bound(address); next != mappings_.end() && next->first - address < size; ++next) {
        if (!is_readable) {
            remove_buffers(next->first, next->second);
        } else if (!buffer_at(next->first)) {
            add_buffer({.record = {.size = next->second, .address = next->first}, .joins_neighbours = true});
        }
    }
}

void ResourceTable::remove_mappings(DeviceAddress address, std::uint64_t size) {
    remove_buffers(address, size);
    mappings_.erase(mappings_.lower_bound(address), mappings_.lower_bound(address + size));
}

void ResourceTable::remove_buffers(DeviceAddress address, std::uint64_t size) {
    const ResourcePointer first = buffer_at(address);
    auto buffer = buffers_.lower_bound(first ? first->record.address : address);
    while (buffer != buffers_.end() && buffer->first < address + size) {
        note_release(buffer->second->record.id);
        buffer = buffers_.erase(buffer);
        index_.reset();
    }
}

void ResourceTable::remove_array(const void* handle) {
    if (const ResourcePointer removed = array(handle).resource) {
        remove_where([&](const LiveResource& resource) { return &resource == removed.get(); });
    }
}

void ResourceTable::remove_object(ObjectKind kind, ObjectHandle handle, CUcontext context) {
    auto found = find_object(kind, handle, context);
    found = found != objects_.end() ? found : find_object(kind, handle, nullptr);
    if (found == objects_.end()) {
        return;
    }
    index_.reset();
    const ResourcePointer memory = objects_.extract(found).mapped().resource;
    const auto lies_over_it = [&](const auto& entry) { return entry.second.resource == memory; };
    if (memory && memory->is_inferred && std::none_of(objects_.begin(), objects_.end(), lies_over_it)) {
        remove_where([&](const LiveResource& resource) { return &resource == memory.get(); });
    }
}

void ResourceTable::remove_context(CUcontext context) {
    remove_where([&](const LiveResource& resource) { return resource.context == context; });
    std::erase_if(objects_, [&](const auto& entry) { return entry.second.context == context; });
}

void ResourceTable::remove_globals_of(const LoadedModule& module) {
    remove_where([&](const LiveResource& resource) { return resource.module.get() == &module; });
}

template <typename Predicate>
void ResourceTable::remove_where(const Predicate& matches) {
    std::set<ResourceId> removed;
    const auto remove = [&](const LiveResource& resource) {
        if (!matches(resource)) {
            return false;
        }
        removed.insert(resource.record.id);
        return true;
    };
    std::erase_if(buffers_, [&](const auto& entry) { return remove(*entry.second); });
    std::erase_if(arrays_, [&](const auto& entry) { return remove(*entry.second.resource); });
    for (const ResourceId id : removed) {
        note_release(id);
    }
    index_.reset();
}

ResourcePointer ResourceTable::buffer_at(DeviceAddress address) const {
    auto found = buffers_.upper_bound(address);
    if (found == buffers_.begin()) {
        return nullptr;
    }
    --found;
    return address - found->first < found->second->record.size ? found->second : nullptr;
}

bool ResourceTable::overlaps(DeviceAddress address, std::uint64_t size) const {
    const auto after = mappings_.lower_bound(address + size);
    if (after != mappings_.begin() && std::prev(after)->first + std::prev(after)->second > address) {
        return true;
    }
    return buffer_at(address) || buffers_.lower_bound(address) != buffers_.lower_bound(address + size);
}

ArrayLevel ResourceTable::array(const void* handle) const {
    const auto found = arrays_.find(handle);
    return found == arrays_.end() ? ArrayLevel{} : found->second;
}

std::shared_ptr<const ResourceIndex> ResourceTable::index(CUcontext context) {
    last_recordable_id_ = last_id_;
    if (index_ && (index_context_ == context || objects_.empty())) {
        return index_;
    }
    index_context_ = context;
    auto index = std::make_shared<ResourceIndex>();
    std::set<const LiveResource*> alive;
    const auto add = [&](const ResourcePointer& resource, std::vector<ResourcePointer>& list) {
        if (alive.insert(resource.get()).second) {
            list.push_back(resource);
            index->total_bytes += resource->record.size;
        }
    };
    for (const auto& [address, buffer] : buffers_) {
        add(buffer, index->buffers);
    }
    for (const auto& [handle, array] : arrays_) {
        add(array.resource, index->arrays);
    }
    for (const auto& [handle, object] : objects_) {
        const auto [first, last] = objects_.equal_range(handle);
        if (object.context != context &&
            std::any_of(first, last, [context](const auto& entry) { return entry.second.context == context; })) {
            continue;
        }
        // An object may outlive its memory, though no kernel can use it then.
        if (!object.resource || alive.contains(object.resource.get())) {
            index->objects.push_back(object);
        }
    }
    return index_ = std::move(index);
}

// A program may allocate and free for hours while capture waits for a trigger.
void ResourceTable::note_release(ResourceId resource) {
    if (raw(resource) <= last_recordable_id_) {
        released_.push_back(resource);
    }
}

std::vector<ResourceId> ResourceTable::take_released() {
    last_recordable_id_ = last_id_;
    return std::exchange(released_, {});
}

}  // namespace d4r::capture
