// A Vulkan program that shares two images, a buffer and a timeline semaphore with CUDA, as a game does with an
// upscaler. Each frame's kernels are queued first; only then does Vulkan draw their input and signal them.
#include <dlfcn.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/capture/programs/scenario.h"

namespace program {
namespace {

constexpr std::uint32_t image_side = 16;
constexpr std::size_t output_bytes = std::size_t{image_side} * image_side * 16;
constexpr VkImageSubresourceRange whole_image{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
constexpr auto memory_file = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
constexpr auto semaphore_file = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT;

PFN_vkGetInstanceProcAddr find_function = nullptr;
VkInstance instance = nullptr;
VkPhysicalDevice physical = nullptr;
VkDevice logical = nullptr;

void check_vulkan(VkResult result, const char* call) {
    check(static_cast<CUresult>(std::abs(result)), call);
}

#define VK(name) reinterpret_cast<PFN_##name>(find_function(instance, #name))
#define CHECK_VK(name, ...) check_vulkan(VK(name)(__VA_ARGS__), #name)

// The one that is CUDA's device 0. NVIDIA's first queue family can do everything.
void start_vulkan() {
    void* loader = dlopen("libvulkan.so.1", RTLD_NOW);
    check(loader != nullptr ? CUDA_SUCCESS : CUDA_ERROR_FILE_NOT_FOUND, "loading libvulkan.so.1");
    find_function = reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"));
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2};
    const VkInstanceCreateInfo about{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    CHECK_VK(vkCreateInstance, &about, nullptr, &instance);

    CUuuid wanted{};
    CHECK(cuDeviceGetUuid(&wanted, 0));
    std::array<VkPhysicalDevice, 16> all{};
    std::uint32_t count = all.size();
    CHECK_VK(vkEnumeratePhysicalDevices, instance, &count, all.data());
    for (std::uint32_t index = 0; index < count; ++index) {
        VkPhysicalDeviceIDProperties ids{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
        VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &ids};
        VK(vkGetPhysicalDeviceProperties2)(all[index], &properties);
        physical = std::memcmp(ids.deviceUUID, wanted.bytes, VK_UUID_SIZE) == 0 ? all[index] : physical;
    }
    check(physical != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE, "finding CUDA's device in Vulkan");

    const float priority = 1;
    const VkDeviceQueueCreateInfo queue{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
    const std::array extensions{VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME, VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME};
    const VkPhysicalDeviceTimelineSemaphoreFeatures timeline{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES, nullptr, VK_TRUE};
    const VkDeviceCreateInfo description{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                         .pNext = &timeline,
                                         .queueCreateInfoCount = 1,
                                         .pQueueCreateInfos = &queue,
                                         .enabledExtensionCount = extensions.size(),
                                         .ppEnabledExtensionNames = extensions.data()};
    CHECK_VK(vkCreateDevice, physical, &description, nullptr, &logical);
}

VkDeviceMemory allocate(const VkMemoryRequirements& needs, VkMemoryPropertyFlags flags, const void* chain) {
    VkPhysicalDeviceMemoryProperties offered{};
    VK(vkGetPhysicalDeviceMemoryProperties)(physical, &offered);
    VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, chain, needs.size, 0};
    for (std::uint32_t type = offered.memoryTypeCount; type-- > 0;) {
        if ((needs.memoryTypeBits >> type & 1) != 0 && (offered.memoryTypes[type].propertyFlags & flags) == flags) {
            request.memoryTypeIndex = type;
        }
    }
    VkDeviceMemory memory = nullptr;
    CHECK_VK(vkAllocateMemory, logical, &request, nullptr, &memory);
    return memory;
}

// Gives the image or the buffer memory of its own, and imports that into CUDA.
CUexternalMemory share(const VkMemoryRequirements& needs, VkImage image, VkBuffer plain) {
    const VkMemoryDedicatedAllocateInfo owner{VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, nullptr, image, plain};
    const VkExportMemoryAllocateInfo exported{VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, &owner, memory_file};
    VkDeviceMemory memory = allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, &exported);
    if (image != nullptr) {
        CHECK_VK(vkBindImageMemory, logical, image, memory, 0);
    } else {
        CHECK_VK(vkBindBufferMemory, logical, plain, memory, 0);
    }
    const VkMemoryGetFdInfoKHR request{VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, nullptr, memory, memory_file};
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC handle{
        .type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, .size = needs.size, .flags = CUDA_EXTERNAL_MEMORY_DEDICATED};
    CHECK_VK(vkGetMemoryFdKHR, logical, &request, &handle.handle.fd);
    CUexternalMemory imported = nullptr;
    CHECK(cuImportExternalMemory(&imported, &handle));
    return imported;
}

struct SharedImage {
    SharedImage(VkFormat format, CUarray_format channel) {
        const VkExternalMemoryImageCreateInfo external{VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO, nullptr,
                                                       memory_file};
        const VkImageCreateInfo description{.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                            .pNext = &external,
                                            .imageType = VK_IMAGE_TYPE_2D,
                                            .format = format,
                                            .extent = {image_side, image_side, 1},
                                            .mipLevels = 1,
                                            .arrayLayers = 1,
                                            .samples = VK_SAMPLE_COUNT_1_BIT,
                                            .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                                                     VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT};
        CHECK_VK(vkCreateImage, logical, &description, nullptr, &image);
        VkMemoryRequirements needs{};
        VK(vkGetImageMemoryRequirements)(logical, image, &needs);
        const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC shape{
            .arrayDesc = {image_side, image_side, 0, channel, 4, CUDA_ARRAY3D_SURFACE_LDST}, .numLevels = 1};
        CUmipmappedArray levels = nullptr;
        CHECK(cuExternalMemoryGetMappedMipmappedArray(&levels, share(needs, image, nullptr), &shape));
        CHECK(cuMipmappedArrayGetLevel(&array, levels, 0));
    }

