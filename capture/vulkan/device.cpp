// Finds instances and devices by the pointer to the loader's table with which all their handles begin.
#include "capture/vulkan/device.h"

#include <algorithm>
#include <shared_mutex>

namespace d4r::capture::vulkan {
namespace {

template <typename Object>
class Directory {
public:
    // Never destroyed, since programs call Vulkan from their own exit handlers.
    static Directory& get() {
        static auto* const directory = new Directory;
        return *directory;
    }

    Object& add(const void* handle) {
        const std::lock_guard lock(mutex_);
        return *(objects_[key_of(handle)] = std::make_unique<Object>());
    }

    Object* find(const void* handle) {
        const std::shared_lock lock(mutex_);
        const auto found = objects_.find(key_of(handle));
        return found == objects_.end() ? nullptr : found->second.get();
    }

    std::unique_ptr<Object> take(const void* handle) {
        const std::lock_guard lock(mutex_);
        auto node = objects_.extract(key_of(handle));
        return node ? std::move(node.mapped()) : nullptr;
    }

private:
    static const void* key_of(const void* handle) { return *static_cast<const void* const*>(handle); }

    std::shared_mutex mutex_;
    std::unordered_map<const void*, std::unique_ptr<Object>> objects_;
};

}  // namespace

bool Device::has_extension(std::string_view name) const {
    return std::find(extensions.begin(), extensions.end(), name) != extensions.end();
}

std::optional<std::uint32_t> Device::memory_type(std::uint32_t allowed, VkMemoryPropertyFlags properties) const {
    for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
        if ((allowed >> type & 1) != 0 && (memory.memoryTypes[type].propertyFlags & properties) == properties) {
            return type;
        }
    }
    return std::nullopt;
}

void Device::note_queue(VkQueue queue, std::uint32_t family) {
    const std::lock_guard lock(queues_mutex_);
    families_[queue] = family;
}

std::uint32_t Device::family_of(VkQueue queue) const {
    const std::lock_guard lock(queues_mutex_);
    const auto found = families_.find(queue);
    return found == families_.end() ? 0 : found->second;
}

Instance& add_instance(VkInstance handle) {
    return Directory<Instance>::get().add(handle);
}

Instance* find_instance(const void* handle) {
    return handle == nullptr ? nullptr : Directory<Instance>::get().find(handle);
}

void remove_instance(const Instance& instance) {
    Directory<Instance>::get().take(instance.handle);
}

Device& add_device(VkDevice handle) {
    return Directory<Device>::get().add(handle);
}

Device& device_of(const void* handle) {
    return *Directory<Device>::get().find(handle);
}

std::unique_ptr<Device> take_device(VkDevice handle) {
    return Directory<Device>::get().take(handle);
}

}  // namespace d4r::capture::vulkan
