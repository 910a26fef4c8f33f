// Edits the request for a device, and reads the device's properties.
#include "capture/vulkan/device_setup.h"

#include <algorithm>

#include "formats/vulkan/nvx.h"

namespace d4r::capture::vulkan {
namespace {

using d4r::vulkan::find_in_chain;

constexpr std::uint32_t nvidia_vendor = 0x10de;

bool offers(const Instance& instance, VkPhysicalDevice physical, std::string_view extension) {
    std::uint32_t count = 0;
    instance.next.vkEnumerateDeviceExtensionProperties(physical, nullptr, &count, nullptr);
    std::vector<VkExtensionProperties> offered(count);
    instance.next.vkEnumerateDeviceExtensionProperties(physical, nullptr, &count, offered.data());
    return std::any_of(offered.begin(), offered.end(),
                       [extension](const VkExtensionProperties& entry) { return entry.extensionName == extension; });
}

// Vulkan does not say, but each generation of chips has its own run of PCI ids.
std::uint32_t compute_capability_of(std::uint32_t chip) {
    struct Run {
        std::uint32_t first;
        std::uint32_t capability;
    };
    constexpr Run runs[] = {{0x2b00, 120}, {0x2900, 100}, {0x2600, 89}, {0x2400, 86}, {0x2300, 90}, {0x2200, 86},
                            {0x2100, 75},  {0x2080, 80},  {0x1e00, 75}, {0x1d80, 70}, {0, 61}};
    return std::find_if(std::begin(runs), std::end(runs), [chip](const Run& run) { return chip >= run.first; })
        ->capability;
}

std::uint32_t multiprocessors_of(const Device& device) {
    const Instance& instance = *device.instance;
    const auto query = instance.api_version >= VK_API_VERSION_1_1 ? instance.next.vkGetPhysicalDeviceProperties2
                                                                  : instance.next.vkGetPhysicalDeviceProperties2KHR;
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV units{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
    if (query != nullptr && offers(instance, device.physical, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
        VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &units};
        query(device.physical, &properties);
    }
    return units.shaderSMCount;
}

}  // namespace

DeviceRequest::DeviceRequest(const Instance& instance, VkPhysicalDevice physical, const VkDeviceCreateInfo& given)
    : info_(given),
      extensions_(given.ppEnabledExtensionNames, given.ppEnabledExtensionNames + given.enabledExtensionCount) {
    const auto is_enabled = [this](std::string_view name) {
        return std::find(extensions_.begin(), extensions_.end(), name) != extensions_.end();
    };
    if (!is_enabled(VK_NVX_BINARY_IMPORT_EXTENSION_NAME)) {
        return;
    }
    const auto* older = find_in_chain<VkPhysicalDeviceBufferDeviceAddressFeaturesEXT>(
        given.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES_EXT);
    if (is_enabled(VK_EXT_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME)) {
        addresses_.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES_EXT;
        borrowed_ = older == nullptr ? nullptr : const_cast<VkBool32*>(&older->bufferDeviceAddress);
    } else {
        constexpr const char* extension = VK_KHR_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME;
        addresses_.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES;
        if (instance.api_version < VK_API_VERSION_1_2 && !is_enabled(extension) &&
            offers(instance, physical, extension)) {
            extensions_.push_back(extension);
        }
        if (const auto* core = find_in_chain<VkPhysicalDeviceVulkan12Features>(
                given.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)) {
            borrowed_ = const_cast<VkBool32*>(&core->bufferDeviceAddress);
        } else if (const auto* own = find_in_chain<decltype(addresses_)>(given.pNext, addresses_.sType)) {
            borrowed_ = const_cast<VkBool32*>(&own->bufferDeviceAddress);
        }
    }
    // A chain cannot be copied, since its structures may be newer than the layer.
    if (borrowed_ == nullptr) {
        addresses_.pNext = const_cast<void*>(given.pNext);
        addresses_.bufferDeviceAddress = VK_TRUE;
        info_.pNext = &addresses_;
    } else if (*borrowed_ == VK_FALSE) {
        *borrowed_ = VK_TRUE;
    } else {
        borrowed_ = nullptr;
    }
    info_.enabledExtensionCount = static_cast<std::uint32_t>(extensions_.size());
    info_.ppEnabledExtensionNames = extensions_.data();
}

DeviceRequest::~DeviceRequest() {
    if (borrowed_ != nullptr) {
        *borrowed_ = VK_FALSE;
    }
}

Provenance describe_device(const Device& device) {
    VkPhysicalDeviceProperties properties{};
    device.instance->next.vkGetPhysicalDeviceProperties(device.physical, &properties);
    Provenance described{.device_name = properties.deviceName, .settings = {{"api", "vulkan"}}};
    if (properties.vendorID == nvidia_vendor) {
        const std::uint32_t version = properties.driverVersion;
        described.driver_kind = DriverKind::nvidia;
        described.compute_capability = compute_capability_of(properties.deviceID);
        described.multiprocessors = multiprocessors_of(device);
        described.driver_path = text("Vulkan {}.{}.{:02}", version >> 22, version >> 14 & 0xff, version >> 6 & 0xff);
    } else {
        // Only the CPU executor stands behind the extension elsewhere.
        const bool is_software = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
        described.driver_kind = is_software ? DriverKind::software : DriverKind::other;
        described.compute_capability = 90;
        described.driver_path = "Vulkan";
    }
    return described;
}

}  // namespace d4r::capture::vulkan
