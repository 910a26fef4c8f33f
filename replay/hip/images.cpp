// Creates arrays and image objects from their recorded descriptions.
#include "replay/hip/images.h"

#include <cmath>

#include "formats/texels.h"
#include "replay/gpu/array_flags.h"

namespace d4r::replay::hip {
namespace {

// What satisfies both platforms, for the address and the pitch of a texture over a buffer.
constexpr std::uint64_t texture_alignment = 512;

// What a ZLUDA surface handle points to. It starts as HIP's own surface object does, so it suits every AMD kernel.
struct SurfaceRecord {
    std::array<std::byte, 48> image;
    std::array<std::byte, 32> sampler;
    ChannelFormat format;                // as the program gave it, so that formatted stores can normalise
    std::array<std::byte, 12> redirect;  // zero: stores go to the image
};
static_assert(sizeof(SurfaceRecord) == 96 && offsetof(SurfaceRecord, format) == 80);

bool is_packed(const TexelFormat& texel) {
    return texel.format == ChannelFormat::unorm10_10_10_2;
}

Channels channels_of(const TexelFormat& texel) {
    if (is_packed(texel)) {
        return {ChannelKind::floating, 4, 32};
    }
    const ChannelKind kind = texel.kind() == ChannelKind::unorm   ? ChannelKind::unsigned_integer
                             : texel.kind() == ChannelKind::snorm ? ChannelKind::signed_integer
                                                                  : texel.kind();
    return {kind, texel.channels, texel.channel_bits()};
}

ArrayLayout layout_of(const ImageShape& shape, std::uint32_t level) {
    const LevelExtent extent = shape.extent(level);
    return {channels_of(shape.texel), extent.width, shape.height == 0 ? 0 : extent.height,
            shape.depth == 0 ? 0 : extent.slices, shape.flags & gpu::replayed_array_flags};
}

// The same sampling, in the terms that HIP's runtime accepts.
Sampler sampler_for(const ImageDescription& description) {
    Sampler sampler = description.sampler;
    const Channels channels = channels_of(description.shape.texel);
    if (channels.kind == ChannelKind::floating || channels.bits == 32) {
        sampler.flags |= Sampler::read_as_integer;
    } else if (channels.kind != description.shape.texel.kind()) {
        sampler.flags &= ~Sampler::read_as_integer;
    }
    const bool reads_integers =
        channels.kind != ChannelKind::floating && (sampler.flags & Sampler::read_as_integer) != 0;
    if (reads_integers || description.storage == ImageStorage::linear) {
        sampler.filter = FilterMode::point;
    }
    for (AddressMode& mode : sampler.address_modes) {
        if ((sampler.flags & Sampler::normalized_coordinates) == 0 && mode != AddressMode::border) {
            mode = AddressMode::clamp;
        }
    }
    return sampler;
}

std::uint32_t pack_texel(std::span<const float, 4> values) {
    std::uint32_t word = 0;
    for (std::size_t channel = 0; channel < values.size(); ++channel) {
        const float largest = channel == 3 ? 3 : 1023;
        const float value = values[channel] > 0 ? std::min(values[channel], 1.0F) : 0;
        word |= static_cast<std::uint32_t>(std::lround(value * largest)) << (10 * channel);
    }
    return word;
}

std::uint64_t row_bytes_of(const ImageShape& shape) {
    return std::uint64_t{shape.width} * shape.texel.texel_bytes();
}

}  // namespace

DeviceArray::DeviceArray(Device& device, const ImageShape& shape) : device_(device), shape_(shape) {
    for (std::uint32_t level = 0; level < shape.level_count(); ++level) {
        ArrayLayout layout = layout_of(shape, level);
        // AMD's arrays take surfaces and gathers without being asked; NVIDIA's must be, which ZLUDA's recordings lack.
        if (device.is_amd()) {
            layout.flags &= ~(ImageShape::surface_access | ImageShape::gather);
        } else {
            layout.flags |= ImageShape::surface_access;
        }
        levels_.push_back(device.create(HandleKind::array, &Runtime::create_array, layout));
    }
}

void DeviceArray::copy_packed(std::uint32_t level, Handle buffer, bool to_array) const {
    Bytes packed(shape_.level_offset(level + 1) - shape_.level_offset(level));
    std::vector<float> values(packed.size());  // four values for four bytes
    const MutableByteView wide_bytes = std::as_writable_bytes(std::span(values));
    const Owned wide = device_.allocate(wide_bytes.size());
    if (to_array) {
        device_.read(packed, buffer);
        decode_texels(shape_.texel, packed, values);
        device_.write(wide.get(), wide_bytes);
    }
    check(device_.runtime().copy_array(levels_[level].get(), layout_of(shape_, level), wide.get(), to_array));
    if (!to_array) {
        device_.read(wide_bytes, wide.get());
        for (std::uint64_t offset = 0; offset < packed.size(); offset += 4) {
            write_at(packed, offset, pack_texel(std::span(values).subspan(offset).first<4>()));
        }
        device_.write(buffer, packed);
    }
    check(device_.runtime().synchronize());
}

void DeviceArray::copy(Handle buffer, bool to_array) const {
    for (std::uint32_t level = 0; level < levels_.size(); ++level) {
        const Handle start = buffer + shape_.level_offset(level);
        if (is_packed(shape_.texel)) {
            copy_packed(level, start, to_array);
        } else {
            check(device_.runtime().copy_array(levels_[level].get(), layout_of(shape_, level), start, to_array));
        }
    }
}

void DeviceArray::load_from(Handle buffer) const {
    copy(buffer, true);
}

void DeviceArray::store_to(Handle buffer) const {
    copy(buffer, false);
}

Handle DeviceArray::level_at(std::uint64_t offset) const {
    for (std::uint32_t level = 0; level < levels_.size(); ++level) {
        if (shape_.level_offset(level) == offset) {
            return levels_[level].get();
        }
    }
    fail("it does not start at a level of its {} array", shape_.name());
}

DeviceObject::DeviceObject(Device& device, const ImageObject& object, const DeviceArray* array, Handle address)
    : device_(device), object_(object), address_(address) {
    const ImageDescription& description = object.description;
    const bool is_surface = description.kind == ObjectKind::surface;
    if (description.view || (!is_surface && description.shape.level_count() > 1)) {
        fail("the hip back end has no {}; use a Vulkan or CUDA kernel",
             description.view ? "resource views" : "textures over several mip levels");
    }
    const bool needs_array = is_surface || description.storage <= ImageStorage::array_level;
    if (needs_array != (array != nullptr)) {
        fail("it needs {}", needs_array ? "an array, but lies in a buffer" : "a buffer, but lies in an array");
    }
    if (is_surface) {
        native_ = device.create(HandleKind::surface, &Runtime::create_surface, array->level_at(object.offset));
        if (device.is_amd()) {
            add_surface_record();
        }
        return;
    }
    const TextureSource source =
        needs_array ? TextureSource{.handle = array->level_at(object.offset)} : buffer_source();
    native_ = device.create(HandleKind::texture, &Runtime::create_texture, source, sampler_for(description));
}

TextureSource DeviceObject::buffer_source() {
    const ImageDescription& description = object_.description;
    if (is_packed(description.shape.texel)) {
        fail("HIP cannot read {} texels from a buffer; use a Vulkan or CUDA kernel", description.shape.texel.name());
    }
    TextureSource source{description.storage, address_, layout_of(description.shape, 0), description.row_pitch};
    if (address_ % texture_alignment != 0 || description.row_pitch % texture_alignment != 0) {
        source.row_pitch = round_up(row_bytes_of(description.shape), texture_alignment);
        aligned_copy_ = device_.allocate(source.row_pitch * description.shape.extent(0).height);
        source.handle = aligned_copy_.get();
    }
    return source;
}

void DeviceObject::add_surface_record() {
    const SurfaceRecord record{.format = object_.description.shape.texel.format};
    record_ = device_.allocate(sizeof record);
    device_.write(record_.get(), std::as_bytes(std::span(&record, 1)));
    device_.copy_within_device(record_.get(), {native_.get(), record.image.size()});
}

void DeviceObject::refresh() const {
    if (aligned_copy_) {
        const ImageDescription& description = object_.description;
        const std::uint64_t row_bytes = row_bytes_of(description.shape);
        check(device_.runtime().copy_rows(aligned_copy_.get(), round_up(row_bytes, texture_alignment), address_,
                                          std::max(description.row_pitch, row_bytes), row_bytes,
                                          description.shape.extent(0).height));
    }
}

}  // namespace d4r::replay::hip
