// The table from SPIR-V's capabilities and extensions to the Vulkan features that allow them.
#include "replay/vulkan/features.h"

#include <algorithm>

#include "replay/vulkan/spirv.h"

namespace d4r::replay::vulkan {
namespace {

struct FeatureFlag {
    std::size_t index;  // among the members of the extension's feature structure
    const char* name;
    std::optional<std::uint32_t> capability;  // that it allows; any one of a capability's features does
};

struct DeviceExtension {
    const char* name;
    std::uint32_t feature_structure;  // its VkStructureType, as a number since older headers lack many; 0: none
    std::vector<const char*> spirv_extensions;
    std::vector<FeatureFlag> flags;
};

// Each one that a device has is enabled, with all of its features.
std::vector<DeviceExtension> wanted_extensions() {
    return {
        {"VK_KHR_cooperative_matrix", 1000506000, {"SPV_KHR_cooperative_matrix"}, {{0, "cooperativeMatrix", 6022}}},
        {"VK_EXT_shader_float8",
         1000567000,
         {"SPV_EXT_float8"},
         {{0, "shaderFloat8", 4212}, {1, "shaderFloat8CooperativeMatrix", 4213}}},
        {"VK_KHR_shader_bfloat16",
         1000141000,
         {"SPV_KHR_bfloat16"},
         {{0, "shaderBFloat16Type", 5116},
          {1, "shaderBFloat16DotProduct", 5117},
          {2, "shaderBFloat16CooperativeMatrix", 5118}}},
        {"VK_KHR_shader_maximal_reconvergence", 1000434000, {"SPV_KHR_maximal_reconvergence"}},
        {"VK_KHR_shader_float_controls2", 1000528000, {"SPV_KHR_float_controls2"}, {{0, "shaderFloatControls2", 6029}}},
        {"VK_KHR_shader_subgroup_rotate", 1000416000, {"SPV_KHR_subgroup_rotate"}, {{0, "shaderSubgroupRotate", 6026}}},
        {"VK_KHR_shader_expect_assume", 1000544000, {"SPV_KHR_expect_assume"}, {{0, "shaderExpectAssume", 5629}}},
        {"VK_EXT_shader_replicated_composites",
         1000564000,
         {"SPV_EXT_replicated_composites"},
         {{0, "shaderReplicatedComposites", 6024}}},
        {"VK_KHR_shader_subgroup_uniform_control_flow",
         VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR,
         {"SPV_KHR_subgroup_uniform_control_flow"}},
        {"VK_KHR_shader_clock",
         VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CLOCK_FEATURES_KHR,
         {"SPV_KHR_shader_clock"},
         {{0, "shaderSubgroupClock", spv::CapabilityShaderClockKHR}}},
        {"VK_KHR_workgroup_memory_explicit_layout",
         VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR,
         {"SPV_KHR_workgroup_memory_explicit_layout"},
         {{0, "workgroupMemoryExplicitLayout", spv::CapabilityWorkgroupMemoryExplicitLayoutKHR},
          {2, "workgroupMemoryExplicitLayout8BitAccess", spv::CapabilityWorkgroupMemoryExplicitLayout8BitAccessKHR},
          {3, "workgroupMemoryExplicitLayout16BitAccess", spv::CapabilityWorkgroupMemoryExplicitLayout16BitAccessKHR}}},
        {"VK_EXT_shader_atomic_float",
         VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT,
         {"SPV_EXT_shader_atomic_float_add"},
         {{0, "shaderBufferFloat32Atomics"},
          {1, "shaderBufferFloat32AtomicAdd", spv::CapabilityAtomicFloat32AddEXT},
          {2, "shaderBufferFloat64Atomics"},
          {3, "shaderBufferFloat64AtomicAdd", spv::CapabilityAtomicFloat64AddEXT},
          {4, "shaderSharedFloat32Atomics"},
          {5, "shaderSharedFloat32AtomicAdd", spv::CapabilityAtomicFloat32AddEXT},
          {6, "shaderSharedFloat64Atomics"},
          {7, "shaderSharedFloat64AtomicAdd", spv::CapabilityAtomicFloat64AddEXT},
          {8, "shaderImageFloat32Atomics"},
          {9, "shaderImageFloat32AtomicAdd", spv::CapabilityAtomicFloat32AddEXT}}},
        {"VK_EXT_shader_atomic_float2",
         VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_2_FEATURES_EXT,
         {"SPV_EXT_shader_atomic_float_min_max", "SPV_EXT_shader_atomic_float16_add"},
         {{0, "shaderBufferFloat16Atomics"},
          {1, "shaderBufferFloat16AtomicAdd", spv::CapabilityAtomicFloat16AddEXT},
          {2, "shaderBufferFloat16AtomicMinMax", spv::CapabilityAtomicFloat16MinMaxEXT},
          {3, "shaderBufferFloat32AtomicMinMax", spv::CapabilityAtomicFloat32MinMaxEXT},
          {4, "shaderBufferFloat64AtomicMinMax", spv::CapabilityAtomicFloat64MinMaxEXT},
          {5, "shaderSharedFloat16Atomics"},
          {6, "shaderSharedFloat16AtomicAdd", spv::CapabilityAtomicFloat16AddEXT},
          {7, "shaderSharedFloat16AtomicMinMax", spv::CapabilityAtomicFloat16MinMaxEXT},
          {8, "shaderSharedFloat32AtomicMinMax", spv::CapabilityAtomicFloat32MinMaxEXT},
          {9, "shaderSharedFloat64AtomicMinMax", spv::CapabilityAtomicFloat64MinMaxEXT},
          {10, "shaderImageFloat32AtomicMinMax", spv::CapabilityAtomicFloat32MinMaxEXT}}},
        {"VK_EXT_shader_subgroup_ballot", 0, {"SPV_KHR_shader_ballot"}, {{0, "", spv::CapabilitySubgroupBallotKHR}}},
        {"VK_EXT_shader_subgroup_vote", 0, {"SPV_KHR_subgroup_vote"}, {{0, "", spv::CapabilitySubgroupVoteKHR}}},
        {"VK_AMD_gcn_shader", 0, {"SPV_AMD_gcn_shader"}},
        {"VK_AMD_shader_ballot", 0, {"SPV_AMD_shader_ballot"}, {{0, "", spv::CapabilityGroups}}},
        {"VK_AMD_shader_trinary_minmax", 0, {"SPV_AMD_shader_trinary_minmax"}},
        {"VK_EXT_robustness2", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT},
        {"VK_EXT_custom_border_color", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_CUSTOM_BORDER_COLOR_FEATURES_EXT},
        {"VK_EXT_non_seamless_cube_map", VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_NON_SEAMLESS_CUBE_MAP_FEATURES_EXT},
        {"VK_KHR_pipeline_executable_properties",
         VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR},
    };
}

// Every Vulkan 1.3 device takes these. Float controls are checked by width, and formatless images by format.
constexpr spv::Capability core_capabilities[] = {
    spv::CapabilityMatrix,
    spv::CapabilityShader,
    spv::CapabilitySampled1D,
    spv::CapabilityImage1D,
    spv::CapabilitySampledBuffer,
    spv::CapabilityImageBuffer,
    spv::CapabilityImageQuery,
    spv::CapabilityStorageImageExtendedFormats,
    spv::CapabilityStorageImageReadWithoutFormat,
    spv::CapabilityStorageImageWriteWithoutFormat,
    spv::CapabilityDeviceGroup,
    spv::CapabilityShaderNonUniform,
    spv::CapabilityDenormPreserve,
    spv::CapabilityDenormFlushToZero,
    spv::CapabilitySignedZeroInfNanPreserve,
    spv::CapabilityRoundingModeRTE,
    spv::CapabilityRoundingModeRTZ,
};

constexpr const char* core_spirv_extensions[] = {
    "SPV_KHR_variable_pointers",
    "SPV_KHR_8bit_storage",
    "SPV_KHR_16bit_storage",
    "SPV_KHR_float_controls",
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_EXT_descriptor_indexing",
    "SPV_KHR_vulkan_memory_model",
    "SPV_KHR_physical_storage_buffer",
    "SPV_EXT_physical_storage_buffer",
    "SPV_KHR_non_semantic_info",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_device_group",
};

// In the order of both VkSubgroupFeatureFlagBits and the capabilities from GroupNonUniform on.
constexpr const char* subgroup_operations[] = {
    "basic", "vote", "arithmetic", "ballot", "shuffle", "relative shuffle", "clustered", "quad"};

}  // namespace

Features::Features(const Api& api, PFN_vkGetInstanceProcAddr find, VkInstance instance, VkPhysicalDevice device) {
    properties.pNext = &properties11;
    properties11.pNext = &properties12;
    properties12.pNext = &properties13;
    api.vkGetPhysicalDeviceProperties2(device, &properties);
    api.vkGetPhysicalDeviceMemoryProperties(device, &memory);

    for (const spv::Capability capability : core_capabilities) {
        capabilities_[capability].is_met = true;
    }
    for (const char* name : core_spirv_extensions) {
        spirv_extensions_[name].is_met = true;
    }
    for (std::uint32_t bit = 0; bit < std::size(subgroup_operations); ++bit) {
        capabilities_[spv::CapabilityGroupNonUniform + bit] = {
            text("{} subgroup operations", subgroup_operations[bit]),
            (properties11.subgroupSupportedOperations >> bit & 1) != 0};
    }
    choose_core_features(api, device);
    choose_extensions(api, device);

    using ListShapes = VkResult(VKAPI_PTR*)(VkPhysicalDevice, std::uint32_t*, MatrixShape*);
    const auto list = reinterpret_cast<ListShapes>(find(instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
    if (list != nullptr && has_extension("VK_KHR_cooperative_matrix")) {
        matrix_shapes = enumerate(MatrixShape{}, [&](auto* count, auto* items) { list(device, count, items); });
    }
}

void Features::choose_core_features(const Api& api, VkPhysicalDevice device) {
    auto offered = enabled;
    auto offered11 = enabled11_;
    auto offered12 = enabled12_;
    auto offered13 = enabled13_;
    offered.pNext = &offered11;
    offered11.pNext = &offered12;
    offered12.pNext = &offered13;
    api.vkGetPhysicalDeviceFeatures2(device, &offered);
    enabled.pNext = &enabled11_;
    enabled11_.pNext = &enabled12_;
    enabled12_.pNext = &enabled13_;

    const VkPhysicalDeviceFeatures& offered10 = offered.features;
    VkPhysicalDeviceFeatures& enabled10 = enabled.features;
    auto& enabled11 = enabled11_;
    auto& enabled12 = enabled12_;
    auto& enabled13 = enabled13_;
    const auto allow = [this](const char* feature, VkBool32 is_met, std::initializer_list<spv::Capability> allowed) {
        features_[feature] = {feature, is_met != VK_FALSE};
        for (const spv::Capability capability : allowed) {
            allow_capability(capability, features_[feature]);
        }
    };
#define D4R_ENABLE(version, feature, ...)                \
    enabled##version.feature = offered##version.feature; \
    allow(#feature, offered##version.feature, {__VA_ARGS__})

    D4R_ENABLE(10, robustBufferAccess);
    D4R_ENABLE(10, samplerAnisotropy);
    D4R_ENABLE(10, shaderStorageImageExtendedFormats);
    D4R_ENABLE(10, shaderStorageImageReadWithoutFormat);
    D4R_ENABLE(10, shaderStorageImageWriteWithoutFormat);
    D4R_ENABLE(10, imageCubeArray, spv::CapabilityImageCubeArray, spv::CapabilitySampledCubeArray);
    D4R_ENABLE(10, shaderImageGatherExtended, spv::CapabilityImageGatherExtended);
    D4R_ENABLE(10, shaderResourceMinLod, spv::CapabilityMinLod);
    D4R_ENABLE(10, shaderFloat64, spv::CapabilityFloat64);
    D4R_ENABLE(10, shaderInt64, spv::CapabilityInt64);
    D4R_ENABLE(10, shaderInt16, spv::CapabilityInt16);
    D4R_ENABLE(11, storageBuffer16BitAccess, spv::CapabilityStorageBuffer16BitAccess);
    D4R_ENABLE(11, uniformAndStorageBuffer16BitAccess, spv::CapabilityUniformAndStorageBuffer16BitAccess);
    D4R_ENABLE(11, storagePushConstant16, spv::CapabilityStoragePushConstant16);
    D4R_ENABLE(11, variablePointersStorageBuffer, spv::CapabilityVariablePointersStorageBuffer);
    D4R_ENABLE(11, variablePointers, spv::CapabilityVariablePointers);
    D4R_ENABLE(12, storageBuffer8BitAccess, spv::CapabilityStorageBuffer8BitAccess);
    D4R_ENABLE(12, uniformAndStorageBuffer8BitAccess, spv::CapabilityUniformAndStorageBuffer8BitAccess);
    D4R_ENABLE(12, storagePushConstant8, spv::CapabilityStoragePushConstant8);
    D4R_ENABLE(12, shaderBufferInt64Atomics, spv::CapabilityInt64Atomics);
    D4R_ENABLE(12, shaderSharedInt64Atomics, spv::CapabilityInt64Atomics);
    D4R_ENABLE(12, shaderFloat16, spv::CapabilityFloat16);
    D4R_ENABLE(12, shaderInt8, spv::CapabilityInt8);
    D4R_ENABLE(12, scalarBlockLayout);
    D4R_ENABLE(12, uniformBufferStandardLayout);
    D4R_ENABLE(12, shaderSubgroupExtendedTypes);
    D4R_ENABLE(12, subgroupBroadcastDynamicId);
    D4R_ENABLE(12, bufferDeviceAddress, spv::CapabilityPhysicalStorageBufferAddresses);
    D4R_ENABLE(12, vulkanMemoryModel, spv::CapabilityVulkanMemoryModel);
    D4R_ENABLE(12, vulkanMemoryModelDeviceScope, spv::CapabilityVulkanMemoryModelDeviceScope);
    D4R_ENABLE(12, vulkanMemoryModelAvailabilityVisibilityChains);
    D4R_ENABLE(13, robustImageAccess);
    D4R_ENABLE(13, subgroupSizeControl);
    D4R_ENABLE(13, computeFullSubgroups);
    D4R_ENABLE(13, shaderZeroInitializeWorkgroupMemory);
    D4R_ENABLE(13, maintenance4);
    D4R_ENABLE(13, shaderIntegerDotProduct, spv::CapabilityDotProduct, spv::CapabilityDotProductInputAll,
               spv::CapabilityDotProductInput4x8Bit, spv::CapabilityDotProductInput4x8BitPacked);
#undef D4R_ENABLE
}

void Features::choose_extensions(const Api& api, VkPhysicalDevice device) {
    const auto offered = enumerate(VkExtensionProperties{}, [&](auto* count, auto* items) {
        api.vkEnumerateDeviceExtensionProperties(device, nullptr, count, items);
    });
    for (const DeviceExtension& extension : wanted_extensions()) {
        const bool is_offered = std::any_of(offered.begin(), offered.end(), [&](const VkExtensionProperties& other) {
            return std::string_view(other.extensionName) == extension.name;
        });
        FeatureFlags found{extension.feature_structure};
        found.flags[0] = is_offered ? VK_TRUE : VK_FALSE;
        if (is_offered && extension.feature_structure != 0) {
            VkPhysicalDeviceFeatures2 query{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &found};
            api.vkGetPhysicalDeviceFeatures2(device, &query);
        }
        // A device can list an extension and offer none of its features.
        const bool is_usable = found.flags != FeatureFlags{}.flags;
        if (is_usable) {
            extensions.push_back(extension.name);
        }
        if (is_usable && extension.feature_structure != 0) {
            found.next = enabled.pNext;
            enabled.pNext = &extension_flags_.emplace_back(found);
        }
        for (const char* name : extension.spirv_extensions) {
            spirv_extensions_[name] = {extension.name, is_usable};
        }
        for (const FeatureFlag& flag : extension.flags) {
            const Need need{is_usable ? text("{} of {}", flag.name, extension.name) : extension.name,
                            found.flags.at(flag.index) != VK_FALSE};
            features_[flag.name] = need;
            if (flag.capability) {
                allow_capability(*flag.capability, need);
            }
        }
    }
}

void Features::allow_capability(std::uint32_t capability, const Need& need) {
    capabilities_.try_emplace(capability, need).first->second.is_met |= need.is_met;
}

std::optional<std::string> Features::lack_for_feature(const std::string& feature) const {
    const auto need = features_.find(feature);
    if (need == features_.end()) {
        return feature + ", which the vulkan back end does not enable";
    }
    return need->second.is_met ? std::nullopt : std::optional(need->second.feature);
}

bool Features::has_extension(std::string_view name) const {
    return std::find(extensions.begin(), extensions.end(), name) != extensions.end();
}

std::optional<std::string> Features::lack_for_capability(std::uint32_t capability) const {
    const auto need = capabilities_.find(capability);
    if (need == capabilities_.end()) {
        return text("SPIR-V capability {}, which the vulkan back end does not enable", capability);
    }
    return need->second.is_met ? std::nullopt : std::optional(need->second.feature);
}

std::optional<std::string> Features::lack_for_extension(const std::string& spirv_extension) const {
    const auto need = spirv_extensions_.find(spirv_extension);
    if (need == spirv_extensions_.end()) {
        return spirv_extension + ", which the vulkan back end does not enable";
    }
    return need->second.is_met ? std::nullopt : std::optional(need->second.feature);
}

}  // namespace d4r::replay::vulkan
