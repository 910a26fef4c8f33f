// Handles, formats, views, samplers and layouts.
#include <array>

#include "formats/chunks.h"
#include "formats/files.h"
#include "formats/vulkan/images.h"
#include "tests/capture/vulkan/program/stage.h"
#include "tests/support/paths.h"

namespace d4r::test::vulkan {
namespace {

constexpr VkImageUsageFlags only_sampled = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
// Noise under this mask has no NaN or infinity in any floating format, and no value above 1 in a 32-bit one.
constexpr std::uint8_t finite = 0x3b;

void handle_widths(Stage& stage) {
    VkImageView source = stage.view(stage.filled_image(image_info(VK_FORMAT_R32G32B32A32_SFLOAT, 5, 7), finite));
    const Image target = stage.filled_image(image_info(VK_FORMAT_R32G32B32A32_SFLOAT, 8, 8), finite);
    VkImageView target_view = stage.view(target);
    VkSampler nearest = stage.sampler(sampler_info());
    stage.run_kernel("blit", every_texel, Arguments(~0U, stage.handle(source, nearest), stage.handle(target_view)));
    announce(stage.read(target));

    const d4r::vulkan::ModuleTexturingMode wide{.use64bitTexturing = VK_TRUE};
    VkCuModuleNVX module = stage.load("kernels.ptx", &wide);
    const Buffer output = stage.filled_buffer(16 * word_count);
    stage.run([&](VkCommandBuffer commands) {
        stage.launch(commands, stage.function(module, "paint"), every_texel,
                     Arguments(stage.handle64(target_view), 0.125F));
        stage.barrier(commands);
        stage.launch(commands, stage.function(module, "sample"), every_texel,
                     Arguments(output.address, stage.handle64(target_view, nearest), 1.0F, 0.0F));
    });
    stage.announce_result(output);
}

// None has a surface, so each is read through the texture unit and packed again.
void texture_formats(Stage& stage) {
    VkSampler nearest = stage.sampler(sampler_info());
    const auto sample_all = [&](std::uint8_t mask, std::initializer_list<VkFormat> formats) {
        for (const VkFormat format : formats) {
            const Image image = stage.filled_image(image_info(format, 37, 21, only_sampled), mask);
            stage.sample(stage.handle(stage.view(image), nearest));
        }
    };
    sample_all(0xff, {VK_FORMAT_R8_UNORM, VK_FORMAT_R8G8_SINT, VK_FORMAT_R8G8B8A8_UNORM, VK_FORMAT_R8G8B8A8_SRGB,
                      VK_FORMAT_B8G8R8A8_UNORM, VK_FORMAT_A2B10G10R10_UNORM_PACK32, VK_FORMAT_R16G16_UNORM,
                      VK_FORMAT_R32G32B32A32_UINT, VK_FORMAT_D16_UNORM});
    sample_all(finite | 0x80, {VK_FORMAT_R16G16_SFLOAT, VK_FORMAT_R16G16B16A16_SFLOAT, VK_FORMAT_R32_SFLOAT});
    sample_all(finite, {VK_FORMAT_B10G11R11_UFLOAT_PACK32, VK_FORMAT_D32_SFLOAT, VK_FORMAT_R8G8B8A8_SNORM});
    // The texture unit does not tell these formats' every bit, so only what the kernel reads is announced.
    for (const VkFormat format :
         {VK_FORMAT_E5B9G9R9_UFLOAT_PACK32, VK_FORMAT_D24_UNORM_S8_UINT, VK_FORMAT_R8G8_SNORM}) {
        const Image image = stage.image(image_info(format, 37, 21, only_sampled));
        stage.write(image, noise(d4r::vulkan::shape_of(image.info).byte_size()));
        stage.sample(stage.handle(stage.view(image), nearest));
    }
}

// One of each size of texel, and one that CUDA lacks. The first spans two chunks.
void surface_formats(Stage& stage) {
    for (const VkFormat format :
         {VK_FORMAT_R32G32B32A32_SFLOAT, VK_FORMAT_R16G16B16A16_SFLOAT, VK_FORMAT_R8G8B8A8_UNORM, VK_FORMAT_R16_SFLOAT,
          VK_FORMAT_R8_UNORM, VK_FORMAT_B10G11R11_UFLOAT_PACK32}) {
        const Image image = stage.filled_image(image_info(format, 71, 59));
        stage.run_kernel("paint", every_texel, Arguments(std::uint64_t{stage.handle(stage.view(image))}, 0.125F));
        announce(stage.read(image));
    }
}

void views(Stage& stage) {
    VkImageCreateInfo info = image_info(VK_FORMAT_R8G8B8A8_UNORM, 20, 18);
    info.flags = VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT;
    info.mipLevels = 3;
    info.arrayLayers = 3;
    const Image image = stage.filled_image(info);
    const auto view_of = [&](VkFormat format, std::uint32_t level, std::uint32_t levels, std::uint32_t layer,
                             VkComponentMapping swizzle = {}) {
        VkImageViewCreateInfo view = view_info(image);
        view.viewType = VK_IMAGE_VIEW_TYPE_2D;
        view.format = format;
        view.components = swizzle;
        view.subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, level, levels, layer, 1};
        return stage.view(view);
    };
    VkSamplerCreateInfo any_level = sampler_info();
    any_level.maxLod = 8;
    VkSampler nearest = stage.sampler(any_level);
    stage.sample(stage.handle(view_of(info.format, 1, 1, 2), nearest));
    stage.sample(stage.handle(view_of(info.format, 1, 2, 1), nearest), 1, 1);
    stage.sample(stage.handle(view_of(VK_FORMAT_R32_UINT, 0, 1, 0), nearest));
    stage.sample(stage.handle(
        view_of(info.format, 0, 1, 1,
                {VK_COMPONENT_SWIZZLE_B, VK_COMPONENT_SWIZZLE_ONE, VK_COMPONENT_SWIZZLE_A, VK_COMPONENT_SWIZZLE_R}),
        nearest));
    for (const VkFormat format : {info.format, VK_FORMAT_R32_SFLOAT}) {
        const std::uint64_t surface = stage.handle(view_of(format, 1, 1, format == info.format ? 1 : 2));
        stage.run_kernel("paint", every_texel, Arguments(surface, 0.125F));
        announce(stage.read(image));
    }
}

// Once with textures alone, and once after each image has been given a surface, through which it is then read.
void stored_handles(Stage& stage) {
    std::array<VkImageCreateInfo, 3> infos{};
    infos.fill(image_info(VK_FORMAT_R16G16B16A16_SFLOAT, 9, 6));
    infos[0].imageType = VK_IMAGE_TYPE_1D;
    infos[0].extent.height = 1;
    infos[1].imageType = VK_IMAGE_TYPE_3D;
    infos[1].extent.depth = 5;
    infos[0].arrayLayers = infos[2].arrayLayers = 2;
    VkSampler nearest = stage.sampler(sampler_info());
    const Buffer handles = stage.host_buffer(12, 0);
    for (const bool has_surfaces : {false, true}) {
        for (std::size_t index = 0; index < infos.size(); ++index) {
            VkImageView view = stage.view(stage.filled_image(infos[index], finite));
            write_at({handles.mapped, handles.size}, 4 * index, stage.handle(view, nearest));
            if (has_surfaces) {
                stage.handle(view);
            }
        }
        const Buffer output = stage.filled_buffer(16 * word_count);
        stage.run_kernel("gather", every_texel, Arguments(output.address, handles.address));
        stage.announce_result(output);
    }
}

void samplers(Stage& stage) {
    VkImageView view = stage.view(stage.filled_image(image_info(VK_FORMAT_R8G8B8A8_UNORM, 6, 5, only_sampled)));
    for (const VkSamplerAddressMode mode : {VK_SAMPLER_ADDRESS_MODE_REPEAT, VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT,
                                            VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER}) {
        VkSamplerCreateInfo info = sampler_info(VK_FILTER_LINEAR, mode);
        info.borderColor = VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE;
        stage.sample(stage.handle(view, stage.sampler(info)));
    }
    VkSamplerCreateInfo in_texels = sampler_info(VK_FILTER_LINEAR);
    in_texels.unnormalizedCoordinates = VK_TRUE;
    stage.sample(stage.handle(view, stage.sampler(in_texels)), 5);
}

// The image cannot be copied. One level goes from layout to layout, and the other is never given one.
void layouts(Stage& stage) {
    VkImageCreateInfo info =
        image_info(VK_FORMAT_R16G16B16A16_SFLOAT, 8, 8, VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT);
    info.mipLevels = 2;
    Image top = stage.image(info, VK_IMAGE_LAYOUT_UNDEFINED);
    top.info.mipLevels = 1;
    VkImageView view = stage.view(top);
    const std::uint64_t texture = stage.handle(view, stage.sampler(sampler_info()));
    const Buffer output = stage.filled_buffer(16 * word_count);
    stage.run([&](VkCommandBuffer commands) {
        VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL;
        stage.transition(commands, top, VK_IMAGE_LAYOUT_UNDEFINED, layout);
        stage.launch(commands, stage.kernel("paint"), every_texel,
                     Arguments(std::uint64_t{stage.handle(view)}, 0.125F));
        for (const VkImageLayout next : {VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL, VK_IMAGE_LAYOUT_READ_ONLY_OPTIMAL}) {
            stage.barrier(commands);
            stage.transition(commands, top, std::exchange(layout, next), next);
            stage.launch(commands, stage.kernel("sample"), every_texel, Arguments(output.address, texture, 1.0F, 0.0F));
        }
    });
    stage.announce_result(output);
}

void recycled_handles(Stage& stage) {
    for (std::uint32_t round = 0; round < 3; ++round) {
        const Image image = stage.filled_image(image_info(VK_FORMAT_R8G8B8A8_UNORM, 8 + round / 2, 8));
        VkImageView view = stage.view(image);
        VkSampler sampler = stage.sampler(sampler_info(round == 1 ? VK_FILTER_LINEAR : VK_FILTER_NEAREST));
        stage.sample(stage.handle(view, sampler));
        for (const void* object : std::array<const void*, 4>{sampler, view, image.handle, image.memory}) {
            stage.release(object);
        }
    }
}

// The kernel's output lies in the memory of the image that it samples.
void image_under_buffer(Stage& stage) {
    const Image image = stage.image(image_info(VK_FORMAT_R8G8B8A8_UNORM, 64, 64));
    stage.write(image, noise(64 * 64 * 4));
    VkImageView view = stage.view(image);
    stage.handle(view);
    const Buffer output = stage.buffer_in(image.memory, 0, 16 * word_count, 0);
    const std::uint64_t texture = stage.handle(view, stage.sampler(sampler_info()));
    stage.run_kernel("sample", every_texel, Arguments(output.address, texture, 1.0F, 0.0F));
}

// As under DXVK and vkd3d-proton, one buffer lies over an allocation with an image in it. The kernel's words lie ahead
// of the image and then behind it, and last in the chunk where the image ends.
template <bool ends_in_shared_chunk>
void image_in_pool(Stage& stage) {
    const Buffer pool = stage.buffer(8 * chunk_bytes);
    stage.write(pool, noise(pool.size));
    const Image image = stage.image_in(pool.memory, 2 * chunk_bytes, image_info(VK_FORMAT_R32_UINT, 140, 150));
    stage.write(image, noise(140 * 150 * 4));
    const std::uint32_t surface = stage.handle(stage.view(image));
    std::vector<std::uint64_t> offsets{256, 7 * chunk_bytes, 256};
    if (ends_in_shared_chunk) {
        offsets.push_back(4 * chunk_bytes - 4 * word_count);
    }
    for (const std::uint64_t offset : offsets) {
        stage.run_kernel("stamp", every_texel, Arguments(pool.address + offset, 0U, surface));
        announce(stage.read(image));
    }
}

// DXVK makes a view just to ask for an image's address.
void image_by_address(Stage& stage) {
    const Image image = stage.image(image_info(VK_FORMAT_R32_UINT, 64, 64));
    stage.write(image, noise(64 * 64 * 4));
    VkImageView view = stage.view(image);
    VkImageViewAddressPropertiesNVX range{VK_STRUCTURE_TYPE_IMAGE_VIEW_ADDRESS_PROPERTIES_NVX};
    D4R_VK_CHECK(stage, vkGetImageViewAddressNVX, stage.device, view, &range);
    stage.release(view);
    stage.submit({stage.mixing({.address = range.deviceAddress}, 1)});
    stage.wait_idle();
}

// Two more devices come and go. One says nothing of buffer addresses, and the other declines them.
void devices_without_addresses(Stage& /*stage*/) {
    VkPhysicalDeviceVulkan12Features declining{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
    for (void* features : std::array<void*, 2>{nullptr, &declining}) {
        Rig rig({.features = features, .has_usual_features = false});
        const std::uint64_t surface = rig.handle(rig.view(rig.image(image_info(VK_FORMAT_R8G8B8A8_UNORM, 8, 8))));
        VkCuModuleNVX module = rig.module(read_file(source_path("tests/capture/vulkan/program/kernels.ptx")));
        rig.run([&](VkCommandBuffer commands) {
            rig.launch(commands, rig.function(module, "paint"), every_texel, Arguments(surface, 0.125F));
        });
    }
    if (declining.bufferDeviceAddress != VK_FALSE) {
        fail("the program's features were changed");
    }
}

// Nothing in CUDA mirrors once and then clamps.
void odd_sampler(Stage& stage) {
    VkImageView view = stage.view(stage.image(image_info(VK_FORMAT_R8G8B8A8_UNORM, 8, 8)));
    const std::uint64_t texture = stage.handle(
        view, stage.sampler(sampler_info(VK_FILTER_NEAREST, VK_SAMPLER_ADDRESS_MODE_MIRROR_CLAMP_TO_EDGE)));
    const Buffer output = stage.host_buffer(16 * word_count);
    // No thread runs that would use it.
    stage.run_kernel("sample_if", every_texel, Arguments(output.address, texture));
}

}  // namespace

Scenarios image_scenarios() {
    return {{"handle_widths", handle_widths},
            {"texture_formats", texture_formats},
            {"surface_formats", surface_formats},
            {"views", views},
            {"stored_handles", stored_handles},
            {"samplers", samplers},
            {"layouts", layouts},
            {"recycled_handles", recycled_handles},
            {"image_under_buffer", image_under_buffer},
            {"image_in_pool", image_in_pool<false>},
            {"words_beside_image", image_in_pool<true>},
            {"image_by_address", image_by_address},
            {"devices_without_addresses", devices_without_addresses},
            {"odd_sampler", odd_sampler}};
}

}  // namespace d4r::test::vulkan
