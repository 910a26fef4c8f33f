// Opens the device, and makes and destroys its objects.
#include "tests/support/vulkan/rig.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "formats/module/image.h"

namespace d4r::test::vulkan {

void check(VkResult result, const char* function) {
    if (result != VK_SUCCESS) {
        fail("{} failed with VkResult {}", function, static_cast<int>(result));
    }
}

VkImageAspectFlags Image::aspects() const {
    if (info.format < VK_FORMAT_D16_UNORM || info.format > VK_FORMAT_D32_SFLOAT_S8_UINT) {
        return VK_IMAGE_ASPECT_COLOR_BIT;
    }
    return (info.format != VK_FORMAT_S8_UINT ? VK_IMAGE_ASPECT_DEPTH_BIT : 0) |
           (info.format >= VK_FORMAT_S8_UINT ? VK_IMAGE_ASPECT_STENCIL_BIT : 0);
}

VkImageCreateInfo image_info(VkFormat format, std::uint32_t width, std::uint32_t height, VkImageUsageFlags usage) {
    return {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
            .imageType = VK_IMAGE_TYPE_2D,
            .format = format,
            .extent = {width, height, 1},
            .mipLevels = 1,
            .arrayLayers = 1,
            .samples = VK_SAMPLE_COUNT_1_BIT,
            .usage = usage};
}

VkImageViewCreateInfo view_info(const Image& image) {
    constexpr std::array plain{VK_IMAGE_VIEW_TYPE_1D, VK_IMAGE_VIEW_TYPE_2D, VK_IMAGE_VIEW_TYPE_3D};
    constexpr std::array layered{VK_IMAGE_VIEW_TYPE_1D_ARRAY, VK_IMAGE_VIEW_TYPE_2D_ARRAY, VK_IMAGE_VIEW_TYPE_3D};
    VkImageSubresourceRange range = image.whole();
    range.aspectMask &= -range.aspectMask;
    return {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
            .image = image.handle,
            .viewType = (image.info.arrayLayers > 1 ? layered : plain).at(image.info.imageType),
            .format = image.info.format,
            .subresourceRange = range};
}

VkSamplerCreateInfo sampler_info(VkFilter filter, VkSamplerAddressMode mode) {
    return {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
            .magFilter = filter,
            .minFilter = filter,
            .addressModeU = mode,
            .addressModeV = mode,
            .addressModeW = mode};
}

Rig::Rig(const RigOptions& options) : has_addresses_(options.has_usual_features) {
    void* const loader = dlopen("libvulkan.so.1", RTLD_NOW);
    if (loader == nullptr) {
        fail("the Vulkan loader cannot be opened: {}", dlerror());
    }
    find_in_instance_ = reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"));
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .pApplicationInfo = &application,
        .enabledExtensionCount = static_cast<std::uint32_t>(options.instance_extensions.size()),
        .ppEnabledExtensionNames = options.instance_extensions.data()};
    D4R_VK_CHECK(*this, vkCreateInstance, &info, nullptr, &instance);
    choose_device();
    create_device(options);
}

Rig::~Rig() {
    D4R_VK(*this, vkDeviceWaitIdle)(device);
    for (; !owned_.empty(); owned_.pop_back()) {
        owned_.back().second();
    }
    D4R_VK(*this, vkDestroyDevice)(device, nullptr);
    find_in_device_ = nullptr;
    D4R_VK(*this, vkDestroyInstance)(instance, nullptr);
}

PFN_vkVoidFunction Rig::find(const char* name) const {
    // Layers warn of a device being asked for an instance's function.
    const bool of_device = find_in_device_ != nullptr && std::strstr(name, "PhysicalDevice") == nullptr;
    PFN_vkVoidFunction found = of_device ? find_in_device_(device, name) : nullptr;
    found = found != nullptr ? found : find_in_instance_(instance, name);
    if (found == nullptr) {
        fail("Vulkan has no {}", name);
    }
    return found;
}

void Rig::choose_device() {
    std::array<VkPhysicalDevice, 16> devices{};
    std::uint32_t device_count = devices.size();
    D4R_VK_CHECK(*this, vkEnumeratePhysicalDevices, instance, &device_count, devices.data());
    for (VkPhysicalDevice candidate : std::span(devices).first(device_count)) {
        std::uint32_t count = 0;
        D4R_VK_CHECK(*this, vkEnumerateDeviceExtensionProperties, candidate, nullptr, &count, nullptr);
        std::vector<VkExtensionProperties> offered(count);
        D4R_VK_CHECK(*this, vkEnumerateDeviceExtensionProperties, candidate, nullptr, &count, offered.data());
        for (const VkExtensionProperties& extension : offered) {
            if (std::string_view(extension.extensionName) == VK_NVX_BINARY_IMPORT_EXTENSION_NAME) {
                physical = candidate;
                D4R_VK(*this, vkGetPhysicalDeviceProperties)(physical, &properties);
                return;
            }
        }
    }
    fail("no Vulkan device has {}", VK_NVX_BINARY_IMPORT_EXTENSION_NAME);
}

