// What a Vulkan test program needs to launch CUDA kernels: on NVIDIA's driver, or on lavapipe under the test layer.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "formats/vulkan/nvx.h"

// D4R_VK(rig, vkCmdFillBuffer)(commands, ...) calls any function of the device or the instance.
#define D4R_VK(rig, name) reinterpret_cast<PFN_##name>((rig).find(#name))
// For functions that return a VkResult. Throws Error for any but VK_SUCCESS.
#define D4R_VK_CHECK(rig, name, ...) ::d4r::test::vulkan::check(D4R_VK(rig, name)(__VA_ARGS__), #name)

namespace d4r::test::vulkan {

void check(VkResult result, const char* function);

struct RigOptions {
    // Two queues of the first family and one of a family that only computes, as far as the device has them.
    bool several_queues = false;
    std::vector<const char*> instance_extensions;
    std::vector<const char*> device_extensions;  // beyond the two NVX ones
    void* features = nullptr;                    // a chain to enable, beyond those of Vulkan 1.2 and 1.3
    bool has_usual_features = true;              // if not, it has only that chain, and can make no buffer
};

struct Queue {
    VkQueue handle = nullptr;
    std::uint32_t family = 0;
};

struct Buffer {
    VkBuffer handle = nullptr;
    VkDeviceMemory memory = nullptr;
    VkDeviceSize size = 0;
    VkDeviceAddress address = 0;
    std::byte* mapped = nullptr;  // host-visible buffers only
};

struct Image {
    VkImage handle = nullptr;
    VkDeviceMemory memory = nullptr;
    VkImageCreateInfo info{};

    VkImageAspectFlags aspects() const;
    VkImageSubresourceRange whole() const { return {aspects(), 0, info.mipLevels, 0, info.arrayLayers}; }
};

// A value of a timeline semaphore, or a binary semaphore with any value.
struct Signal {
    VkSemaphore semaphore = nullptr;
    std::uint64_t value = 0;
};

enum class ArgumentStyle { pointers, block };  // pParams, or pExtras as DXVK fills it

// A kernel's arguments, each at its natural alignment.
struct Arguments {
    template <typename... Values>
    explicit Arguments(const Values&... values) {
        (add(&values, sizeof(Values), alignof(Values)), ...);
    }
    void add(const void* value, std::size_t size, std::size_t alignment);

    Bytes block;
    std::vector<std::size_t> offsets;
};

constexpr VkBufferUsageFlags buffer_transfers = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
constexpr VkImageUsageFlags image_transfers = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
constexpr VkImageUsageFlags every_image_use = image_transfers | VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT;

// Starting points, to be changed field by field.
VkImageCreateInfo image_info(VkFormat format, std::uint32_t width, std::uint32_t height,
                             VkImageUsageFlags usage = every_image_use);
VkImageViewCreateInfo view_info(const Image& image);  // the whole image; of depth and stencil, the depth
VkSamplerCreateInfo sampler_info(VkFilter filter = VK_FILTER_NEAREST,
                                 VkSamplerAddressMode mode = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE);

// The first device that has the extensions. It destroys what it made, unless that was released early. Everything
// throws Error. Any thread may make objects; the caller keeps two threads from using one queue at once.
class Rig {
public:
    explicit Rig(const RigOptions& options = {});
    ~Rig();
    Rig(const Rig&) = delete;
    Rig& operator=(const Rig&) = delete;

    PFN_vkVoidFunction find(const char* name) const;

