// Creates arrays and image objects from their recorded descriptions.
#include "replay/cuda/images.h"

#include <algorithm>
#include <utility>

#include "replay/backend.h"
#include "replay/gpu/array_flags.h"

namespace d4r::replay::cuda {
namespace {

// The size of NVIDIA's table of objects. Larger handles are pointers, which no placeholder can bring about.
constexpr std::uint64_t highest_counted_handle = 1 << 20;
constexpr std::uint64_t table_growth = 1 << 16;
constexpr std::uint64_t most_placeholders = highest_counted_handle - table_growth;
// A handle that is freed far behind the newest one comes round again only when the table is full.
constexpr std::uint64_t longest_wait_for_reuse = 2 * table_growth;
// The first copy into an array takes a handle for the driver, so those that programs usually have are held before that.
constexpr std::uint64_t handles_held_from_the_start = 192;

// Fills in the fields that the 2D and 3D descriptions of a copy have in common.
template <typename Copy>
Copy copy_between(CUarray array, CUdeviceptr buffer, bool to_array, std::uint64_t row_bytes, std::uint32_t rows) {
    Copy copy{};
    copy.srcMemoryType = to_array ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_ARRAY;
    copy.dstMemoryType = to_array ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_DEVICE;
    (to_array ? copy.dstArray : copy.srcArray) = array;
    (to_array ? copy.srcDevice : copy.dstDevice) = buffer;
    (to_array ? copy.srcPitch : copy.dstPitch) = row_bytes;
    copy.WidthInBytes = row_bytes;
    copy.Height = rows;
    return copy;
}

CUDA_TEXTURE_DESC texture_description_of(const Sampler& sampler) {
    CUDA_TEXTURE_DESC texture{.filterMode = static_cast<CUfilter_mode>(sampler.filter),
                              .flags = sampler.flags,
                              .maxAnisotropy = sampler.max_anisotropy,
                              .mipmapFilterMode = static_cast<CUfilter_mode>(sampler.mip_filter),
                              .mipmapLevelBias = sampler.mip_bias,
                              .minMipmapLevelClamp = sampler.min_mip_level,
                              .maxMipmapLevelClamp = sampler.max_mip_level};
    for (std::size_t axis = 0; axis < sampler.address_modes.size(); ++axis) {
        texture.addressMode[axis] = static_cast<CUaddress_mode>(sampler.address_modes[axis]);
    }
    std::memcpy(texture.borderColor, sampler.border_bits.data(), sizeof texture.borderColor);
    return texture;
}

}  // namespace

DeviceArray::DeviceArray(const Driver& driver, const ImageShape& shape) : driver_(driver), shape_(shape) {
    const std::uint32_t flags = shape.flags & gpu::replayed_array_flags;
    // ZLUDA makes surfaces over any array, so its recordings can lack the flag that NVIDIA asks for.
    if (create(flags | ImageShape::surface_access) != CUDA_SUCCESS) {
        driver.check(shape.mip_levels == 0 ? EntryPoint::cuArray3DCreate_v2 : EntryPoint::cuMipmappedArrayCreate,
                     create(flags));
    }
}

CUresult DeviceArray::create(unsigned flags) {
    const CUDA_ARRAY3D_DESCRIPTOR descriptor{shape_.width,          shape_.height,
                                             shape_.depth,          static_cast<CUarray_format>(shape_.texel.format),
                                             shape_.texel.channels, flags};
    CUarray plain = nullptr;
    CUmipmappedArray mipmapped = nullptr;
    const CUresult result = shape_.mip_levels == 0
                                ? D4R_CALL(driver_, cuArray3DCreate_v2, &plain, &descriptor)
                                : D4R_CALL(driver_, cuMipmappedArrayCreate, &mipmapped, &descriptor, shape_.mip_levels);
    if (result == CUDA_SUCCESS && shape_.mip_levels == 0) {
        plain_ = {driver_, plain};
    } else if (result == CUDA_SUCCESS) {
        mipmapped_ = {driver_, mipmapped};
    }
    return result;
}

CUarray DeviceArray::level(std::uint32_t index) const {
    CUarray array = plain_.get();
    if (mipmapped_) {
        D4R_CHECK(driver_, cuMipmappedArrayGetLevel, &array, mipmapped_.get(), index);
    }
    return array;
}

void DeviceArray::copy(Direction direction, CUdeviceptr buffer) const {
    const bool to_array = direction == Direction::load;
    for (std::uint32_t index = 0; index < shape_.level_count(); ++index) {
        const LevelExtent extent = shape_.extent(index);
        const std::uint64_t row_bytes = std::uint64_t{extent.width} * shape_.texel.texel_bytes();
        const CUdeviceptr start = buffer + shape_.level_offset(index);
        if (shape_.depth != 0) {
            auto box = copy_between<CUDA_MEMCPY3D>(level(index), start, to_array, row_bytes, extent.height);
            (to_array ? box.srcHeight : box.dstHeight) = extent.height;
            box.Depth = extent.slices;
            D4R_CHECK(driver_, cuMemcpy3D_v2, &box);
            continue;
        }
        // NVIDIA's plain form may refuse tightly packed rows; ZLUDA has only the plain form.
        const auto rows = copy_between<CUDA_MEMCPY2D>(level(index), start, to_array, row_bytes, extent.height);
        if (D4R_CALL(driver_, cuMemcpy2D_v2, &rows) != CUDA_SUCCESS) {
            if (driver_.has(EntryPoint::cuMemcpy2DUnaligned_v2)) {
                D4R_CHECK(driver_, cuMemcpy2DUnaligned_v2, &rows);
            } else {
                D4R_CHECK(driver_, cuMemcpy2D_v2, &rows);
            }
        }
    }
}

void DeviceArray::load_from(CUdeviceptr buffer) const {
    copy(Direction::load, buffer);
}

void DeviceArray::store_to(CUdeviceptr buffer) const {
    copy(Direction::store, buffer);
}

CUDA_RESOURCE_DESC DeviceArray::describe(ImageStorage storage, std::uint64_t offset) const {
    CUDA_RESOURCE_DESC resource{};
    if (mipmapped_ && storage == ImageStorage::array && offset == 0) {
        resource.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
        resource.res.mipmap.hMipmappedArray = mipmapped_.get();
        return resource;
    }
    for (std::uint32_t index = 0; index < shape_.level_count(); ++index) {
        if (shape_.level_offset(index) == offset && storage <= ImageStorage::array_level) {
            resource.resType = CU_RESOURCE_TYPE_ARRAY;
            resource.res.array.hArray = level(index);
            return resource;
        }
    }
    throw Refusal(text("an image object does not start at a level of its {} array", shape_.name()));
}

CUDA_RESOURCE_DESC describe_buffer(const ImageDescription& description, CUdeviceptr address) {
    const ImageShape& shape = description.shape;
    const auto format = static_cast<CUarray_format>(shape.texel.format);
    CUDA_RESOURCE_DESC resource{};
    if (description.storage == ImageStorage::linear) {
        resource.resType = CU_RESOURCE_TYPE_LINEAR;
        resource.res.linear.devPtr = address;
        resource.res.linear.format = format;
        resource.res.linear.numChannels = shape.texel.channels;
        resource.res.linear.sizeInBytes = description.byte_size();
    } else if (description.storage == ImageStorage::pitched) {
        resource.resType = CU_RESOURCE_TYPE_PITCH2D;
        resource.res.pitch2D.devPtr = address;
        resource.res.pitch2D.format = format;
        resource.res.pitch2D.numChannels = shape.texel.channels;
        resource.res.pitch2D.width = shape.width;
        resource.res.pitch2D.height = shape.extent(0).height;
        resource.res.pitch2D.pitchInBytes = description.row_pitch;
    } else {
        throw Refusal(text("a {} image object needs an array, but lies in a buffer", shape.name()));
    }
    return resource;
}

OwnedTexture ImageObjects::create_texture(const ImageDescription& description,
                                          const CUDA_RESOURCE_DESC& resource) const {
    const CUDA_TEXTURE_DESC texture = texture_description_of(description.sampler);
    const ResourceView view = description.view.value_or(ResourceView{});
    const CUDA_RESOURCE_VIEW_DESC view_description{static_cast<CUresourceViewFormat>(view.format),
                                                   view.width,
                                                   view.height,
                                                   view.depth,
                                                   view.first_level,
                                                   view.last_level,
                                                   view.first_layer,
                                                   view.last_layer};
    CUtexObject handle = 0;
    D4R_CHECK(driver_, cuTexObjectCreate, &handle, &resource, &texture, description.view ? &view_description : nullptr);
    return {driver_, handle};
}

ImageObjects::ImageObjects(const Driver& driver)
    : driver_(driver), placeholder_array_(driver, {.texel = {ChannelFormat::float32, 1}, .width = 1, .height = 1}) {
    add_placeholders(handles_held_from_the_start);
}

std::uint64_t ImageObjects::add_placeholder() {
    OwnedTexture placeholder = create_texture({}, placeholder_array_.describe(ImageStorage::array, 0));
    const std::uint64_t handle = placeholder.get();
    placeholders_[handle] = std::move(placeholder);
    handles_can_be_chosen_ = handle <= highest_counted_handle;
    return handle;
}

void ImageObjects::add_placeholders(std::uint64_t count) {
    for (std::uint64_t added = 0; added < count && handles_can_be_chosen_; ++added) {
        add_placeholder();
    }
}

void ImageObjects::free_placeholder(std::uint64_t handle) {
    placeholders_.erase(handle);
    D4R_CHECK(driver_, cuCtxSynchronize);  // Only then does the driver take freed handles back.
}

void ImageObjects::make_next_handle(std::uint64_t wanted) {
    const bool is_taken = std::any_of(bound_.begin(), bound_.end(),
                                      [wanted](const auto& entry) { return raw(entry.second.handle()) == wanted; });
    if (wanted == 0 || wanted > highest_counted_handle || is_taken || !handles_can_be_chosen_) {
        // A full table would grow for this object, and the next search would have to fill it again.
        if (placeholders_.size() > table_growth / 2) {
            free_placeholder(placeholders_.rbegin()->first);
        }
        return;
    }
    free_placeholder(wanted);
    const std::uint64_t most_held = std::min(placeholders_.size() + wanted + longest_wait_for_reuse, most_placeholders);
    while (placeholders_.size() < most_held && handles_can_be_chosen_) {
        if (add_placeholder() == wanted) {
            free_placeholder(wanted);
            return;
        }
    }
    handles_can_be_chosen_ = false;
    placeholders_.clear();
    D4R_CHECK(driver_, cuCtxSynchronize);
}

ObjectHandle ImageObjects::bind(const ImageObject& object, const CUDA_RESOURCE_DESC& resource, bool by_low_bits) {
    const ObjectHandle wanted = by_low_bits ? ObjectHandle{raw(object.handle) % highest_counted_handle} : object.handle;
    const auto for_kernels = [&](const Bound& made) { return made.handle() == wanted ? object.handle : made.handle(); };
    if (const auto found = bound_.find(object.handle); found != bound_.end() && found->second.object == object) {
        return for_kernels(found->second);
    }
    bound_.erase(object.handle);
    make_next_handle(raw(wanted));
    Bound bound{object};
    if (object.description.kind == ObjectKind::texture) {
        bound.texture = create_texture(object.description, resource);
    } else {
        CUsurfObject surface = 0;
        D4R_CHECK(driver_, cuSurfObjectCreate, &surface, &resource);
        bound.surface = {driver_, surface};
    }
    return for_kernels(bound_.emplace(object.handle, std::move(bound)).first->second);
}

void ImageObjects::unbind_all() {
    const std::size_t freed = std::exchange(bound_, {}).size();
    D4R_CHECK(driver_, cuCtxSynchronize);
    add_placeholders(freed);
}

void ImageObjects::unbind_all_over(ResourceId resource) {
    const std::size_t freed =
        std::erase_if(bound_, [resource](const auto& entry) { return entry.second.object.resource == resource; });
    if (freed != 0) {
        D4R_CHECK(driver_, cuCtxSynchronize);
        add_placeholders(freed);
    }
}

}  // namespace d4r::replay::cuda