void Rig::create_device(const RigOptions& options) {
    std::array<VkQueueFamilyProperties, 16> families{};
    std::uint32_t family_count = families.size();
    D4R_VK(*this, vkGetPhysicalDeviceQueueFamilyProperties)(physical, &family_count, families.data());
    constexpr std::array priorities{1.0F, 1.0F};
    std::vector<VkDeviceQueueCreateInfo> requests;
    const auto request = [&](std::uint32_t family, std::uint32_t count) {
        requests.push_back({VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, count, priorities.data()});
    };
    request(0, options.several_queues ? std::min(families[0].queueCount, 2U) : 1);
    for (std::uint32_t family = 1; options.several_queues && family < family_count && requests.size() < 2; ++family) {
        if ((families.at(family).queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT)) == VK_QUEUE_COMPUTE_BIT) {
            request(family, 1);
        }
    }

    std::vector<const char*> extensions = options.device_extensions;
    extensions.push_back(VK_NVX_BINARY_IMPORT_EXTENSION_NAME);
    extensions.push_back(VK_NVX_IMAGE_VIEW_HANDLE_EXTENSION_NAME);
    VkPhysicalDeviceVulkan13Features newest{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                                            .pNext = options.features,
                                            .synchronization2 = VK_TRUE,
                                            .dynamicRendering = VK_TRUE};
    const VkPhysicalDeviceVulkan12Features newer{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                 .pNext = &newest,
                                                 .samplerMirrorClampToEdge = VK_TRUE,
                                                 .timelineSemaphore = VK_TRUE,
                                                 .bufferDeviceAddress = VK_TRUE};
    const VkPhysicalDeviceFeatures oldest{.imageCubeArray = VK_TRUE, .samplerAnisotropy = VK_TRUE};
    const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                  .pNext = options.has_usual_features ? &newer : options.features,
                                  .queueCreateInfoCount = static_cast<std::uint32_t>(requests.size()),
                                  .pQueueCreateInfos = requests.data(),
                                  .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
                                  .ppEnabledExtensionNames = extensions.data(),
                                  .pEnabledFeatures = &oldest};
    D4R_VK_CHECK(*this, vkCreateDevice, physical, &info, nullptr, &device);
    find_in_device_ = D4R_VK(*this, vkGetDeviceProcAddr);
    for (const VkDeviceQueueCreateInfo& made : requests) {
        for (std::uint32_t index = 0; index < made.queueCount; ++index) {
            queues.push_back({nullptr, made.queueFamilyIndex});
            D4R_VK(*this, vkGetDeviceQueue)(device, made.queueFamilyIndex, index, &queues.back().handle);
        }
    }
}

template <typename Handle, typename Destroy>
Handle Rig::own(Handle handle, Destroy destroy) {
    const std::lock_guard lock(owned_mutex_);
    owned_.emplace_back(handle, [this, handle, destroy] { destroy(device, handle, nullptr); });
    return handle;
}

void Rig::release(const void* handle) {
    const std::lock_guard lock(owned_mutex_);
    const auto found = std::ranges::find(owned_, handle, [](const auto& entry) { return entry.first; });
    if (found == owned_.end()) {
        fail("the rig does not own that object");
    }
    found->second();
    owned_.erase(found);
}

VkDeviceMemory Rig::allocate(const VkMemoryRequirements& needs, VkMemoryPropertyFlags wanted) {
    VkPhysicalDeviceMemoryProperties offered{};
    D4R_VK(*this, vkGetPhysicalDeviceMemoryProperties)(physical, &offered);
    const VkMemoryAllocateFlagsInfo flags{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                          VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    for (std::uint32_t type = 0; type < offered.memoryTypeCount; ++type) {
        if ((needs.memoryTypeBits >> type & 1) != 0 && (offered.memoryTypes[type].propertyFlags & wanted) == wanted) {
            const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, has_addresses_ ? &flags : nullptr,
                                            needs.size, type};
            VkDeviceMemory memory = nullptr;
            D4R_VK_CHECK(*this, vkAllocateMemory, device, &info, nullptr, &memory);
            return own(memory, D4R_VK(*this, vkFreeMemory));
        }
    }
    fail("no type of memory has the properties {:#x}", wanted);
}

