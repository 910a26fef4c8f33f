// The list of cases. The formats are those that games hand to an upscaler, and one of each other kind.
#include "tests/replay/nvx/views/cases.h"

#include <algorithm>

#include "formats/vulkan/images.h"

namespace d4r::test::vulkan {
namespace {

struct NamedFormat {
    const char* name;
    VkFormat format;
    bool can_filter = true;  // and give the GPU's bits in a replay
    bool can_store = true;
};

constexpr NamedFormat named_formats[] = {
    {"r8", VK_FORMAT_R8_UNORM},
    {"rg8_snorm", VK_FORMAT_R8G8_SNORM},
    {"rgba8", VK_FORMAT_R8G8B8A8_UNORM},
    {"rgba8_srgb", VK_FORMAT_R8G8B8A8_SRGB, true, false},
    {"rgba8u", VK_FORMAT_R8G8B8A8_UINT, false},
    {"bgra8", VK_FORMAT_B8G8R8A8_UNORM},
    {"bgra8_srgb", VK_FORMAT_B8G8R8A8_SRGB, true, false},
    {"rgb10_a2", VK_FORMAT_A2B10G10R10_UNORM_PACK32},
    {"bgr10_a2", VK_FORMAT_A2R10G10B10_UNORM_PACK32, true, false},
    {"r16i", VK_FORMAT_R16_SINT, false},
    {"rg16", VK_FORMAT_R16G16_UNORM},
    {"rg16_snorm", VK_FORMAT_R16G16_SNORM},
    {"r16f", VK_FORMAT_R16_SFLOAT},
    {"rg16f", VK_FORMAT_R16G16_SFLOAT},
    {"rgba16f", VK_FORMAT_R16G16B16A16_SFLOAT},
    {"r32u", VK_FORMAT_R32_UINT, false},
    {"r32f", VK_FORMAT_R32_SFLOAT},
    {"rgba32f", VK_FORMAT_R32G32B32A32_SFLOAT},
    {"rg11_b10f", VK_FORMAT_B10G11R11_UFLOAT_PACK32},
    {"rgb9_e5", VK_FORMAT_E5B9G9R9_UFLOAT_PACK32, false, false},
    {"d16", VK_FORMAT_D16_UNORM, true, false},
    {"d24_s8", VK_FORMAT_D24_UNORM_S8_UINT, false, false},
    {"d32", VK_FORMAT_D32_SFLOAT, true, false},
    {"d32_s8", VK_FORMAT_D32_SFLOAT_S8_UINT, true, false},
};

constexpr std::uint32_t case_width = 12;
constexpr std::uint32_t case_height = 6;

class CaseList {
public:
    // Changes to the result hold until the next call.
    ViewCase& texture(const std::string& name, const std::string& access, VkFormat format,
                      VkFilter filter = VK_FILTER_NEAREST,
                      VkSamplerAddressMode mode = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE) {
        ViewCase& added = add(name, access, format, VK_IMAGE_USAGE_SAMPLED_BIT);
        added.sampler = sampler_info(filter, mode);
        return added;
    }

    ViewCase& surface(const std::string& name, const std::string& access, VkFormat format) {
        ViewCase& added = add(name, access, format, VK_IMAGE_USAGE_STORAGE_BIT);
        added.type = VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
        return added;
    }