    VkImage image = nullptr;
    CUarray array = nullptr;
};

VkBuffer new_buffer(VkDeviceSize size, bool is_shared, VkMemoryRequirements& needs) {
    const VkExternalMemoryBufferCreateInfo external{VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, nullptr,
                                                    memory_file};
    const VkBufferCreateInfo description{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, is_shared ? &external : nullptr, 0, size,
                                         VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer plain = nullptr;
    CHECK_VK(vkCreateBuffer, logical, &description, nullptr, &plain);
    VK(vkGetBufferMemoryRequirements)(logical, plain, &needs);
    return plain;
}

struct SharedTimeline {
    SharedTimeline() {
        const VkExportSemaphoreCreateInfo exported{VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO, nullptr,
                                                   semaphore_file};
        const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, &exported,
                                             VK_SEMAPHORE_TYPE_TIMELINE, 0};
        const VkSemaphoreCreateInfo description{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
        CHECK_VK(vkCreateSemaphore, logical, &description, nullptr, &semaphore);
        const VkSemaphoreGetFdInfoKHR request{VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR, nullptr, semaphore,
                                              semaphore_file};
        CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC handle{.type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD};
        CHECK_VK(vkGetSemaphoreFdKHR, logical, &request, &handle.handle.fd);
        CHECK(cuImportExternalSemaphore(&imported, &handle));
        const VkCommandPoolCreateInfo commands{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
        CHECK_VK(vkCreateCommandPool, logical, &commands, nullptr, &pool);
        VK(vkGetDeviceQueue)(logical, 0, 0, &queue);
    }

    // The commands run once the semaphore has reached `after`, and advance it by one.
    template <typename Recorder>
    void submit(std::uint64_t after, const Recorder& record) const {
        const VkCommandBufferAllocateInfo request{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool,
                                                  VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
        const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        VkCommandBuffer commands = nullptr;
        CHECK_VK(vkAllocateCommandBuffers, logical, &request, &commands);
        CHECK_VK(vkBeginCommandBuffer, commands, &begin);
        record(commands);
        CHECK_VK(vkEndCommandBuffer, commands);
        const std::uint64_t done = after + 1;
        const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
        const VkTimelineSemaphoreSubmitInfo values{
            VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, 1, &after, 1, &done};
        const VkSubmitInfo work{
            VK_STRUCTURE_TYPE_SUBMIT_INFO, &values, 1, &semaphore, &stage, 1, &commands, 1, &semaphore};
        CHECK_VK(vkQueueSubmit, queue, 1, &work, nullptr);
    }

    VkSemaphore semaphore = nullptr;
    CUexternalSemaphore imported = nullptr;
    VkCommandPool pool = nullptr;
    VkQueue queue = nullptr;
};

void make_general(VkCommandBuffer commands, VkImage image) {
    const VkImageMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                       .dstAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                       .newLayout = VK_IMAGE_LAYOUT_GENERAL,
                                       .image = image,
                                       .subresourceRange = whole_image};
    constexpr VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VK(vkCmdPipelineBarrier)(commands, all, all, 0, 0, nullptr, 0, nullptr, 1, &barrier);
}

void vulkan_sharing() {
    start();
    start_vulkan();
    CUfunction blit = load_kernel("blit");
    CUfunction advance = load_kernel("advance");
    const SharedImage input(VK_FORMAT_R8G8B8A8_UNORM, CU_AD_FORMAT_UNSIGNED_INT8);
    const SharedImage output(VK_FORMAT_R32G32B32A32_SFLOAT, CU_AD_FORMAT_FLOAT);
    const CUtexObject texture = texture_over(storage_of(input.array), 0, CU_TR_ADDRESS_MODE_CLAMP);
    const CUDA_RESOURCE_DESC storage = storage_of(output.array);
    CUsurfObject surface = 0;
    CHECK(cuSurfObjectCreate(&surface, &storage));

    VkMemoryRequirements needs{};
    VkBuffer constants = new_buffer(buffer_bytes, true, needs);
    const CUDA_EXTERNAL_MEMORY_BUFFER_DESC part{.size = buffer_bytes};
    CUdeviceptr values = 0;
    CHECK(cuExternalMemoryGetMappedBuffer(&values, share(needs, nullptr, constants), &part));

    // The input's texels, and then room for both results.
    VkBuffer staging = new_buffer(2 * output_bytes + buffer_bytes, false, needs);
    VkDeviceMemory staging_memory =
        allocate(needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, nullptr);
    void* host = nullptr;
    CHECK_VK(vkBindBufferMemory, logical, staging, staging_memory, 0);
    CHECK_VK(vkMapMemory, logical, staging_memory, 0, VK_WHOLE_SIZE, 0, &host);

    const SharedTimeline timeline;
    CUstream stream = new_stream();
    for (std::uint32_t frame = 0; frame < 3; ++frame) {
        const std::uint64_t base = 3ULL * frame;
        const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS drawn{.params = {.fence = {base + 1}}};
        const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS computed{.params = {.fence = {base + 2}}};
        CHECK(cuWaitExternalSemaphoresAsync(&timeline.imported, &drawn, 1, stream));
        launch(blit, {image_side, image_side}, stream, texture, surface, 0.5F);
        launch(advance, every_word, stream, values);
        CHECK(cuSignalExternalSemaphoresAsync(&timeline.imported, &computed, 1, stream));

        std::memcpy(host, words(0x01030507 + frame, image_side * image_side).data(),
                    std::size_t{image_side} * image_side * 4);
        VkBufferImageCopy texels{.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                 .imageExtent = {image_side, image_side, 1}};
        timeline.submit(base, [&](VkCommandBuffer commands) {
            if (frame == 0) {
                make_general(commands, input.image);
                make_general(commands, output.image);
            }
            VK(vkCmdCopyBufferToImage)(commands, staging, input.image, VK_IMAGE_LAYOUT_GENERAL, 1, &texels);
            VK(vkCmdFillBuffer)(commands, constants, 0, buffer_bytes, 100 + frame);
        });
        timeline.submit(base + 2, [&](VkCommandBuffer commands) {
            const VkBufferCopy words_back{0, 2 * output_bytes, buffer_bytes};
            texels.bufferOffset = output_bytes;
            VK(vkCmdCopyImageToBuffer)(commands, output.image, VK_IMAGE_LAYOUT_GENERAL, staging, 1, &texels);
            VK(vkCmdCopyBuffer)(commands, constants, staging, 1, &words_back);
        });
        CHECK_VK(vkQueueWaitIdle, timeline.queue);
        print_digest(static_cast<const char*>(host) + output_bytes, output_bytes + buffer_bytes);
    }
    CHECK(cuCtxSynchronize());
}

#undef CHECK_VK
#undef VK

}  // namespace

Scenarios vulkan_scenarios() {
    return {{"vulkan_sharing", vulkan_sharing}};
}

}  // namespace program
