// Opens the loader, chooses a device and makes buffers, images and samplers.
#include "examples/vulkan/context.h"

#include <dlfcn.h>

#include <algorithm>
#include <string_view>

namespace example::vulkan {
namespace {

// The loader is never closed: a driver's threads may outlive its last instance.
PFN_vkGetInstanceProcAddr open_loader() {
    void* library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
        throw std::runtime_error(std::string("cannot open the Vulkan loader: ") + dlerror() + "; install libvulkan1");
    }
    return reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(library, "vkGetInstanceProcAddr"));
}

std::optional<std::uint32_t> drawing_family(const Functions& vk, VkPhysicalDevice device, VkSurfaceKHR surface) {
    const auto families = list_of<VkQueueFamilyProperties>(vk.vkGetPhysicalDeviceQueueFamilyProperties, device);
    for (std::uint32_t family = 0; family < families.size(); ++family) {
        VkBool32 presents = surface == VK_NULL_HANDLE;
        if (surface != VK_NULL_HANDLE) {
            vk.vkGetPhysicalDeviceSurfaceSupportKHR(device, family, surface, &presents);
        }
        if ((families[family].queueFlags & VK_QUEUE_GRAPHICS_BIT) != 0 && presents == VK_TRUE) {
            return family;
        }
    }
    return std::nullopt;
}

// Empty if the device has them all.
std::string first_missing(const Functions& vk, VkPhysicalDevice device, const std::vector<const char*>& extensions) {
    const auto present = list_of<VkExtensionProperties>(vk.vkEnumerateDeviceExtensionProperties, device, nullptr);
    for (const std::string_view name : extensions) {
        if (std::ranges::none_of(present, [&](const auto& extension) { return name == extension.extensionName; })) {
            return std::string(name);
        }
    }
    return {};
}

VkImageUsageFlags usage_flags(Usage usage, bool is_depth) {
    const std::pair<Usage, VkImageUsageFlags> meanings[] = {
        {Usage::sampled, VK_IMAGE_USAGE_SAMPLED_BIT},
        {Usage::stored, VK_IMAGE_USAGE_STORAGE_BIT},
        {Usage::rendered, is_depth ? VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT : VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT},
        {Usage::copied_from, VK_IMAGE_USAGE_TRANSFER_SRC_BIT},
        {Usage::copied_to, VK_IMAGE_USAGE_TRANSFER_DST_BIT}};
    VkImageUsageFlags flags = 0;
    for (const auto& [one, flag] : meanings) {
        flags |= includes(usage, one) ? flag : 0;
    }
    return flags;
}

}  // namespace

VkFormat vulkan_format(Format format) {
    switch (format) {
        case Format::r32_float: return VK_FORMAT_R32_SFLOAT;
        case Format::rg16_float: return VK_FORMAT_R16G16_SFLOAT;
        case Format::rgba16_float: return VK_FORMAT_R16G16B16A16_SFLOAT;
        case Format::rgba8_unorm: return VK_FORMAT_R8G8B8A8_UNORM;
        case Format::depth32_float: return VK_FORMAT_D32_SFLOAT;
    }
    throw std::logic_error("an image format has no Vulkan format");
}

VkImageViewCreateInfo whole_view(const Picture& picture, VkFormat format) {
    return {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
            .image = picture.image,
            .viewType = VK_IMAGE_VIEW_TYPE_2D,
            .format = format,
            .subresourceRange = picture.range()};
}

Context::Releases::~Releases() {
    if (first) {
        first();
    }
    for (; !list.empty(); list.pop_back()) {
        list.back()();
    }
}

Context::Context(Needs needs) {
    std::vector<const char*> extensions;
    if (needs.kernels) {
        extensions = {VK_NVX_BINARY_IMPORT_EXTENSION_NAME, VK_NVX_IMAGE_VIEW_HANDLE_EXTENSION_NAME};
    }
    if (needs.window.width != 0) {
        window_.emplace(needs.window);
        extensions.push_back(VK_KHR_SWAPCHAIN_EXTENSION_NAME);
    }
    create_instance();
    choose_device(extensions);
    create_device(extensions);
}

