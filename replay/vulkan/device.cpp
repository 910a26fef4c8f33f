// Chooses and opens a device, submits work to it, and listens to the validation layers.
#include "replay/vulkan/device.h"

#include <algorithm>
#include "replay/gpu/device_choice.h"

namespace d4r::replay::vulkan {
namespace {

bool is_recent_enough(const DeviceCandidate& candidate) {
    return candidate.api_version >= VK_API_VERSION_1_3;
}

int merit_of(const DeviceCandidate& candidate) {
    if (!is_recent_enough(candidate)) {
        return 0;
    }
    switch (candidate.type) {
        case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 4;
        case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 3;
        case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: return 2;
        default: return 1;
    }
}

std::string list_devices(std::span<const DeviceCandidate> candidates) {
    std::string list;
    for (std::size_t index = 0; index < candidates.size(); ++index) {
        const std::uint32_t version = candidates[index].api_version;
        list += text("{}{}: {} (Vulkan {}.{})", index == 0 ? "" : ", ", index, candidates[index].name,
                     VK_API_VERSION_MAJOR(version), VK_API_VERSION_MINOR(version));
    }
    return list;
}

constexpr const char* no_driver_advice = "install your GPU's Vulkan driver, or mesa-vulkan-drivers to run on the CPU";

}  // namespace

std::size_t choose_device(std::span<const DeviceCandidate> candidates, const std::string& wish) {
    if (candidates.empty()) {
        fail("there is no Vulkan device; {}", no_driver_advice);
    }
    std::optional<std::size_t> best;
    for (std::size_t index = 0; index < candidates.size(); ++index) {
        const bool matches = gpu::fits_device_wish(wish, index, candidates[index].name);
        if (matches && (!best || merit_of(candidates[index]) > merit_of(candidates[*best]))) {
            best = index;
        }
    }
    if (!best) {
        fail("no Vulkan device matches \"{}\"; give the index or a part of the name of one of these: {}", wish,
             list_devices(candidates));
    }
    if (!is_recent_enough(candidates[*best])) {
        fail("{} lacks Vulkan 1.3; update its driver, or choose another of these: {}", candidates[*best].name,
             list_devices(candidates));
    }
    return *best;
}

Device::Device(PFN_vkGetInstanceProcAddr find, const std::string& wish)
    : instance_(create_instance(find)),
      api_(find, instance_.get()),
      messenger_(create_messenger()),
      physical_(find_physical(wish)),
      features_(api_, find, instance_.get(), physical_) {
    const std::uint32_t family = choose_queue_family();
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                             .queueFamilyIndex = family,
                                             .queueCount = 1,
                                             .pQueuePriorities = &priority};
    const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                  .pNext = &features_.enabled,
                                  .queueCreateInfoCount = 1,
                                  .pQueueCreateInfos = &queue_info,
                                  .enabledExtensionCount = static_cast<std::uint32_t>(features_.extensions.size()),
                                  .ppEnabledExtensionNames = features_.extensions.data()};
    VkDevice device = VK_NULL_HANDLE;
    if (const VkResult result = api_.vkCreateDevice(physical_, &info, nullptr, &device); result != VK_SUCCESS) {
        fail("{} cannot be opened ({}); choose another --device", name(), name_of(result));
    }
    device_ = {device, [destroy = api_.vkDestroyDevice](VkDevice made) { destroy(made, nullptr); }};
    api_.vkGetDeviceQueue(device, family, 0, &queue_);

    const VkCommandPoolCreateInfo pool_info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                            .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                            .queueFamilyIndex = family};
    pool_ = D4R_VK_CREATE(*this, CommandPool, pool_info);
    const VkCommandBufferAllocateInfo buffer_info{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_.get(), .commandBufferCount = 1};
    D4R_VK_CHECK(*this, vkAllocateCommandBuffers, device, &buffer_info, &commands_);
}

Device::Root<VkInstance> Device::create_instance(PFN_vkGetInstanceProcAddr find) {
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                        .pApplicationName = "d4r-replay",
                                        .apiVersion = VK_API_VERSION_1_3};
    // The loader itself provides this extension.
    const char* const debug_utils = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                    .pApplicationInfo = &application,
                                    .enabledExtensionCount = 1,
                                    .ppEnabledExtensionNames = &debug_utils};
    VkInstance instance = VK_NULL_HANDLE;
    const auto make = reinterpret_cast<PFN_vkCreateInstance>(find(VK_NULL_HANDLE, "vkCreateInstance"));
    if (const VkResult result = make(&info, nullptr, &instance); result != VK_SUCCESS) {
        fail("Vulkan does not start ({}); {}", name_of(result),
             result == VK_ERROR_LAYER_NOT_PRESENT ? "install the layers that VK_INSTANCE_LAYERS names"
                                                  : no_driver_advice);
    }
    const auto destroy = reinterpret_cast<PFN_vkDestroyInstance>(find(instance, "vkDestroyInstance"));
    return {instance, [destroy](VkInstance made) { destroy(made, nullptr); }};
}

