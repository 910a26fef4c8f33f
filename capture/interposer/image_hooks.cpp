// Follows arrays, textures and surfaces. Descriptors are noted at creation, since ZLUDA cannot be asked for them later.
#include "capture/interposer/hooks.h"
#include "formats/driver/descriptors.h"

namespace d4r::capture {
namespace {

TexelFormat texel_format(CUarray_format format, unsigned channels) {
    return {static_cast<ChannelFormat>(format), channels};
}

void add_array(Session& session, const void* handle, const ImageShape& shape, std::vector<CUarray> levels) {
    LiveResource array{.record = {.kind = ResourceKind::array, .shape = shape},
                       .context = session.current_context(),
                       .levels = std::move(levels)};
    if (!shape.texel.is_known()) {
        array.obstacle = "its format is not supported";
    } else if (array.levels.empty()) {
        array.obstacle = "the driver does not give its mip levels";
    } else {
        array.record.size = shape.byte_size();
    }
    session.resources.add_array(handle, std::move(array));
}

void created_3d(Session& session, const CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* descriptor) {
    add_array(session, *array, shape_from(*descriptor), {*array});
}

void created_2d(Session& session, const CUarray* array, const CUDA_ARRAY_DESCRIPTOR* descriptor) {
    const CUDA_ARRAY3D_DESCRIPTOR flat{descriptor->Width,  descriptor->Height,      0,
                                       descriptor->Format, descriptor->NumChannels, 0};
    created_3d(session, array, &flat);
}

// The driver clamps the number of levels asked for, so they are counted.
std::vector<CUarray> levels_of(const Session& session, CUmipmappedArray array, unsigned most) {
    std::vector<CUarray> levels;
    CUarray level = nullptr;
    while (levels.size() < std::clamp(most, 1U, 32U) &&
           D4R_CALL(session.driver, cuMipmappedArrayGetLevel, &level, array, levels.size()) == CUDA_SUCCESS) {
        levels.push_back(level);
    }
    return levels;
}

void created_mipmapped(Session& session, const CUmipmappedArray* array, const CUDA_ARRAY3D_DESCRIPTOR* descriptor,
                       unsigned level_count) {
    std::vector<CUarray> levels = levels_of(session, *array, level_count);
    ImageShape shape = shape_from(*descriptor);
    shape.mip_levels = levels.size();
    add_array(session, *array, shape, std::move(levels));
}

void mapped_external_array(Session& session, const CUmipmappedArray* array, CUexternalMemory /*memory*/,
                           const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC* descriptor) {
    created_mipmapped(session, array, &descriptor->arrayDesc, descriptor->numLevels);
}

void destroyed_array(Session& session, const void* array) {
    session.resources.remove_array(array);
}

void place_over_array(Session& session, const void* array, bool is_mipmapped, LiveObject& object) {
    const ArrayLevel found = session.resources.array(array);
    object.resource = found.resource;
    if (!found.resource || !found.resource->obstacle.empty()) {
        return;
    }
    const ImageShape& whole = found.resource->record.shape;
    ImageDescription& description = object.record.description;
    description.shape = whole;
    if (!is_mipmapped && whole.mip_levels != 0) {
        const LevelExtent extent = whole.extent(found.level);
        description.storage = ImageStorage::array_level;
        description.shape.width = extent.width;
        description.shape.height = whole.height == 0 ? 0 : extent.height;
        description.shape.depth = whole.depth == 0 ? 0 : extent.slices;
        description.shape.mip_levels = 0;
        object.record.offset = whole.level_offset(found.level);
    }
}

void place_over_buffer(Session& session, CUdeviceptr address, LiveObject& object) {
    const ImageDescription& description = object.record.description;
    if (!description.shape.texel.is_known()) {
        return;
    }
    ResourcePointer buffer = session.find_buffer(address);
    // HIP or Vulkan may have made the memory, and ZLUDA cannot be asked. The descriptor still says what can be read.
    if (!buffer || buffer->is_inferred) {
        buffer = session.resources.infer_buffer(DeviceAddress{address}, description.byte_size(), object.context);
    }
    if (buffer) {
        object.record.offset = DeviceAddress{address} - buffer->record.address;
        if (fits_within(object.record.offset, description.byte_size(), buffer->record.size)) {
            object.resource = buffer;
        }
    }
}

LiveObject object_over(Session& session, ObjectKind kind, std::uint64_t handle, const CUDA_RESOURCE_DESC& storage) {
    LiveObject object{.record = {.handle = ObjectHandle{handle}, .description = {.kind = kind}},
                      .context = session.current_context()};
    ImageDescription& description = object.record.description;
    if (storage.resType == CU_RESOURCE_TYPE_ARRAY) {
        place_over_array(session, storage.res.array.hArray, false, object);
    } else if (storage.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) {
        place_over_array(session, storage.res.mipmap.hMipmappedArray, true, object);
    } else if (storage.resType == CU_RESOURCE_TYPE_LINEAR) {
        const auto& linear = storage.res.linear;
        description.storage = ImageStorage::linear;
        description.shape.texel = texel_format(linear.format, linear.numChannels);
        if (description.shape.texel.is_known()) {
            description.shape.width = linear.sizeInBytes / description.shape.texel.texel_bytes();
        }
        place_over_buffer(session, linear.devPtr, object);
    } else {
        const auto& pitched = storage.res.pitch2D;
        description.storage = ImageStorage::pitched;
        description.shape = {.texel = texel_format(pitched.format, pitched.numChannels),
                             .width = static_cast<std::uint32_t>(pitched.width),
                             .height = static_cast<std::uint32_t>(pitched.height)};
        description.row_pitch = pitched.pitchInBytes;
        place_over_buffer(session, pitched.devPtr, object);
    }
    if (object.resource) {
        object.record.resource = object.resource->record.id;
    }
    return object;
}

void created_texture(Session& session, const CUtexObject* handle, const CUDA_RESOURCE_DESC* storage,
                     const CUDA_TEXTURE_DESC* sampler, const CUDA_RESOURCE_VIEW_DESC* view) {
    LiveObject object = object_over(session, ObjectKind::texture, *handle, *storage);
    object.record.description.sampler = sampler_from(*sampler);
    if (view != nullptr) {
        object.record.description.view = view_from(*view);
    }
    session.resources.add_object(object);
}

void created_surface(Session& session, const CUsurfObject* handle, const CUDA_RESOURCE_DESC* storage) {
    session.resources.add_object(object_over(session, ObjectKind::surface, *handle, *storage));
}

void destroyed_texture(Session& session, CUtexObject handle) {
    session.resources.remove_object(ObjectKind::texture, ObjectHandle{handle}, session.current_context());
}

void destroyed_surface(Session& session, CUsurfObject handle) {
    session.resources.remove_object(ObjectKind::surface, ObjectHandle{handle}, session.current_context());
}

}  // namespace

std::vector<Hook> image_hooks() {
    return {
        D4R_AFTER(cuArrayCreate_v2, created_2d),
        D4R_AFTER(cuArray3DCreate_v2, created_3d),
        D4R_AFTER(cuMipmappedArrayCreate, created_mipmapped),
        D4R_AFTER(cuExternalMemoryGetMappedMipmappedArray, mapped_external_array),
        D4R_AFTER(cuTexObjectCreate, created_texture),
        D4R_AFTER(cuSurfObjectCreate, created_surface),
        D4R_BEFORE(cuArrayDestroy, destroyed_array),
        D4R_BEFORE(cuMipmappedArrayDestroy, destroyed_array),
        D4R_BEFORE(cuTexObjectDestroy, destroyed_texture),
        D4R_BEFORE(cuSurfObjectDestroy, destroyed_surface),
    };
}

}  // namespace d4r::capture
