// All of the example's calls to the two NVX extensions.
#include "examples/vulkan/nvx_gpu.h"

#include <cstring>

#include "examples/upscaler/embedded_ptx.h"

namespace example::vulkan {
namespace {

// VkCuModuleTexturingModeCreateInfoNVX, which is newer than some distributions' headers.
struct TexturingMode {
    std::uint32_t type = 1000029004;
    const void* next = nullptr;
    VkBool32 uses_64_bits = VK_TRUE;
};

// The markers in a list of extras have the values that they have in CUDA.
const void* const buffer_pointer_marker = reinterpret_cast<const void*>(1);
const void* const buffer_size_marker = reinterpret_cast<const void*>(2);

std::size_t bytes_of(const Image& image) {
    return image.row_bytes * image.size.height;
}

}  // namespace

NvxGpu::NvxGpu(Context& context, bool wide_handles) : context_(context), vk_(context.functions()), commands_(context) {
    if (wide_handles) {
        get_wide_handle_ =
            reinterpret_cast<WideHandleGetter>(vk_.vkGetDeviceProcAddr(context.device(), "vkGetImageViewHandle64NVX"));
        if (get_wide_handle_ == nullptr) {
            throw std::runtime_error("the driver lacks vkGetImageViewHandle64NVX: update it, or give --handle-bits 32");
        }
    }
}

std::uint64_t NvxGpu::allocate(std::size_t bytes) {
    const Buffer buffer = context_.create_device_buffer((bytes + 3) / 4 * 4, buffer_usage);
    vk_.vkCmdFillBuffer(commands_.next_step(), buffer.handle, 0, VK_WHOLE_SIZE, 0);
    buffers[buffer.address] = buffer;
    return buffer.address;
}

Image NvxGpu::create_image(Size size, Format format, Usage usage) {
    Picture& picture = context_.create_picture(size, format, usage);
    if (includes(usage, Usage::copied_to)) {
        commands_.need(picture, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
        const VkImageSubresourceRange range = picture.range();
        const VkClearValue zero = {};
        VkCommandBuffer step = commands_.next_step();
        if (format == Format::depth32_float) {
            vk_.vkCmdClearDepthStencilImage(step, picture.image, picture.layout, &zero.depthStencil, 1, &range);
        } else {
            vk_.vkCmdClearColorImage(step, picture.image, picture.layout, &zero.color, 1, &range);
        }
    }
    return {&picture, size, static_cast<std::size_t>(size.width) * (format == Format::rgba16_float ? 8 : 4)};
}

std::uint64_t NvxGpu::handle_of(const Image& image, VkDescriptorType type, VkSampler sampler) {
    const VkImageViewHandleInfoNVX info = {VK_STRUCTURE_TYPE_IMAGE_VIEW_HANDLE_INFO_NVX, nullptr,
                                           picture_of(image).view, type, sampler};
    return get_wide_handle_ != nullptr ? get_wide_handle_(context_.device(), &info)
                                       : vk_.vkGetImageViewHandleNVX(context_.device(), &info);
}

Texture NvxGpu::create_texture(const Image& image, Sampling sampling) {
    if (!samplers_.contains(sampling)) {
        samplers_[sampling] = context_.create_sampler(sampling);
    }
    return handle_of(image, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, samplers_[sampling]);
}

Surface NvxGpu::create_surface(const Image& image) {
    return handle_of(image, VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, VK_NULL_HANDLE);
}

Kernel NvxGpu::load_kernel(const std::string& module, const std::string& name) {
    if (!modules_.contains(module)) {
        const char* ptx = embedded_ptx(module);
        const TexturingMode wide;
        const VkCuModuleCreateInfoNVX info = {VK_STRUCTURE_TYPE_CU_MODULE_CREATE_INFO_NVX,
                                              get_wide_handle_ != nullptr ? &wide : nullptr, std::strlen(ptx) + 1, ptx};
        modules_[module] = context_.create(vk_.vkCreateCuModuleNVX, vk_.vkDestroyCuModuleNVX, info,
                                           "the module " + module + " (for sm_89 or later)");
    }
    const VkCuFunctionCreateInfoNVX info = {VK_STRUCTURE_TYPE_CU_FUNCTION_CREATE_INFO_NVX, nullptr, modules_[module],
                                            name.c_str()};
    // Programs pass arguments in either style, so the example uses both.
    kernels_.push_back({context_.create(vk_.vkCreateCuFunctionNVX, vk_.vkDestroyCuFunctionNVX, info, "kernel " + name),
                        module == "network"});
    return {&kernels_.back(), name};
}

const Buffer& NvxGpu::staging(std::size_t bytes) {
    if (staging_.size < bytes) {
        staging_ =
            context_.create_host_buffer(bytes, VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    }
    return staging_;
}

void NvxGpu::upload(std::uint64_t address, const std::vector<std::byte>& bytes) {
    std::memcpy(staging(bytes.size()).mapped, bytes.data(), bytes.size());
    const VkBufferCopy region = {.size = bytes.size()};
    vk_.vkCmdCopyBuffer(commands_.next_step(), staging_.handle, buffers.at(address).handle, 1, &region);
    synchronise();
}

void NvxGpu::upload(const Image& image, const void* texels) {
    std::memcpy(staging(bytes_of(image)).mapped, texels, bytes_of(image));
    commands_.copy(staging_, picture_of(image));
    synchronise();
}

void NvxGpu::download(const Image& image, void* texels) {
    commands_.copy(picture_of(image), staging(bytes_of(image)));
    synchronise();
    std::memcpy(texels, staging_.mapped, bytes_of(image));
}

void NvxGpu::copy(const Image& from, const Image& to) {
    Picture& source = picture_of(from);
    Picture& target = picture_of(to);
    commands_.need(source, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL);
    commands_.need(target, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
    const VkImageCopy region = {.srcSubresource = source.layers(),
                                .dstSubresource = target.layers(),
                                .extent = {source.extent().width, source.extent().height, 1}};
    vk_.vkCmdCopyImage(commands_.next_step(), source.image, source.layout, target.image, target.layout, 1, &region);
}

void NvxGpu::synchronise() {
    commands_.wait(commands_.submit());
}

void NvxGpu::announce(const Image& image, Usage usage) {
    commands_.need(picture_of(image),
                   usage == Usage::stored ? VK_IMAGE_LAYOUT_GENERAL : VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
}

void NvxGpu::launch_bytes(const Kernel& kernel, Extent grid, Extent block, void* arguments, std::size_t size) {
    const Function& function = *static_cast<const Function*>(kernel.function);
    const void* const extras[] = {buffer_pointer_marker, arguments, buffer_size_marker, &size, nullptr};
    const auto count = [](int value) { return static_cast<std::uint32_t>(value); };
    VkCuLaunchInfoNVX info = {.sType = VK_STRUCTURE_TYPE_CU_LAUNCH_INFO_NVX,
                              .function = function.handle,
                              .gridDimX = count(grid.x),
                              .gridDimY = count(grid.y),
                              .gridDimZ = count(grid.z),
                              .blockDimX = count(block.x),
                              .blockDimY = count(block.y),
                              .blockDimZ = count(block.z)};
    if (function.takes_pointers) {
        info.paramCount = 1;
        info.pParams = &arguments;
    } else {
        info.extraCount = 1;  // as DXVK gives it: the driver reads on to the null marker
        info.pExtras = extras;
    }
    vk_.vkCmdCuLaunchKernelNVX(commands_.next_step(), &info);
}

}  // namespace example::vulkan
