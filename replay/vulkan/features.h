// What a device offers to compute shaders: the features to enable, and the SPIR-V that they allow.
#pragma once

#include <array>
#include <deque>
#include <map>

#include "replay/vulkan/api.h"

namespace d4r::replay::vulkan {

// VkCooperativeMatrixPropertiesKHR, which older headers lack. The types are VkComponentTypeKHR values.
struct MatrixShape {
    std::uint32_t structure_type = 1000506001;
    void* next = nullptr;
    std::uint32_t m = 0;
    std::uint32_t n = 0;
    std::uint32_t k = 0;
    std::array<std::uint32_t, 4> types{};  // A, B, C and the result
    VkBool32 saturates = VK_FALSE;
    std::uint32_t scope = 0;
};

// Its members point at one another, so it stays where it is made.
class Features {
public:
    Features(const Api& api, PFN_vkGetInstanceProcAddr find, VkInstance instance, VkPhysicalDevice device);
    Features(const Features&) = delete;
    Features& operator=(const Features&) = delete;

    const VkPhysicalDeviceLimits& limits() const { return properties.properties.limits; }
    bool is_software() const { return properties.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU; }
    bool has_extension(std::string_view name) const;
    // What the device would need for a shader to declare this, or nothing if it has that.
    std::optional<std::string> lack_for_capability(std::uint32_t capability) const;
    std::optional<std::string> lack_for_extension(const std::string& spirv_extension) const;
    std::optional<std::string> lack_for_feature(const std::string& feature) const;

    VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    VkPhysicalDeviceVulkan11Properties properties11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
    VkPhysicalDeviceVulkan12Properties properties12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
    VkPhysicalDeviceVulkan13Properties properties13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
    VkPhysicalDeviceMemoryProperties memory{};
    std::vector<MatrixShape> matrix_shapes;

    // What to enable: `enabled` heads the chain of all feature structures.
    VkPhysicalDeviceFeatures2 enabled{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    std::vector<const char*> extensions;

private:
    // The shape of every extension's feature structure, whether or not the headers know it.
    struct FeatureFlags {
        std::uint32_t structure_type = 0;
        void* next = nullptr;
        std::array<VkBool32, 12> flags{};
    };
    struct Need {
        std::string feature;
        bool is_met = false;
    };

    void choose_core_features(const Api& api, VkPhysicalDevice device);
    void choose_extensions(const Api& api, VkPhysicalDevice device);
    void allow_capability(std::uint32_t capability, const Need& need);

    VkPhysicalDeviceVulkan11Features enabled11_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
    VkPhysicalDeviceVulkan12Features enabled12_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
    VkPhysicalDeviceVulkan13Features enabled13_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
    std::deque<FeatureFlags> extension_flags_;
    std::map<std::uint32_t, Need> capabilities_;
    std::map<std::string, Need> spirv_extensions_;
    std::map<std::string, Need> features_;
};

}  // namespace d4r::replay::vulkan
