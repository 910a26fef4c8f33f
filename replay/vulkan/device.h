// One Vulkan device with its instance, and the one queue on which all work runs in order.
#pragma once

#include <memory>
#include <mutex>

#include "replay/vulkan/features.h"

namespace d4r::replay::vulkan {

struct DeviceCandidate {
    std::string name;
    VkPhysicalDeviceType type = VK_PHYSICAL_DEVICE_TYPE_OTHER;
    std::uint32_t api_version = 0;
};

// `wish` is as BackendOptions::device. Throws Error with a list of the devices.
std::size_t choose_device(std::span<const DeviceCandidate> candidates, const std::string& wish);

class Device {
public:
    Device(PFN_vkGetInstanceProcAddr find, const std::string& wish);

    const Api& api() const { return api_; }
    VkDevice handle() const { return device_.get(); }
    VkPhysicalDevice physical() const { return physical_; }
    const Features& features() const { return features_; }
    std::string name() const { return features_.properties.properties.deviceName; }
    // 0 if the queue has no clock.
    std::uint32_t timestamp_bits() const { return timestamp_bits_; }

    // Use D4R_VK_CREATE.
    template <typename Handle, typename Create, typename Info>
    Owned<Handle> create(Create make, typename Owned<Handle>::Destroy destroy, const Info& info,
                         std::string_view function) const {
        Handle made = VK_NULL_HANDLE;
        check(make(handle(), &info, nullptr, &made), function);
        return {handle(), made, destroy};
    }

    // The command buffer, ready for a step that sees all that earlier steps wrote. Whatever the step names must live
    // until finish() returns.
    VkCommandBuffer next_step();
    // Submits the steps and waits for them, for ever if the timeout is 0. Throws LaunchFault.
    void finish(std::chrono::milliseconds timeout = {});
    // Waits for work that finish() gave up on, so that what it uses can be destroyed.
    void wait_until_idle() const noexcept;

    // Throws LaunchFault if a validation layer has reported an error since the last call.
    void check_validation();

private:
    template <typename Handle>
    using Root = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

    static VKAPI_ATTR VkBool32 VKAPI_CALL take_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                       VkDebugUtilsMessageTypeFlagsEXT types,
                                                       const VkDebugUtilsMessengerCallbackDataEXT* message, void* self);
    static Root<VkInstance> create_instance(PFN_vkGetInstanceProcAddr find);
    Owned<VkDebugUtilsMessengerEXT, VkInstance> create_messenger();
    VkPhysicalDevice find_physical(const std::string& wish) const;
    std::uint32_t choose_queue_family();
    void record_barrier(VkPipelineStageFlags stages, VkAccessFlags accesses) const;

    std::mutex validation_mutex_;  // layers may report from their own threads
    std::vector<std::string> validation_errors_;
    Root<VkInstance> instance_;
    Api api_;
    Owned<VkDebugUtilsMessengerEXT, VkInstance> messenger_;
    VkPhysicalDevice physical_;
    Features features_;
    std::uint32_t timestamp_bits_ = 0;
    Root<VkDevice> device_;
    VkQueue queue_ = VK_NULL_HANDLE;
    Owned<VkCommandPool> pool_;
    Owned<VkFence> fence_;
    VkCommandBuffer commands_ = VK_NULL_HANDLE;
    bool is_recording_ = false;
    bool is_busy_ = false;  // submitted work has not been seen to end
};

}  // namespace d4r::replay::vulkan

// D4R_VK_CREATE(device, Sampler, info) gives an Owned<VkSampler>.
#define D4R_VK_CREATE(device, Type, info) \
    (device).create<Vk##Type>((device).api().vkCreate##Type, (device).api().vkDestroy##Type, info, "vkCreate" #Type)
#define D4R_VK_CHECK(device, function, ...) \
    ::d4r::replay::vulkan::check((device).api().function(__VA_ARGS__), #function)
