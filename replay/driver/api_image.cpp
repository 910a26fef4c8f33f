// Entry points for arrays, and for the texture and surface objects over them.
#include <algorithm>

#include "formats/driver/descriptors.h"
#include "replay/driver/call.h"

namespace d4r::software {
namespace {

void require_descriptor_queries(const Call& call) {
    require(call.device.profile.answers_descriptor_queries, CUDA_ERROR_NOT_SUPPORTED);
}

TexelFormat checked_texel(CUarray_format format, unsigned channels) {
    const TexelFormat texel{static_cast<ChannelFormat>(format), channels};
    require(channels == 1 || channels == 2 || channels == 4);
    if (!texel.is_known()) {
        reject(CUDA_ERROR_NOT_SUPPORTED, text("array {} is not supported", texel.name()));
    }
    return texel;
}

// The table under cuArray3DCreate in cuda.h, with an H100's attributes.
bool is_within_limits(const CUDA_ARRAY3D_DESCRIPTOR& given) {
    const auto fits = [&given](std::size_t width, std::size_t height, std::size_t depth) {
        return given.Width <= width && given.Height <= height && given.Depth <= depth;
    };
    if ((given.Flags & ImageShape::gather) != 0) {
        return given.Height != 0 && fits(32768, 32768, 0);
    }
    if ((given.Flags & (ImageShape::layered | ImageShape::cubemap)) != 0) {
        return fits(32768, 32768, 2048);
    }
    const bool is_surface = (given.Flags & ImageShape::surface_access) != 0;
    if (given.Depth != 0) {
        return fits(16384, 16384, 16384) || (!is_surface && fits(8192, 8192, 32768));
    }
    return fits(is_surface && given.Height == 0 ? 32768 : 131072, 65536, 0);
}

ImageShape checked_shape(const CUDA_ARRAY3D_DESCRIPTOR& given) {
    constexpr unsigned known_flags = ImageShape::layered | ImageShape::surface_access | ImageShape::cubemap |
                                     ImageShape::gather | CUDA_ARRAY3D_COLOR_ATTACHMENT;
    require((given.Flags & ~known_flags) == 0, CUDA_ERROR_NOT_SUPPORTED);
    require(given.Width != 0 && is_within_limits(given));
    const bool layered = (given.Flags & ImageShape::layered) != 0;
    require(layered ? given.Depth != 0 : given.Depth == 0 || given.Height != 0);
    if ((given.Flags & ImageShape::cubemap) != 0) {
        require(given.Width == given.Height && (layered ? given.Depth % 6 == 0 : given.Depth == 6));
    }
    checked_texel(given.Format, given.NumChannels);
    return shape_from(given);
}

std::shared_ptr<Array> new_array(const Call& call, const ImageShape& shape) {
    require((shape.flags & CUDA_ARRAY3D_COLOR_ATTACHMENT) == 0);  // Only an imported array can be one.
    require(shape.byte_size() <= call.device.memory.total_bytes(), CUDA_ERROR_OUT_OF_MEMORY);
    return std::make_shared<Array>(Array{call.context().get(), shape, zeroed_bytes(shape.byte_size())});
}

std::shared_ptr<Array> level_of(const Array& mipmapped, std::uint32_t level) {
    const LevelExtent extent = mipmapped.shape.extent(level);
    ImageShape shape = mipmapped.shape;
    shape.width = extent.width;
    shape.height = shape.height == 0 ? 0 : extent.height;
    shape.depth = shape.depth == 0 ? 0 : extent.slices;
    shape.mip_levels = 0;
    return std::make_shared<Array>(
        Array{mipmapped.owner, shape, offset_into(mipmapped.bytes, mipmapped.shape.level_offset(level)), &mipmapped});
}

ImageShape mipmapped_shape(const CUDA_ARRAY3D_DESCRIPTOR& given, unsigned levels) {
    ImageShape shape = checked_shape(given);
    const bool has_layers = (shape.flags & (ImageShape::layered | ImageShape::cubemap)) != 0;
    const std::uint32_t longest = std::max({shape.width, shape.height, has_layers ? 0 : shape.depth});
    shape.mip_levels = std::clamp<unsigned>(levels, 1, std::bit_width(longest));
    return shape;
}

CUmipmappedArray add_mipmapped(const Call& call, const std::shared_ptr<Array>& array) {
    for (std::uint32_t level = 0; level < array->shape.mip_levels; ++level) {
        array->levels.push_back(call.device.arrays.add(level_of(*array, level)));
    }
    return call.device.mipmapped_arrays.add(array);
}

void bind_array(ImageBinding& image, const Array& array) {
    image.description.storage = array.parent == nullptr ? ImageStorage::array : ImageStorage::array_level;
    image.description.shape = array.shape;
    image.bytes = array.bytes;
}

void bind_buffer(ImageBinding& image, const Call& call, CUdeviceptr address, std::size_t width, std::size_t height) {
    require(address % allocation_alignment == 0 && width != 0 && width <= (1U << 28) && height <= 65536);
    image.description.shape.width = static_cast<std::uint32_t>(width);
    image.description.shape.height = static_cast<std::uint32_t>(height);
    image.bytes = call.device.memory.bytes_at(address, image.description.byte_size());
}

ImageBinding binding_of(const Call& call, ObjectKind kind, const CUDA_RESOURCE_DESC& resource) {
    ImageBinding image{.owner = call.context().get(), .description = {.kind = kind}, .resource = resource};
    TexelFormat& texel = image.description.shape.texel;
    require(resource.flags == 0 && (kind == ObjectKind::texture || resource.resType == CU_RESOURCE_TYPE_ARRAY));
    if (resource.resType == CU_RESOURCE_TYPE_ARRAY) {
        bind_array(image, *call.device.arrays.at(resource.res.array.hArray));
    } else if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) {
        bind_array(image, *call.device.mipmapped_arrays.at(resource.res.mipmap.hMipmappedArray));
    } else if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
        const auto& linear = resource.res.linear;
        image.description.storage = ImageStorage::linear;
        texel = checked_texel(linear.format, linear.numChannels);
        bind_buffer(image, call, linear.devPtr, linear.sizeInBytes / texel.texel_bytes(), 0);
    } else {
        require(resource.resType == CU_RESOURCE_TYPE_PITCH2D);
        const auto& rows = resource.res.pitch2D;
        image.description.storage = ImageStorage::pitched;
        image.description.row_pitch = rows.pitchInBytes;
        texel = checked_texel(rows.format, rows.numChannels);
        require(rows.height != 0 && rows.pitchInBytes % texture_pitch_alignment == 0 &&
                rows.width <= rows.pitchInBytes / texel.texel_bytes());
        bind_buffer(image, call, rows.devPtr, rows.width, rows.height);
    }
    return image;
}