void Context::create_instance() {
    const PFN_vkGetInstanceProcAddr find = open_loader();
    const char* const window_extensions[] = {VK_KHR_SURFACE_EXTENSION_NAME, Window::surface_extension};
    const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .pApplicationName = "d4r-example",
                                           .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application,
                                       .enabledExtensionCount = window_ ? 2U : 0U,
                                       .ppEnabledExtensionNames = window_extensions};
    const auto make = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
    const VkResult result = make(&info, nullptr, &instance_);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
        throw std::runtime_error("Vulkan has no driver here: install one, or use --api cuda without --window");
    }
    check(result, "vkCreateInstance");
#define EXAMPLE_FIND(name) functions_.name = reinterpret_cast<PFN_##name>(find(instance_, #name));
    EXAMPLE_INSTANCE_FUNCTIONS(EXAMPLE_FIND)
#undef EXAMPLE_FIND
    release_later([this, instance = instance_] { functions_.vkDestroyInstance(instance, nullptr); });
    if (window_) {
        surface_ = window_->create_surface(find, instance_);
        release_later([this, instance = instance_, surface = surface_] {
            functions_.vkDestroySurfaceKHR(instance, surface, nullptr);
        });
    }
}

void Context::choose_device(const std::vector<const char*>& extensions) {
    std::string objections;
    for (VkPhysicalDevice device : list_of<VkPhysicalDevice>(functions_.vkEnumeratePhysicalDevices, instance_)) {
        VkPhysicalDeviceProperties properties = {};
        functions_.vkGetPhysicalDeviceProperties(device, &properties);
        const std::string name = properties.deviceName;
        const std::string missing =
            properties.apiVersion < VK_API_VERSION_1_3 ? "Vulkan 1.3" : first_missing(functions_, device, extensions);
        const std::optional<std::uint32_t> family = drawing_family(functions_, device, surface_);
        if (!missing.empty() || !family) {
            objections += "; " + name;
            objections += !missing.empty() ? " lacks " + missing : window_ ? " cannot present here" : " cannot draw";
            continue;
        }
        const bool is_discrete = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
        if (physical_device_ == VK_NULL_HANDLE || is_discrete) {
            physical_device_ = device;
            queue_family_ = *family;
            device_name_ = name;
        }
        if (is_discrete) {
            break;
        }
    }
    if (physical_device_ == VK_NULL_HANDLE) {
        throw std::runtime_error("no Vulkan device will do" + objections +
                                 ". --api vulkan needs NVIDIA's driver; --api cuda also runs on the software driver");
    }
}

void Context::create_device(const std::vector<const char*>& extensions) {
    VkPhysicalDeviceVulkan13Features features13 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                                                   .synchronization2 = VK_TRUE,
                                                   .dynamicRendering = VK_TRUE};
    const VkPhysicalDeviceVulkan12Features features12 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                         .pNext = &features13,
                                                         .bufferDeviceAddress = VK_TRUE};
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = queue_family_,
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
    const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     .pNext = &features12,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue,
                                     .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
                                     .ppEnabledExtensionNames = extensions.data()};
    VULKAN_CALL(functions_, vkCreateDevice, physical_device_, &info, nullptr, &device_);
#define EXAMPLE_FIND(name) \
    functions_.name = reinterpret_cast<PFN_##name>(functions_.vkGetDeviceProcAddr(device_, #name));
    EXAMPLE_DEVICE_FUNCTIONS(EXAMPLE_FIND)
#undef EXAMPLE_FIND
    release_later([this, device = device_] { functions_.vkDestroyDevice(device, nullptr); });
    releases_.first = [this, device = device_] { functions_.vkDeviceWaitIdle(device); };
    functions_.vkGetDeviceQueue(device_, queue_family_, 0, &queue_);
}

