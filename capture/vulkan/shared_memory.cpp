// Tells a buffer that merely lies over an image from one through which the kernel uses the image's memory.
#include "capture/vulkan/shared_memory.h"

#include <algorithm>

#include "capture/vulkan/device_resource.h"

namespace d4r::capture::vulkan {
namespace {

const Backing& backing_of(const Sighting& sighting) {
    return on_device(*sighting.resource).backing;
}

bool is_of_image(const Sighting& sighting) {
    return sighting.resource->record.kind == ResourceKind::array;
}

Backing backing_of_chunk(const Sighting& buffer, std::uint64_t index) {
    const Backing& whole = backing_of(buffer);
    return {whole.memory, whole.offset + index * chunk_bytes, chunk_size(whole.size, index)};
}

// A chunk that begins in the image can hold nothing else of the kernel's, unless the kernel is given an address there.
void take_chunks_under(const Backing& image, Sighting& buffer, const WatchedLaunch& watched, Look& taken) {
    const auto begins_in_image = [&](std::uint64_t index) {
        return backing_of_chunk(buffer, index).offset - image.offset < image.size;
    };
    const auto leads_there = [&](std::uint64_t address) {
        const std::uint64_t offset = address - raw(buffer.address);
        return offset < backing_of(buffer).size && begins_in_image(offset / chunk_bytes);
    };
    if (std::any_of(watched.addresses.begin(), watched.addresses.end(), leads_there)) {
        return;
    }
    const auto first = std::partition(buffer.chunks.begin(), buffer.chunks.end(), [&](const SeenChunk& chunk) {
        return !begins_in_image(chunk.index) || chunk.bytes.empty();
    });
    if (first != buffer.chunks.end()) {
        const Sighting none{.resource = buffer.resource, .address = buffer.address, .lease = buffer.lease};
        std::vector<SeenChunk>& chunks = taken.sightings.emplace(buffer.resource->record.id, none).first->second.chunks;
        chunks.insert(chunks.end(), first, buffer.chunks.end());
        buffer.chunks.erase(first, buffer.chunks.end());
    }
}

// An image's chunks do not lie in order.
bool may_have_changed(const Sighting& sighting, const Backing& memory) {
    if (!backing_of(sighting).overlaps(memory)) {
        return false;
    }
    return is_of_image(sighting) ||
           std::any_of(sighting.chunks.begin(), sighting.chunks.end(), [&](const SeenChunk& chunk) {
               return backing_of_chunk(sighting, chunk.index).overlaps(memory);
           });
}

}  // namespace

bool has_buffer_over_surface(const Reach& reach) {
    for (const ReachedResource& image : reach.resources()) {
        const auto is_its_surface = [&](const ImageObject& object) {
            return object.resource == image.use.resource && object.description.kind == ObjectKind::surface;
        };
        const auto lies_over_it = [&](const ReachedResource& other) {
            return other.resource->record.kind != ResourceKind::array &&
                   on_device(*other.resource).backing.overlaps(on_device(*image.resource).backing);
        };
        if (std::any_of(reach.objects().begin(), reach.objects().end(), is_its_surface) &&
            std::any_of(reach.resources().begin(), reach.resources().end(), lies_over_it)) {
            return true;
        }
    }
    return false;
}

Look separate_shared_memory(WatchedLaunch& watched) {
    auto& changed = watched.after.sightings;
    Look taken;
    for (const auto& [image_id, image] : changed) {
        for (auto& [buffer_id, buffer] : changed) {
            if (is_of_image(image) && !is_of_image(buffer) && backing_of(image).overlaps(backing_of(buffer))) {
                take_chunks_under(backing_of(image), buffer, watched, taken);
            }
        }
    }
    for (auto first = changed.begin(); first != changed.end(); ++first) {
        for (auto second = std::next(first); second != changed.end(); ++second) {
            const Sighting& one = first->second;
            const Sighting& other = second->second;
            if (may_have_changed(one, backing_of(other)) && may_have_changed(other, backing_of(one))) {
                watched.mark(
                    text("it changes memory that {} and {} share", describe(*one.resource), describe(*other.resource)));
                return taken;
            }
        }
    }
    return taken;
}

}  // namespace d4r::capture::vulkan