Sampler checked_sampler(const CUDA_TEXTURE_DESC& texture) {
    const Sampler sampler = sampler_from(texture);
    require(sampler.filter <= FilterMode::linear && sampler.mip_filter <= FilterMode::linear);
    for (const AddressMode mode : sampler.address_modes) {
        require(mode <= AddressMode::border);
    }
    return sampler;
}

const ImageBinding& queried_image(const Call& call, std::uint64_t handle, ObjectKind kind) {
    require_descriptor_queries(call);
    return call.device.image(handle, kind);
}

}  // namespace

extern "C" {

CUresult cuArray3DCreate_v2(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* descriptor) {
    return serve([&](Call& call) {
        require(array != nullptr);
        *array = call.device.arrays.add(new_array(call, checked_shape(required(descriptor))));
    });
}

CUresult cuArrayCreate_v2(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* descriptor) {
    if (descriptor == nullptr) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    const CUDA_ARRAY3D_DESCRIPTOR full{descriptor->Width,  descriptor->Height,      0,
                                       descriptor->Format, descriptor->NumChannels, 0};
    return cuArray3DCreate_v2(array, &full);
}

CUresult cuArrayDestroy(CUarray array) {
    return serve([&](Call& call) {
        require(call.device.arrays.at(array)->parent == nullptr);
        call.synchronize();
        call.device.arrays.remove(array);
    });
}

CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR* descriptor, CUarray array) {
    return serve([&](Call& call) {
        require_descriptor_queries(call);
        const ImageShape shape = call.device.arrays.at(array)->shape;
        required(descriptor) = {shape.width,          shape.height,
                                shape.depth,          static_cast<CUarray_format>(shape.texel.format),
                                shape.texel.channels, shape.flags};
    });
}

