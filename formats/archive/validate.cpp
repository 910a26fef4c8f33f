// Checks sizes, ranges and cross-references.
#include "formats/archive/validate.h"

#include <map>
#include <set>

#include "formats/archive/container.h"
#include "formats/image_window.h"
#include "formats/packed_formats.h"

namespace d4r::archive {
namespace {

void validate_resource(const Resource& resource) {
    const auto id = raw(resource.id);
    if (resource.kind < ResourceKind::device_memory || resource.kind > ResourceKind::array) {
        throw NewerFormat(text("resources of kind {}", raw(resource.kind)));
    }
    if (resource.kind == ResourceKind::array) {
        if (resource.shape.width == 0 || resource.shape.byte_size() != resource.size) {
            fail("resource {} has {} bytes, which is not the size of a {} image", id, resource.size,
                 resource.shape.name());
        }
    } else if (!fits_within(raw(resource.address), resource.size, UINT64_MAX)) {
        fail("resource {} runs past the end of the address space", id);
    }
    if (resource.kind == ResourceKind::module_global && (resource.module == ModuleId{} || resource.name.empty())) {
        fail("resource {} is a module's global, but lacks its module or its name", id);
    }
}

void validate_apart(std::span<const Resource> resources) {
    std::vector<const Resource*> buffers;
    for (const Resource& resource : resources) {
        if (resource.kind != ResourceKind::array && resource.size != 0) {
            buffers.push_back(&resource);
        }
    }
    std::sort(buffers.begin(), buffers.end(),
              [](const Resource* left, const Resource* right) { return left->address < right->address; });
    for (std::size_t index = 1; index < buffers.size(); ++index) {
        if (buffers[index]->address - buffers[index - 1]->address < buffers[index - 1]->size) {
            fail("resources {} and {} overlap", raw(buffers[index - 1]->id), raw(buffers[index]->id));
        }
    }
}

void validate_object(const ImageObject& object, const Resource& resource) {
    const auto handle = raw(object.handle);
    const ImageDescription& description = object.description;
    const Sampler& sampler = description.sampler;
    const auto widest_mode = *std::max_element(sampler.address_modes.begin(), sampler.address_modes.end());
    if (description.kind < ObjectKind::texture || description.kind > ObjectKind::surface ||
        description.storage > ImageStorage::pitched || widest_mode > AddressMode::border ||
        std::max(sampler.filter, sampler.mip_filter) > FilterMode::linear) {
        fail("object {:#x} has a kind, a storage, an address mode or a filter that is not known", handle);
    }
    const bool over_array = description.storage <= ImageStorage::array_level;
    if (over_array != (resource.kind == ResourceKind::array)) {
        fail("object {:#x} needs {}, which resource {} is not", handle, over_array ? "an array" : "a buffer",
             raw(resource.id));
    }
    const ImageShape& shape = description.shape;
    const bool plain_rows = shape.depth == 0 && shape.mip_levels == 0;
    const bool rows_overlap = description.storage == ImageStorage::pitched && shape.height > 1 &&
                              description.row_pitch < std::uint64_t{shape.width} * shape.texel.texel_bytes();
    if (shape.width == 0 || (!over_array && !plain_rows) || rows_overlap) {
        fail("object {:#x} has an impossible shape ({})", handle, shape.name());
    }
    if (!fits_within(object.offset, description.byte_size(), resource.size)) {
        fail("object {:#x} runs past the end of resource {}", handle, raw(resource.id));
    }
    if (window_of(description) ? object.offset != 0 || !window_fits(description, resource.shape)
                               : is_vulkan_only(shape.texel)) {
        fail("object {:#x} ({}) is not a view that resource {} can have", handle, shape.name(), raw(resource.id));
    }
}

void validate_call(const Launch& launch) {
    if (launch.index == 0 || launch.frame == 0) {
        fail("its index or its frame is 0");
    }
    if (launch.kernel.empty() || launch.kernel.find('\0') != std::string::npos) {
        fail("its kernel has no valid name");
    }
    for (const Dimensions size : {launch.shape.grid, launch.shape.block}) {
        if (std::min({size.x, size.y, size.z}) == 0) {
            fail("its grid or its block is empty");
        }
    }
    for (const Parameter parameter : launch.parameters) {
        if (!fits_within(parameter.offset, parameter.size, launch.arguments.size())) {
            fail("its parameter at offset {} runs past the end of the argument block", parameter.offset);
        }
    }
}

}  // namespace

void validate(const Module& module) {
    std::uint64_t total = module.image.size;
    for (const LinkInput& input : module.link_inputs) {
        total += input.image.size;
    }
    if (total > largest_module) {
        fail("module {} has {}, which is over the format's limit", raw(module.id), byte_count_text(total));
    }
}

void validate(const Launch& launch, std::span<const Resource> resources) {
    validate_call(launch);
    std::map<ResourceId, const Resource*> by_id;
    std::uint64_t total = 0;
    for (std::size_t index = 0; index < resources.size(); ++index) {
        const Resource& resource = resources[index];
        const ResourceUse& use = launch.resources[index];
        if (!by_id.emplace(resource.id, &resource).second) {
            fail("it lists resource {} twice", raw(resource.id));
        }
        if (use.before.size != resource.size || use.after.size != resource.size) {
            fail("resource {} has {} bytes, but {} are recorded before the launch and {} after it", raw(resource.id),
                 resource.size, use.before.size, use.after.size);
        }
        validate_resource(resource);
        total += resource.size;
    }
    if (total > largest_content) {
        fail("it reaches {}, which is over the format's limit", byte_count_text(total));
    }
    validate_apart(resources);

    std::set<std::pair<ObjectHandle, ObjectKind>> handles;
    for (const ImageObject& object : launch.objects) {
        const auto resource = by_id.find(object.resource);
        if (resource == by_id.end()) {
            fail("object {:#x} lies in resource {}, which the launch does not list", raw(object.handle),
                 raw(object.resource));
        }
        if (!handles.emplace(object.handle, object.description.kind).second) {
            fail("it lists object {:#x} twice", raw(object.handle));
        }
        validate_object(object, *resource->second);
    }
}

}  // namespace d4r::archive