    std::vector<ViewCase> cases;

private:
    ViewCase& add(const std::string& name, const std::string& access, VkFormat format, VkImageUsageFlags usage) {
        const Image image{.info = image_info(format, case_width, case_height, usage | image_transfers)};
        return cases.emplace_back(ViewCase{name + "." + access, &*std::ranges::find(accesses(), access, &Access::name),
                                           image.info, view_info(image)});
    }
};

void add_formats(CaseList& list) {
    for (const auto& [label, format, can_filter, can_store] : named_formats) {
        const std::string name = label;
        const bool is_integer = d4r::vulkan::texel_format_of(format).kind() <= ChannelKind::signed_integer;
        const VkFilter filter = can_filter ? VK_FILTER_LINEAR : VK_FILTER_NEAREST;
        list.texture(name + ".nearest", "sample", format);
        list.texture(name, "fetch", format);
        list.texture(name, "fetch_rgb", format);
        list.texture(name, "gather", format);
        list.texture(name + ".filtered", "sample_rgb", format, filter);
        list.texture(name + ".border", "sample", format, filter, VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER)
            .sampler->borderColor = !is_integer ? VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE : VK_BORDER_COLOR_INT_OPAQUE_WHITE;
        if (can_store) {
            list.surface(name, "store", format);
            list.surface(name, "load_bytes", format);
            list.surface(name, "store_bytes", format);
        }
    }
}

void add_samplers(CaseList& list) {
    constexpr VkFormat format = VK_FORMAT_R16G16B16A16_SFLOAT;
    list.texture("repeat", "sample", format, VK_FILTER_LINEAR, VK_SAMPLER_ADDRESS_MODE_REPEAT);
    list.texture("mirror", "sample", format, VK_FILTER_LINEAR, VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT);
    list.texture("two_filters", "sample", format, VK_FILTER_LINEAR).sampler->minFilter = VK_FILTER_NEAREST;
    list.texture("blending_levels", "sample", format).sampler->mipmapMode = VK_SAMPLER_MIPMAP_MODE_LINEAR;
    for (const VkFilter filter : {VK_FILTER_NEAREST, VK_FILTER_LINEAR}) {
        list.texture(text("unnormalised{}", raw(filter)), "sample_texels", format, filter)
            .sampler->unnormalizedCoordinates = VK_TRUE;
    }
    for (const auto& [name, bordered] :
         {std::pair("rgba8", VK_FORMAT_R8G8B8A8_UNORM), {"r32f", VK_FORMAT_R32_SFLOAT}}) {
        for (const VkBorderColor colour :
             {VK_BORDER_COLOR_FLOAT_TRANSPARENT_BLACK, VK_BORDER_COLOR_FLOAT_OPAQUE_BLACK}) {
            list.texture(text("{}.border{}", name, raw(colour)), "sample", bordered, VK_FILTER_LINEAR,
                         VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER)
                .sampler->borderColor = colour;
        }
    }
    for (const char* access : {"fetch", "sample"}) {
        ViewCase& bare = list.texture("no_sampler", access, format);
        bare.sampler.reset();
        bare.type = VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE;
    }
}

void add_swizzles(CaseList& list) {
    constexpr VkComponentMapping turned{VK_COMPONENT_SWIZZLE_A, VK_COMPONENT_SWIZZLE_R, VK_COMPONENT_SWIZZLE_ONE,
                                        VK_COMPONENT_SWIZZLE_G};
    constexpr VkComponentMapping grey{VK_COMPONENT_SWIZZLE_R, VK_COMPONENT_SWIZZLE_R, VK_COMPONENT_SWIZZLE_ZERO,
                                      VK_COMPONENT_SWIZZLE_ONE};
    for (const auto& [name, format] : {std::pair("rgba8", VK_FORMAT_R8G8B8A8_UNORM),
                                       {"bgra8", VK_FORMAT_B8G8R8A8_UNORM},
                                       {"rg16f", VK_FORMAT_R16G16_SFLOAT},
                                       {"d32", VK_FORMAT_D32_SFLOAT}}) {
        for (const char* access : {"sample", "fetch", "gather"}) {
            list.texture(text("{}.turned", name), access, format, VK_FILTER_LINEAR).view.components = turned;
        }
        list.texture(text("{}.grey", name), "sample", format, VK_FILTER_LINEAR, VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER)
            .view.components = grey;
    }
}

ViewCase& part(ViewCase& added, std::uint32_t levels, std::uint32_t layers, VkImageViewType type,
               const VkImageSubresourceRange& range) {
    added.image.mipLevels = levels;
    added.image.arrayLayers = layers;
    added.view.viewType = type;
    added.view.subresourceRange = range;
    if (added.sampler) {
        added.sampler->mipmapMode = VK_SAMPLER_MIPMAP_MODE_LINEAR;
        added.sampler->maxLod = VK_LOD_CLAMP_NONE;
    }
    return added;
}

void add_views(CaseList& list) {
    constexpr VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;
    constexpr VkImageAspectFlags colour = VK_IMAGE_ASPECT_COLOR_BIT;
    constexpr VkImageViewType flat = VK_IMAGE_VIEW_TYPE_2D;
    constexpr VkImageViewType layered = VK_IMAGE_VIEW_TYPE_2D_ARRAY;
    const auto texture = [&](const char* name, const char* access) -> ViewCase& {
        return list.texture(name, access, format, VK_FILTER_LINEAR);
    };
    part(texture("all_levels", "sample_level"), 3, 1, flat, {colour, 0, VK_REMAINING_MIP_LEVELS, 0, 1});
    part(texture("last_levels", "sample_level"), 3, 1, flat, {colour, 1, 2, 0, 1});
    part(texture("one_level", "sample_level"), 3, 1, flat, {colour, 1, 1, 0, 1});
    part(texture("one_level", "size"), 3, 1, flat, {colour, 1, 1, 0, 1});
    part(texture("one_layer", "sample"), 2, 3, flat, {colour, 1, 1, 2, 1});
    part(texture("all_layers", "sample_layer"), 1, 3, layered, {colour, 0, 1, 0, VK_REMAINING_ARRAY_LAYERS});
    part(texture("last_layers", "sample_layer"), 1, 3, layered, {colour, 0, 1, 1, 2});
    part(texture("only_layer", "sample_layer"), 1, 1, layered, {colour, 0, 1, 0, 1});
    part(texture("only_layer", "sample"), 1, 1, layered, {colour, 0, 1, 0, 1});
    part(list.surface("one_level", "store", format), 3, 1, flat, {colour, 1, 1, 0, 1});
    part(list.surface("one_layer", "store", format), 2, 3, flat, {colour, 0, 1, 1, 1});
    part(list.surface("last_layers", "store_layer", format), 1, 3, layered, {colour, 0, 1, 1, 2});

    ViewCase& cube = part(texture("cube", "sample_cube"), 1, 6, VK_IMAGE_VIEW_TYPE_CUBE, {colour, 0, 1, 0, 6});
    cube.image.flags = VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT;
    cube.image.extent.width = case_height;
    ViewCase& volume = part(texture("volume", "sample_volume"), 1, 1, VK_IMAGE_VIEW_TYPE_3D, {colour, 0, 1, 0, 1});
    volume.image.imageType = VK_IMAGE_TYPE_3D;
    volume.image.extent.depth = 3;
    texture("linear_tiling", "sample").image.tiling = VK_IMAGE_TILING_LINEAR;

    const auto retype = [](ViewCase& added, VkFormat viewed) {
        added.image.flags = VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT;
        added.view.format = viewed;
    };
    retype(texture("as_srgb", "sample"), VK_FORMAT_R8G8B8A8_SRGB);
    retype(texture("as_rg16f", "sample"), VK_FORMAT_R16G16_SFLOAT);
    retype(list.surface("as_r32u", "store", format), VK_FORMAT_R32_UINT);
    list.surface("rgba8", "load_clamped", format);
    list.surface("rgba8", "surface_size", format);
}

}  // namespace

const std::vector<Access>& accesses() {
    static const std::vector<Access> all{
        {"sample", "tex.2d.v4.f32.f32 {%v0, %v1, %v2, %v3}, [%h, {%c0, %c1}];", "ff"},
        {"sample_rgb", "tex.2d.v4.f32.f32 {%v0, %v1, %v2, %unused}, [%h, {%c0, %c1}];", "ff"},
        {"sample_texels", "tex.2d.v4.f32.f32 {%v0, %v1, %v2, %v3}, [%h, {%c0, %c1}];", "uu"},
        {"fetch", "tex.2d.v4.f32.s32 {%v0, %v1, %v2, %v3}, [%h, {%c0, %c1}];", "ii"},
        {"fetch_rgb", "tex.2d.v4.f32.s32 {%v0, %v1, %v2, %unused}, [%h, {%c0, %c1}];", "oo"},
        {"gather", "tld4.r.2d.v4.f32.f32 {%v0, %v1, %v2, %v3}, [%h, {%c0, %c1}];", "ff"},
        {"sample_level", "tex.level.2d.v4.f32.f32 {%v0, %v1, %v2, %v3}, [%h, {%c0, %c1}], %c2;", "ffl"},
        {"sample_layer", "tex.a2d.v4.f32.f32 {%v0, %v1, %v2, %v3}, [%h, {%c0, %c1, %c2, %c2}];", "kff"},
        {"sample_volume", "tex.3d.v4.f32.f32 {%v0, %v1, %v2, %v3}, [%h, {%c0, %c1, %c2, %c2}];", "fff"},
        {"sample_cube", "tex.cube.v4.f32.f32 {%v0, %v1, %v2, %v3}, [%h, {%c0, %c1, %c2, %c2}];", "ddd"},
        {"size", "txq.width.b32 %v0, [%h]; txq.height.b32 %v1, [%h];", ""},
        {"store", "sust.p.2d.v4.b32.zero [%h, {%c0, %c1}], {%v0, %v1, %v2, %v3};", "xy"},
        {"store_layer", "sust.b.a2d.b32.zero [%h, {%c0, %c1, %c2, %c2}], {%v0};", "kby"},
        {"store_bytes", "sust.b.2d.b32.zero [%h, {%c0, %c1}], {%v0};", "by"},
        {"load_bytes", "suld.b.2d.b32.zero {%v0}, [%h, {%c0, %c1}];", "by"},
        {"load_clamped", "suld.b.2d.b32.clamp {%v0}, [%h, {%c0, %c1}];", "by"},
        {"surface_size", "suq.width.b32 %v0, [%h]; suq.height.b32 %v1, [%h];", ""},
    };
    return all;
}

std::vector<ViewCase> view_cases() {
    CaseList list;
    add_formats(list);
    add_samplers(list);
    add_swizzles(list);
    add_views(list);
    return std::move(list.cases);
}

}  // namespace d4r::test::vulkan
