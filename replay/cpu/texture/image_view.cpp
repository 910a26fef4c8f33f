// Resolves a handle to a view, and checks that its description is one that the instructions can trust.
#include "replay/cpu/texture/image_view.h"

#include <algorithm>

namespace d4r::cpu::texture {
namespace {

// The largest extent of any array or pitched image, and of a linear one, that a device allows.
constexpr std::uint32_t largest_extent = 1U << 17;
constexpr std::uint32_t largest_linear_width = 1U << 30;

Encoding encoding_of(const TexelFormat& format, const ImageDescription& description) {
    const std::uint32_t bits = format.channel_bits();
    const bool is_texture = description.kind == ObjectKind::texture;
    const std::uint32_t flags = is_texture ? description.sampler.flags : Sampler::read_as_integer;
    const bool stays_integer = bits == 32 || (flags & Sampler::read_as_integer) != 0;
    switch (format.kind()) {
        case ChannelKind::floating: return bits == 16 ? Encoding::float16 : Encoding::float32;
        case ChannelKind::signed_integer:
            if (stays_integer) {
                return bits == 8 ? Encoding::signed8 : bits == 16 ? Encoding::signed16 : Encoding::signed32;
            }
            [[fallthrough]];
        case ChannelKind::snorm: return bits == 8 ? Encoding::snorm8 : Encoding::snorm16;
        case ChannelKind::unsigned_integer:
            if (stays_integer) {
                return bits == 8 ? Encoding::unsigned8 : bits == 16 ? Encoding::unsigned16 : Encoding::unsigned32;
            }
            break;
        case ChannelKind::unorm: break;
    }
    if (bits == 8) {
        return (flags & Sampler::srgb) != 0 ? Encoding::srgb8 : Encoding::unorm8;
    }
    return bits == 10 ? Encoding::unorm10 : Encoding::unorm16;
}

Geometry geometry_of(const ImageShape& shape) {
    const bool layered = (shape.flags & ImageShape::layered) != 0;
    if ((shape.flags & ImageShape::cubemap) != 0) {
        if (shape.width != shape.height || shape.depth == 0 || shape.depth % 6 != 0) {
            fail("a cube map needs six square faces");
        }
        return layered ? Geometry::cubes : Geometry::cube;
    }
    if (layered) {
        return shape.height == 0 ? Geometry::lines : Geometry::planes;
    }
    return shape.depth != 0 ? Geometry::volume : shape.height != 0 ? Geometry::plane : Geometry::line;
}

void check_extents(const ImageDescription& description) {
    const ImageShape& shape = description.shape;
    const bool in_buffer = description.storage == ImageStorage::linear || description.storage == ImageStorage::pitched;
    if (shape.width > (description.storage == ImageStorage::linear ? largest_linear_width : largest_extent) ||
        std::max(shape.height, shape.depth) > largest_extent || shape.level_count() > ImageView::most_levels ||
        (in_buffer && (shape.depth != 0 || shape.level_count() != 1))) {
        fail("no device makes an image of that shape");
    }
}

// The driver accepts a range of levels or layers that runs past the array's last; here it ends there.
void narrow_to(const ResourceView& part, ImageView& view) {
    const unsigned last_level = std::min(part.last_level, view.level_count - 1);
    if (part.first_level > last_level) {
        fail("its resource view has no levels");
    }
    for (unsigned level = part.first_level; level <= last_level; ++level) {
        view.levels[level - part.first_level] = view.levels[level];
    }
    view.level_count = last_level - part.first_level + 1;
    if (!is_layered(view.geometry)) {
        return;
    }
    // Of a cube array, the first layer counts faces while the range's length counts cubes.
    const std::int64_t slices_in_layer = is_cube(view.geometry) ? 6 : 1;
    const std::int64_t left = (std::int64_t{view.levels[0].size[2]} - part.first_layer) / slices_in_layer;
    const std::int64_t layers = std::min(std::int64_t{part.last_layer} - part.first_layer + 1, left);
    if (layers <= 0) {
        fail("its resource view has no layers");
    }
    for (Level& level : std::span(view.levels).first(view.level_count)) {
        level.texels += level.texels == nullptr ? 0 : level.slice_bytes * part.first_layer;
        level.size[2] = layers * slices_in_layer;
    }
}

ImageView resolve_view(const ImageDescription& description, std::byte* texels) {
    check_extents(description);
    const TexelFormat format = description.viewed_texel();
    ImageView view;
    view.description = &description;
    view.geometry = geometry_of(description.shape);
    view.encoding = encoding_of(format, description);
    view.channels = format.channels;
    view.texel_bytes = format.texel_bytes();
    view.level_count = description.shape.level_count();
    std::uint64_t offset = 0;
    for (unsigned index = 0; index < view.level_count; ++index) {
        const LevelExtent extent = description.shape.extent(index);
        Level& level = view.levels[index];
        level.texels = texels == nullptr ? nullptr : texels + offset;
        level.size = {static_cast<std::int32_t>(extent.width), static_cast<std::int32_t>(extent.height),
                      static_cast<std::int32_t>(extent.slices)};
        level.row_bytes = description.storage == ImageStorage::pitched ? description.row_pitch
                                                                       : std::uint64_t{extent.width} * view.texel_bytes;
        level.slice_bytes = level.row_bytes * extent.height;
        offset += level.slice_bytes * extent.slices;
    }
    if (description.view) {
        narrow_to(*description.view, view);
    }
    return view;
}

std::string_view name_of(ObjectKind kind) {
    return kind == ObjectKind::texture ? "texture" : "surface";
}

}  // namespace

std::string_view name_of(Geometry geometry) {
    constexpr std::string_view names[] = {"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"};
    return names[static_cast<unsigned>(geometry)];
}

ImageView view_without_texels(const ImageDescription& description) {
    return resolve_view(description, nullptr);
}

ImageView view_of(Warp& warp, const Operation& operation, unsigned lane, std::uint64_t handle, ObjectKind kind) {
    const BoundImage* const image = warp.image(handle);
    if (image == nullptr || image->description.kind != kind) {
        warp.fault(operation, lane, KernelFault::Kind::illegal_address,
                   text("{:#x} is not the handle of a {} object", handle, name_of(kind)));
    }
    try {
        return resolve_view(image->description, image->bytes.data());
    } catch (const Error& error) {
        warp.fault(operation, lane, KernelFault::Kind::illegal_instruction,
                   text("{} {:#x} ({}): {}", name_of(kind), handle, image->description.shape.name(), error.what()));
    }
}

void fault_on_geometry(Warp& warp, const Operation& operation, LaneMask lanes, const ImageView& view, Geometry wanted) {
    warp.fault(operation, *Lanes(lanes), KernelFault::Kind::illegal_instruction,
               text("a .{} instruction cannot address the {} ({}), which needs .{}", name_of(wanted),
                    name_of(view.description->kind), view.description->shape.name(), name_of(view.geometry)));
}

}  // namespace d4r::cpu::texture
