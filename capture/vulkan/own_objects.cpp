// Creates and destroys the layer's buffers and kernels.
#include "capture/vulkan/own_objects.h"

#include "formats/driver/cuda_api.h"

namespace d4r::capture::vulkan {

void require(VkResult result, std::string_view function) {
    if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY) {
        fail("{} ran out of {} memory", function, result == VK_ERROR_OUT_OF_HOST_MEMORY ? "host" : "device");
    }
    if (result != VK_SUCCESS) {
        fail("{} failed with VkResult {}", function, static_cast<int>(result));
    }
}

OwnBuffer::OwnBuffer(const Device& device, std::uint64_t size, Place place) : device_(device), size_(size) {
    try {
        create(place);
    } catch (const Error&) {
        destroy();
        throw;
    }
}

void OwnBuffer::create(Place place) {
    const DeviceCalls& next = device_.next;
    // Programs that use DLSS often have the older extension, which excludes the newer ones and needs no flag.
    const bool is_older = device_.has_extension(VK_EXT_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME);
    const PFN_vkGetBufferDeviceAddress address_of = is_older ? next.vkGetBufferDeviceAddressEXT
                                                    : next.vkGetBufferDeviceAddressKHR != nullptr
                                                        ? next.vkGetBufferDeviceAddressKHR
                                                        : next.vkGetBufferDeviceAddress;
    if (address_of == nullptr) {
        fail("the device has no buffer addresses");
    }
    const std::vector<std::uint32_t>& families = device_.queue_families;
    const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                  .size = size_,
                                  .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
                                  .sharingMode = families.size() > 1 ? VK_SHARING_MODE_CONCURRENT : VkSharingMode{},
                                  .queueFamilyIndexCount = static_cast<std::uint32_t>(families.size()),
                                  .pQueueFamilyIndices = families.data()};
    D4R_REQUIRE(device_, vkCreateBuffer, device_.handle, &info, nullptr, &handle_);

    VkMemoryRequirements needs{};
    next.vkGetBufferMemoryRequirements(device_.handle, handle_, &needs);
    constexpr VkMemoryPropertyFlags shared = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    const bool is_mapped = place != Place::device;
    const VkMemoryPropertyFlags preferred =
        place == Place::host ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    std::optional<std::uint32_t> type = device_.memory_type(needs.memoryTypeBits, preferred | (is_mapped ? shared : 0));
    type = type ? type : device_.memory_type(needs.memoryTypeBits, shared);
    const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                          .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, is_older ? nullptr : &flags,
                                          needs.size, type.value_or(0)};
    D4R_REQUIRE(device_, vkAllocateMemory, device_.handle, &allocation, nullptr, &memory_);
    D4R_REQUIRE(device_, vkBindBufferMemory, device_.handle, handle_, memory_, 0);
    if (is_mapped) {
        D4R_REQUIRE(device_, vkMapMemory, device_.handle, memory_, 0, VK_WHOLE_SIZE, 0, &mapped_);
    }
    const VkBufferDeviceAddressInfo request{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr, handle_};
    address_ = address_of(device_.handle, &request);
}

void OwnBuffer::destroy() {
    device_.next.vkDestroyBuffer(device_.handle, handle_, nullptr);
    device_.next.vkFreeMemory(device_.handle, memory_, nullptr);
}

OwnKernel::OwnKernel(const Device& device, VkCuModuleNVX module, const char* name) : device_(device) {
    const VkCuFunctionCreateInfoNVX info{VK_STRUCTURE_TYPE_CU_FUNCTION_CREATE_INFO_NVX, nullptr, module, name};
    D4R_REQUIRE(device, vkCreateCuFunctionNVX, device.handle, &info, nullptr, &function_);
}

OwnKernel::~OwnKernel() {
    device_.next.vkDestroyCuFunctionNVX(device_.handle, function_, nullptr);
}

void OwnKernel::launch(VkCommandBuffer commands, std::uint32_t blocks, std::uint32_t threads,
                       std::uint64_t address) const {
    const std::size_t size = sizeof address;
    const void* const extras[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &address, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                                  CU_LAUNCH_PARAM_END};
    const VkCuLaunchInfoNVX info{.sType = VK_STRUCTURE_TYPE_CU_LAUNCH_INFO_NVX,
                                 .function = function_,
                                 .gridDimX = blocks,
                                 .gridDimY = 1,
                                 .gridDimZ = 1,
                                 .blockDimX = threads,
                                 .blockDimY = 1,
                                 .blockDimZ = 1,
                                 .extraCount = 1,
                                 .pExtras = extras};
    device_.next.vkCmdCuLaunchKernelNVX(commands, &info);
}

void add_full_barrier(const Device& device, VkCommandBuffer commands) {
    const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                                  VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    device.next.vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                     0, 1, &barrier, 0, nullptr, 0, nullptr);
}

}  // namespace d4r::capture::vulkan
