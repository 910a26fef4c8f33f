// The upscaler's GPU through VK_NVX_binary_import and VK_NVX_image_view_handle, as games reach DLSS.
#pragma once

#include <map>

#include "examples/vulkan/commands.h"

namespace example::vulkan {

// Launches and copies are recorded into commands(), and run when those are submitted.
class NvxGpu : public Gpu {
public:
    // `wide_handles` asks for 64-bit texturing.
    NvxGpu(Context& context, bool wide_handles);

    Context& context() { return context_; }
    Commands& commands() { return commands_; }
    static Picture& picture_of(const Image& image) { return *static_cast<Picture*>(image.object); }

    std::uint64_t allocate(std::size_t bytes) override;
    Image create_image(Size size, Format format, Usage usage) override;
    Texture create_texture(const Image& image, Sampling sampling) override;
    Surface create_surface(const Image& image) override;
    Kernel load_kernel(const std::string& module, const std::string& name) override;

    void upload(std::uint64_t address, const std::vector<std::byte>& bytes) override;
    void upload(const Image& image, const void* texels) override;
    void download(const Image& image, void* texels) override;
    void copy(const Image& from, const Image& to) override;
    void synchronise() override;
    void announce(const Image& image, Usage usage) override;

protected:
    void launch_bytes(const Kernel& kernel, Extent grid, Extent block, void* arguments, std::size_t size) override;
    // Host memory for one copy, which must have finished before the next is staged.
    const Buffer& staging(std::size_t bytes);

    VkBufferUsageFlags buffer_usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    std::map<std::uint64_t, Buffer> buffers;  // by address

private:
    using WideHandleGetter = std::uint64_t(VKAPI_PTR*)(VkDevice, const VkImageViewHandleInfoNVX*);

    struct Function {
        VkCuFunctionNVX handle;
        bool takes_pointers;  // its arguments go through pParams, not pExtras
    };

    std::uint64_t handle_of(const Image& image, VkDescriptorType type, VkSampler sampler);

    Context& context_;
    const Functions& vk_;
    Commands commands_;
    WideHandleGetter get_wide_handle_ = nullptr;
    Buffer staging_;
    std::map<Sampling, VkSampler> samplers_;
    std::map<std::string, VkCuModuleNVX> modules_;
    std::deque<Function> kernels_;
};

}  // namespace example::vulkan
