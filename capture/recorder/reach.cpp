// The search for addresses and handles in argument blocks, and what they and the references in memory lead to.
#include "capture/recorder/reach.h"

#include <algorithm>

#include "capture/recorder/split_addresses.h"

namespace d4r::capture {
namespace {

constexpr std::uint64_t word_size = sizeof(std::uint64_t);

}  // namespace

std::string describe(const LiveResource& resource) {
    const Resource& record = resource.record;
    if (record.kind == ResourceKind::array) {
        return text("the {} array", record.shape.name());
    }
    if (record.kind == ResourceKind::module_global) {
        return text("the global {}", record.name);
    }
    return text("the buffer at {:#x} ({})", raw(record.address), byte_count_text(record.size));
}

Reach::Reach(std::shared_ptr<const ResourceIndex> index, ByteView arguments,
             const std::vector<ResourcePointer>& globals, std::uint64_t byte_limit)
    : index_(std::move(index)),
      byte_limit_(byte_limit),
      seen_buffers_(index_->buffers.size()),
      seen_objects_(index_->objects.size()) {
    // A packed struct can hold an address at any offset. Handles are small integers, which would match everywhere.
    for (std::uint64_t offset = 0; offset + word_size <= arguments.size(); ++offset) {
        const auto value = read_at<std::uint64_t>(arguments, offset);
        const ResourceUse route{.route = Route::argument, .route_offset = offset};
        add_address(value, route);
        if (offset % word_size == 0) {
            add_handle(value, route);
        }
    }
    for (const SplitAddress& split : split_addresses(arguments, *index_)) {
        add_address(split.value, {.route = Route::argument, .route_offset = split.offset});
    }
    for (const ResourcePointer& global : globals) {
        add(global, {.route = Route::module});
    }
}

void Reach::follow(ResourceId holder, std::span<const Reference> references) {
    for (const Reference& reference : references) {
        const ResourceUse route{.route = Route::memory, .route_offset = reference.offset, .route_holder = holder};
        add_address(reference.value, route);
        add_handle(reference.value, route);
    }
}

void Reach::add_address(std::uint64_t value, const ResourceUse& route) {
    const auto found = index_->buffer_at(DeviceAddress{value});
    if (!found || seen_buffers_[*found]) {
        return;
    }
    const auto& buffers = index_->buffers;
    const auto joined_to_next = [&](std::size_t position) {
        const LiveResource& buffer = *buffers[position];
        const LiveResource& next = *buffers[position + 1];
        return buffer.joins_neighbours && next.joins_neighbours &&
               buffer.record.address + buffer.record.size == next.record.address;
    };
    std::size_t first = *found;
    while (first > 0 && joined_to_next(first - 1)) {
        --first;
    }
    for (std::size_t position = first; position < buffers.size(); ++position) {
        if (position > first && !joined_to_next(position - 1)) {
            break;
        }
        seen_buffers_[position] = true;
        add(buffers[position], route);
    }
}

void Reach::add_handle(std::uint64_t value, const ResourceUse& route) {
    const auto& objects = index_->objects;
    const ObjectHandle handle{value};
    auto object = std::lower_bound(objects.begin(), objects.end(), handle,
                                   [](const LiveObject& live, ObjectHandle key) { return live.record.handle < key; });
    for (; object != objects.end() && object->record.handle == handle; ++object) {
        const std::size_t position = object - objects.begin();
        if (seen_objects_[position]) {
            continue;
        }
        seen_objects_[position] = true;
        if (!object->obstacle.empty()) {
            omit(text("texture or surface {:#x} cannot be recorded: {}", value, object->obstacle));
        } else if (!object->resource) {
            omit(text("texture or surface {:#x} lies over memory whose allocation was not seen", value));
        } else if (add(object->resource, route)) {
            objects_.push_back(object->record);
        }
    }
}

bool Reach::add(const ResourcePointer& resource, ResourceUse use) {
    if (added_.contains(resource.get())) {
        return true;
    }
    if (!resource->obstacle.empty()) {
        omit(text("{} cannot be recorded: {}", describe(*resource), resource->obstacle));
        return false;
    }
    if (resource->record.size > byte_limit_ - bytes_) {
        omit(text("it can reach more than {}; raise --max-reach", byte_count_text(byte_limit_)));
        return false;
    }
    bytes_ += resource->record.size;
    added_.insert(resource.get());
    use.resource = resource->record.id;
    resources_.push_back({resource, use});
    return true;
}

void Reach::omit(std::string reason) {
    if (std::find(omissions_.begin(), omissions_.end(), reason) == omissions_.end()) {
        omissions_.push_back(std::move(reason));
    }
}

}  // namespace d4r::capture