Owned<VkDebugUtilsMessengerEXT, VkInstance> Device::create_messenger() {
    const VkDebugUtilsMessengerCreateInfoEXT info{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
                                                  .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
                                                  .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
                                                  .pfnUserCallback = take_message,
                                                  .pUserData = this};
    VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
    D4R_VK_CHECK(*this, vkCreateDebugUtilsMessengerEXT, instance_.get(), &info, nullptr, &messenger);
    return {instance_.get(), messenger, api_.vkDestroyDebugUtilsMessengerEXT};
}

VkBool32 Device::take_message(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                              VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                              const VkDebugUtilsMessengerCallbackDataEXT* message, void* self) {
    // A layer that is older than the driver says this of each feature structure that it does not know.
    const std::string_view rule = message->pMessageIdName == nullptr ? "" : message->pMessageIdName;
    if (rule != "VUID-VkDeviceCreateInfo-pNext-pNext" && rule != "VUID-VkPhysicalDeviceFeatures2-pNext-pNext") {
        auto& device = *static_cast<Device*>(self);
        const std::lock_guard lock(device.validation_mutex_);
        device.validation_errors_.emplace_back(message->pMessage);
    }
    return VK_FALSE;
}

void Device::check_validation() {
    const std::lock_guard lock(validation_mutex_);
    const std::vector<std::string> errors = std::exchange(validation_errors_, {});
    if (!errors.empty()) {
        throw LaunchFault(
            text("the Vulkan validation layers reported {}; the first: {}", counted(errors.size(), "error"), errors[0]),
            true);
    }
}

VkPhysicalDevice Device::find_physical(const std::string& wish) const {
    const auto devices = enumerate(VkPhysicalDevice{}, [this](auto* count, auto* items) {
        if (api_.vkEnumeratePhysicalDevices(instance_.get(), count, items) < VK_SUCCESS) {
            *count = 0;
        }
    });
    std::vector<DeviceCandidate> candidates;
    for (VkPhysicalDevice device : devices) {
        VkPhysicalDeviceProperties properties{};
        api_.vkGetPhysicalDeviceProperties(device, &properties);
        candidates.push_back({properties.deviceName, properties.deviceType, properties.apiVersion});
    }
    return devices[choose_device(candidates, wish)];
}

// The first family that computes is the universal one, on which a game would run the shaders.
std::uint32_t Device::choose_queue_family() {
    const auto families = enumerate(VkQueueFamilyProperties{}, [this](auto* count, auto* items) {
        api_.vkGetPhysicalDeviceQueueFamilyProperties(physical_, count, items);
    });
    for (std::uint32_t index = 0; index < families.size(); ++index) {
        if ((families[index].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0) {
            timestamp_bits_ = families[index].timestampValidBits;
            return index;
        }
    }
    fail("{} has no compute queue; choose another --device", name());
}

void Device::record_barrier(VkPipelineStageFlags stages, VkAccessFlags accesses) const {
    const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT, accesses};
    api_.vkCmdPipelineBarrier(commands_, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, stages, 0, 1, &barrier, 0, nullptr, 0,
                              nullptr);
}

VkCommandBuffer Device::next_step() {
    if (is_busy_) {
        throw LaunchFault("the Vulkan device was lost, or is still running an earlier launch", true);
    }
    if (!is_recording_) {
        const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                            .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
        D4R_VK_CHECK(*this, vkBeginCommandBuffer, commands_, &info);
        is_recording_ = true;
    }
    record_barrier(VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT);
    return commands_;
}

void Device::finish(std::chrono::milliseconds timeout) {
    if (!std::exchange(is_recording_, false)) {
        return;
    }
    record_barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    D4R_VK_CHECK(*this, vkEndCommandBuffer, commands_);
    // Commands that are known to be invalid are not run.
    check_validation();
    // Made late, because RADV without a GPU (RADV_FORCE_FAMILY) compiles shaders but has no fences.
    if (fence_.get() == VK_NULL_HANDLE) {
        fence_ = D4R_VK_CREATE(*this, Fence, VkFenceCreateInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO});
    }
    VkFence fence = fence_.get();
    D4R_VK_CHECK(*this, vkResetFences, handle(), 1, &fence);
    const VkSubmitInfo submission{
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands_};
    is_busy_ = true;
    D4R_VK_CHECK(*this, vkQueueSubmit, queue_, 1, &submission, fence);
    const std::uint64_t patience = timeout.count() == 0 ? UINT64_MAX : std::chrono::nanoseconds(timeout).count();
    const VkResult result = api_.vkWaitForFences(handle(), 1, &fence, VK_TRUE, patience);
    if (result == VK_TIMEOUT) {
        throw LaunchFault(text("it did not finish within {:g} s; raise --timeout if it is only slow",
                               std::chrono::duration<double>(timeout).count()),
                          true);
    }
    check(result, "vkWaitForFences");
    is_busy_ = false;
    check_validation();
}

void Device::wait_until_idle() const noexcept {
    if (is_busy_) {
        api_.vkDeviceWaitIdle(handle());
    }
}

}  // namespace d4r::replay::vulkan