    VkDeviceMemory allocate(const VkMemoryRequirements& needs, VkMemoryPropertyFlags properties);
    // Both have a device address, and memory of their own.
    Buffer buffer(VkDeviceSize size, VkBufferUsageFlags usage = buffer_transfers);
    Buffer host_buffer(VkDeviceSize size, VkBufferUsageFlags usage = buffer_transfers);
    // A buffer in part of other memory, whose type must suit.
    Buffer buffer_in(VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size, VkBufferUsageFlags usage);
    // In the layout GENERAL, unless UNDEFINED is asked for.
    Image image(const VkImageCreateInfo& info, VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL);
    // An image in part of other memory, whose type must suit, in the layout GENERAL.
    Image image_in(VkDeviceMemory memory, VkDeviceSize offset, const VkImageCreateInfo& info);
    VkImageView view(const VkImageViewCreateInfo& info);
    VkImageView view(const Image& image) { return view(view_info(image)); }
    VkSampler sampler(const VkSamplerCreateInfo& info);
    VkSemaphore timeline();
    VkCuModuleNVX module(ByteView image, const void* chain = nullptr);  // PTX text gets its NUL here
    VkCuFunctionNVX function(VkCuModuleNVX module, const std::string& name);
    // Destroys one of the above now. A buffer's or an image's memory is released by itself.
    void release(const void* handle);

    // With a sampler the type is COMBINED_IMAGE_SAMPLER, and without one STORAGE_IMAGE.
    std::uint32_t handle(VkImageView view, VkSampler sampler = nullptr) const;
    std::uint64_t handle64(VkImageView view, VkSampler sampler = nullptr) const;

    // A command buffer from a pool of its own, begun. It can be reset, and be pending several times.
    VkCommandBuffer begin(std::uint32_t queue = 0, VkCommandBufferLevel level = VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    void end(VkCommandBuffer commands) const;
    void launch(VkCommandBuffer commands, VkCuFunctionNVX function, const LaunchShape& shape,
                const Arguments& arguments, ArgumentStyle style = ArgumentStyle::block) const;
    // Orders everything before it, the host's reads included, before everything after it.
    void barrier(VkCommandBuffer commands) const;
    void transition(VkCommandBuffer commands, const Image& image, VkImageLayout from, VkImageLayout to) const;
    void submit(const std::vector<VkCommandBuffer>& commands, std::uint32_t queue = 0,
                const std::vector<Signal>& waits = {}, const std::vector<Signal>& signals = {}) const;
    // Records, submits to the first queue between two barriers, and waits.
    void run(const std::function<void(VkCommandBuffer)>& record);
    void signal(const Signal& value) const;
    void wait(const Signal& value) const;
    void wait_idle() const;

    // These wait, and need transfer usage. An image's bytes are laid out as in an archive.
    void write(const Buffer& buffer, ByteView bytes);
    Bytes read(const Buffer& buffer);
    void write(const Image& image, ByteView bytes, VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL);
    Bytes read(const Image& image, VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL);

    VkInstance instance = nullptr;
    VkPhysicalDevice physical = nullptr;
    VkDevice device = nullptr;
    VkPhysicalDeviceProperties properties{};
    std::vector<Queue> queues;

private:
    void choose_device();
    void create_device(const RigOptions& options);
    Buffer unbound_buffer(VkDeviceSize size, VkBufferUsageFlags usage);
    void bind(Buffer& buffer, VkDeviceMemory memory, VkDeviceSize offset);
    Image unbound_image(const VkImageCreateInfo& info);
    void bind(Image& image, VkDeviceMemory memory, VkDeviceSize offset, VkImageLayout layout);
    Buffer buffer_with(VkDeviceSize size, VkBufferUsageFlags usage, VkMemoryPropertyFlags wanted);
    VkCommandBuffer begin_in(VkCommandPool pool, VkCommandBufferLevel level) const;
    VkCommandPool command_pool(std::uint32_t queue);
    template <typename Handle, typename Destroy>
    Handle own(Handle handle, Destroy destroy);

    PFN_vkGetInstanceProcAddr find_in_instance_ = nullptr;
    PFN_vkGetDeviceProcAddr find_in_device_ = nullptr;
    bool has_addresses_;
    std::mutex owned_mutex_;
    std::vector<std::pair<const void*, std::function<void()>>> owned_;
};

}  // namespace d4r::test::vulkan