CUresult cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR* descriptor, CUarray array) {
    return serve([&](Call& call) {
        require_descriptor_queries(call);
        const ImageShape shape = call.device.arrays.at(array)->shape;
        require(shape.depth == 0);
        required(descriptor) = {shape.width, shape.height, static_cast<CUarray_format>(shape.texel.format),
                                shape.texel.channels};
    });
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray* handle, const CUDA_ARRAY3D_DESCRIPTOR* descriptor, unsigned levels) {
    return serve([&](Call& call) {
        require(handle != nullptr);
        *handle = add_mipmapped(call, new_array(call, mipmapped_shape(required(descriptor), levels)));
    });
}

CUresult cuExternalMemoryGetMappedMipmappedArray(CUmipmappedArray* handle, CUexternalMemory memory,
                                                 const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC* description) {
    return serve([&](Call& call) {
        require(handle != nullptr && description != nullptr);
        const ImageShape shape = mipmapped_shape(description->arrayDesc, description->numLevels);
        const SharedBytes bytes = call.device.imported_memory.at(memory)->part(description->offset, shape.byte_size());
        *handle = add_mipmapped(call, std::make_shared<Array>(Array{call.context().get(), shape, bytes}));
    });
}

CUresult cuMipmappedArrayGetLevel(CUarray* array, CUmipmappedArray handle, unsigned level) {
    return serve([&](Call& call) {
        const std::shared_ptr<Array> mipmapped = call.device.mipmapped_arrays.at(handle);
        require(level < mipmapped->levels.size());
        required(array) = mipmapped->levels[level];
    });
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray handle) {
    return serve([&](Call& call) {
        const std::shared_ptr<Array> mipmapped = call.device.mipmapped_arrays.at(handle);
        call.synchronize();
        call.device.mipmapped_arrays.remove(handle);
        for (CUarray level : mipmapped->levels) {
            call.device.arrays.remove(level);
        }
    });
}

CUresult cuTexObjectCreate(CUtexObject* handle, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC* texture,
                           const CUDA_RESOURCE_VIEW_DESC* view) {
    return serve([&](Call& call) {
        require(handle != nullptr);
        ImageBinding image = binding_of(call, ObjectKind::texture, required(resource));
        image.texture = required(texture);
        image.description.sampler = checked_sampler(*texture);
        if (view != nullptr) {
            image.view = *view;
            image.description.view = view_from(*view);
        }
        *handle = call.device.add_image(std::move(image));
    });
}

CUresult cuSurfObjectCreate(CUsurfObject* handle, const CUDA_RESOURCE_DESC* resource) {
    return serve([&](Call& call) {
        require(handle != nullptr);
        *handle = call.device.add_image(binding_of(call, ObjectKind::surface, required(resource)));
    });
}

CUresult cuTexObjectDestroy(CUtexObject handle) {
    return serve([&](Call& call) { call.device.remove_image(handle, ObjectKind::texture); });
}

CUresult cuSurfObjectDestroy(CUsurfObject handle) {
    return serve([&](Call& call) { call.device.remove_image(handle, ObjectKind::surface); });
}

CUresult cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUtexObject handle) {
    return serve([&](Call& call) { required(resource) = queried_image(call, handle, ObjectKind::texture).resource; });
}

CUresult cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUsurfObject handle) {
    return serve([&](Call& call) { required(resource) = queried_image(call, handle, ObjectKind::surface).resource; });
}

CUresult cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC* texture, CUtexObject handle) {
    return serve([&](Call& call) { required(texture) = queried_image(call, handle, ObjectKind::texture).texture; });
}

CUresult cuTexObjectGetResourceViewDesc(CUDA_RESOURCE_VIEW_DESC* view, CUtexObject handle) {
    return serve([&](Call& call) {
        const ImageBinding& image = queried_image(call, handle, ObjectKind::texture);
        if (!image.view) {
            throw Status{CUDA_ERROR_INVALID_VALUE};
        }
        required(view) = *image.view;
    });
}

}  // extern "C"

}  // namespace d4r::software