Buffer Rig::unbound_buffer(VkDeviceSize size, VkBufferUsageFlags usage) {
    const VkBufferCreateInfo info{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, size,
                                  usage | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
    Buffer made{.size = size};
    D4R_VK_CHECK(*this, vkCreateBuffer, device, &info, nullptr, &made.handle);
    own(made.handle, D4R_VK(*this, vkDestroyBuffer));
    return made;
}

void Rig::bind(Buffer& buffer, VkDeviceMemory memory, VkDeviceSize offset) {
    D4R_VK_CHECK(*this, vkBindBufferMemory, device, buffer.handle, memory, offset);
    const VkBufferDeviceAddressInfo info{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr, buffer.handle};
    buffer.memory = memory;
    buffer.address = D4R_VK(*this, vkGetBufferDeviceAddress)(device, &info);
}

Buffer Rig::buffer_with(VkDeviceSize size, VkBufferUsageFlags usage, VkMemoryPropertyFlags wanted) {
    Buffer made = unbound_buffer(size, usage);
    VkMemoryRequirements needs{};
    D4R_VK(*this, vkGetBufferMemoryRequirements)(device, made.handle, &needs);
    bind(made, allocate(needs, wanted), 0);
    return made;
}

Buffer Rig::buffer(VkDeviceSize size, VkBufferUsageFlags usage) {
    return buffer_with(size, usage, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
}

Buffer Rig::host_buffer(VkDeviceSize size, VkBufferUsageFlags usage) {
    Buffer made = buffer_with(size, usage, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    D4R_VK_CHECK(*this, vkMapMemory, device, made.memory, 0, VK_WHOLE_SIZE, 0, reinterpret_cast<void**>(&made.mapped));
    return made;
}

Buffer Rig::buffer_in(VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size, VkBufferUsageFlags usage) {
    Buffer made = unbound_buffer(size, usage);
    bind(made, memory, offset);
    return made;
}

Image Rig::unbound_image(const VkImageCreateInfo& info) {
    Image made{.info = info};
    D4R_VK_CHECK(*this, vkCreateImage, device, &info, nullptr, &made.handle);
    own(made.handle, D4R_VK(*this, vkDestroyImage));
    return made;
}

void Rig::bind(Image& image, VkDeviceMemory memory, VkDeviceSize offset, VkImageLayout layout) {
    image.memory = memory;
    D4R_VK_CHECK(*this, vkBindImageMemory, device, image.handle, memory, offset);
    if (layout != VK_IMAGE_LAYOUT_UNDEFINED) {
        run([&](VkCommandBuffer commands) { transition(commands, image, VK_IMAGE_LAYOUT_UNDEFINED, layout); });
    }
}

Image Rig::image(const VkImageCreateInfo& info, VkImageLayout layout) {
    Image made = unbound_image(info);
    VkMemoryRequirements needs{};
    D4R_VK(*this, vkGetImageMemoryRequirements)(device, made.handle, &needs);
    bind(made, allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), 0, layout);
    return made;
}

Image Rig::image_in(VkDeviceMemory memory, VkDeviceSize offset, const VkImageCreateInfo& info) {
    Image made = unbound_image(info);
    bind(made, memory, offset, VK_IMAGE_LAYOUT_GENERAL);
    return made;
}

VkImageView Rig::view(const VkImageViewCreateInfo& info) {
    VkImageView made = nullptr;
    D4R_VK_CHECK(*this, vkCreateImageView, device, &info, nullptr, &made);
    return own(made, D4R_VK(*this, vkDestroyImageView));
}

VkSampler Rig::sampler(const VkSamplerCreateInfo& info) {
    VkSampler made = nullptr;
    D4R_VK_CHECK(*this, vkCreateSampler, device, &info, nullptr, &made);
    return own(made, D4R_VK(*this, vkDestroySampler));
}

VkSemaphore Rig::timeline() {
    const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                         VK_SEMAPHORE_TYPE_TIMELINE, 0};
    const VkSemaphoreCreateInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
    VkSemaphore made = nullptr;
    D4R_VK_CHECK(*this, vkCreateSemaphore, device, &info, nullptr, &made);
    return own(made, D4R_VK(*this, vkDestroySemaphore));
}

VkCuModuleNVX Rig::module(ByteView image, const void* chain) {
    Bytes data = copy_of(image);
    if (image_kind(image) == ImageKind::ptx) {
        data.push_back(std::byte{0});
    }
    const VkCuModuleCreateInfoNVX info{VK_STRUCTURE_TYPE_CU_MODULE_CREATE_INFO_NVX, chain, data.size(), data.data()};
    VkCuModuleNVX made = nullptr;
    D4R_VK_CHECK(*this, vkCreateCuModuleNVX, device, &info, nullptr, &made);
    return own(made, D4R_VK(*this, vkDestroyCuModuleNVX));
}

VkCuFunctionNVX Rig::function(VkCuModuleNVX module, const std::string& name) {
    const VkCuFunctionCreateInfoNVX info{VK_STRUCTURE_TYPE_CU_FUNCTION_CREATE_INFO_NVX, nullptr, module, name.c_str()};
    VkCuFunctionNVX made = nullptr;
    D4R_VK_CHECK(*this, vkCreateCuFunctionNVX, device, &info, nullptr, &made);
    return own(made, D4R_VK(*this, vkDestroyCuFunctionNVX));
}

VkCommandPool Rig::command_pool(std::uint32_t queue) {
    const VkCommandPoolCreateInfo info{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                       VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, queues.at(queue).family};
    VkCommandPool made = nullptr;
    D4R_VK_CHECK(*this, vkCreateCommandPool, device, &info, nullptr, &made);
    return own(made, D4R_VK(*this, vkDestroyCommandPool));
}

}  // namespace d4r::test::vulkan