VkDeviceMemory Context::allocate(const VkMemoryRequirements& requirements, bool on_host, VkMemoryAllocateFlags flags) {
    VkPhysicalDeviceMemoryProperties memory = {};
    functions_.vkGetPhysicalDeviceMemoryProperties(physical_device_, &memory);
    const VkMemoryPropertyFlags needed =
        on_host ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT : 0;
    const VkMemoryPropertyFlags liked =
        on_host ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    const VkMemoryAllocateFlagsInfo with_flags = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                                  .flags = flags};
    for (const VkMemoryPropertyFlags wanted : {needed | liked, needed}) {
        for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
            if ((requirements.memoryTypeBits >> type & 1) != 0 &&
                (memory.memoryTypes[type].propertyFlags & wanted) == wanted) {
                const VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &with_flags,
                                                   requirements.size, type};
                return create(functions_.vkAllocateMemory, functions_.vkFreeMemory, info, "device memory");
            }
        }
    }
    throw std::runtime_error(device_name_ + " has no suitable type of memory");
}

Buffer Context::create_buffer(std::size_t size, VkBufferUsageFlags usage, bool on_host) {
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size, .usage = usage};
    Buffer buffer = {create(functions_.vkCreateBuffer, functions_.vkDestroyBuffer, info, "a buffer"), size};
    VkMemoryRequirements requirements = {};
    functions_.vkGetBufferMemoryRequirements(device_, buffer.handle, &requirements);
    VkDeviceMemory memory = allocate(requirements, on_host, on_host ? 0 : VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT);
    VULKAN_CALL(functions_, vkBindBufferMemory, device_, buffer.handle, memory, 0);
    if (on_host) {
        VULKAN_CALL(functions_, vkMapMemory, device_, memory, 0, VK_WHOLE_SIZE, 0, &buffer.mapped);
    } else {
        const VkBufferDeviceAddressInfo which = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr, buffer.handle};
        buffer.address = functions_.vkGetBufferDeviceAddress(device_, &which);
    }
    return buffer;
}

Buffer Context::create_device_buffer(std::size_t size, VkBufferUsageFlags usage) {
    return create_buffer(size, usage | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT, false);
}

Buffer Context::create_host_buffer(std::size_t size, VkBufferUsageFlags usage) {
    return create_buffer(size, usage, true);
}

Picture& Context::create_picture(Size size, Format format, Usage usage) {
    const bool is_depth = format == Format::depth32_float;
    Picture& picture = pictures_.emplace_back();
    picture.size = size;
    picture.aspect = is_depth ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
    const VkImageCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                    .imageType = VK_IMAGE_TYPE_2D,
                                    .format = vulkan_format(format),
                                    .extent = {picture.extent().width, picture.extent().height, 1},
                                    .mipLevels = 1,
                                    .arrayLayers = 1,
                                    .samples = VK_SAMPLE_COUNT_1_BIT,
                                    .tiling = VK_IMAGE_TILING_OPTIMAL,
                                    .usage = usage_flags(usage, is_depth)};
    picture.image = create(functions_.vkCreateImage, functions_.vkDestroyImage, info, "an image");
    VkMemoryRequirements requirements = {};
    functions_.vkGetImageMemoryRequirements(device_, picture.image, &requirements);
    VULKAN_CALL(functions_, vkBindImageMemory, device_, picture.image, allocate(requirements, false, 0), 0);
    picture.view = create(functions_.vkCreateImageView, functions_.vkDestroyImageView, whole_view(picture, info.format),
                          "an image view");
    return picture;
}

VkSampler Context::create_sampler(Sampling sampling) {
    const VkFilter filter = sampling == Sampling::linear ? VK_FILTER_LINEAR : VK_FILTER_NEAREST;
    const VkSamplerCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
                                      .magFilter = filter,
                                      .minFilter = filter,
                                      .addressModeU = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
                                      .addressModeV = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
                                      .addressModeW = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
                                      .unnormalizedCoordinates = sampling == Sampling::texels};
    return create(functions_.vkCreateSampler, functions_.vkDestroySampler, info, "a sampler");
}

}  // namespace example::vulkan
