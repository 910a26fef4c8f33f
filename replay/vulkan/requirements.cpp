// One check for each kind of thing that a device can lack.
#include "replay/vulkan/requirements.h"

#include <algorithm>

namespace d4r::replay::vulkan {
namespace {

const char* device_name(const Features& features) {
    return features.properties.properties.deviceName;
}

[[noreturn]] void refuse_lack(const Features& features, const std::string& lack) {
    refuse("the shader needs {}, and does not get it on {}; change the shader, or choose another --device", lack,
           device_name(features));
}

void check_limit(const Features& features, std::uint64_t wanted, std::uint64_t most, std::string_view what) {
    if (wanted > most) {
        refuse("the shader needs {} {}, and {} allows {}", wanted, what, device_name(features), most);
    }
}

void check_float_control(const FloatControl& control, const Features& features) {
    const VkPhysicalDeviceVulkan12Properties& has = features.properties12;
    // In the order of the execution modes, each for 16, 32 and 64 bits.
    const std::pair<const char*, std::array<VkBool32, 3>> modes[] = {
        {"DenormPreserve",
         {has.shaderDenormPreserveFloat16, has.shaderDenormPreserveFloat32, has.shaderDenormPreserveFloat64}},
        {"DenormFlushToZero",
         {has.shaderDenormFlushToZeroFloat16, has.shaderDenormFlushToZeroFloat32, has.shaderDenormFlushToZeroFloat64}},
        {"SignedZeroInfNanPreserve",
         {has.shaderSignedZeroInfNanPreserveFloat16, has.shaderSignedZeroInfNanPreserveFloat32,
          has.shaderSignedZeroInfNanPreserveFloat64}},
        {"RoundingModeRTE",
         {has.shaderRoundingModeRTEFloat16, has.shaderRoundingModeRTEFloat32, has.shaderRoundingModeRTEFloat64}},
        {"RoundingModeRTZ",
         {has.shaderRoundingModeRTZFloat16, has.shaderRoundingModeRTZFloat32, has.shaderRoundingModeRTZFloat64}},
    };
    const auto& [name, by_width] = modes[control.mode - spv::ExecutionModeDenormPreserve];
    if (by_width[std::min(control.width / 32, 2U)] == VK_FALSE) {
        refuse_lack(features, text("shader{}Float{}", name, control.width));
    }
}

// Radeons, for one, have a single setting for 16 and 64 bits.
void check_independence(const FloatControl& one, const FloatControl& other, const Features& features) {
    const bool keeps_and_flushes =
        one.mode == spv::ExecutionModeDenormPreserve && other.mode == spv::ExecutionModeDenormFlushToZero;
    const bool rounds_both_ways =
        one.mode == spv::ExecutionModeRoundingModeRTE && other.mode == spv::ExecutionModeRoundingModeRTZ;
    const VkShaderFloatControlsIndependence independence = keeps_and_flushes
                                                               ? features.properties12.denormBehaviorIndependence
                                                               : features.properties12.roundingModeIndependence;
    const bool are_tied =
        independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE ||
        (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY && one.width != 32 && other.width != 32);
    if ((keeps_and_flushes || rounds_both_ways) && are_tied) {
        refuse_lack(features, text("different {} modes for {} and {} bits", keeps_and_flushes ? "denormal" : "rounding",
                                   one.width, other.width));
    }
}

void check_workgroup(const Shader& shader, const Features& features) {
    const VkPhysicalDeviceLimits& limits = features.limits();
    const Dimensions& size = shader.workgroup;
    if (size.x == 0 || size.y == 0 || size.z == 0) {
        refuse("the shader's workgroup is {}x{}x{}, which is empty", size.x, size.y, size.z);
    }
    check_limit(features, size.x, limits.maxComputeWorkGroupSize[0], "invocations along a workgroup's x");
    check_limit(features, size.y, limits.maxComputeWorkGroupSize[1], "invocations along a workgroup's y");
    check_limit(features, size.z, limits.maxComputeWorkGroupSize[2], "invocations along a workgroup's z");
    check_limit(features, size.volume(), limits.maxComputeWorkGroupInvocations, "invocations in a workgroup");
    check_limit(features, shader.shared_bytes, limits.maxComputeSharedMemorySize, "bytes of shared memory");
    check_limit(features, shader.push_bytes, limits.maxPushConstantsSize, "bytes of push constants");
}

void check_subgroup(const Shader& shader, std::uint32_t size, const Features& features) {
    const VkPhysicalDeviceVulkan13Properties& has = features.properties13;
    const bool can_choose = (has.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
    const bool is_offered = std::has_single_bit(size) && size >= has.minSubgroupSize && size <= has.maxSubgroupSize;
    if (!is_offered || (!can_choose && has.minSubgroupSize != has.maxSubgroupSize)) {
        const std::string sizes = has.minSubgroupSize == has.maxSubgroupSize
                                      ? text("only {}", has.minSubgroupSize)
                                      : text("{} to {}{}", has.minSubgroupSize, has.maxSubgroupSize,
                                             can_choose ? "" : ", as its driver sees fit");
        refuse("the shader needs subgroups of {}, and {} has {}; choose another --device", size, device_name(features),
               sizes);
    }
    if (shader.workgroup.volume() % size != 0) {
        refuse("the shader's workgroup of {} invocations does not fill subgroups of {}", shader.workgroup.volume(),
               size);
    }
    // GPUs fill subgroups across the rows of a workgroup, though Vulkan does not promise it. Lavapipe does not.
    const bool uses_subgroups =
        std::count(shader.capabilities.begin(), shader.capabilities.end(), spv::CapabilityGroupNonUniform) != 0;
    if (uses_subgroups && shader.workgroup.x % size != 0 && features.is_software()) {
        refuse("{} cannot fill subgroups of {} from rows of {}; make the workgroup one row", device_name(features),
               size, shader.workgroup.x);
    }
    if (can_choose) {
        check_limit(features, shader.workgroup.volume() / size, has.maxComputeWorkgroupSubgroups,
                    "subgroups in a workgroup");
    }
}

void check_descriptor_counts(const Shader& shader, const Features& features) {
    const auto count = [&](std::initializer_list<VkDescriptorType> types) {
        return std::count_if(shader.descriptors.begin(), shader.descriptors.end(), [&](const auto& entry) {
            return std::find(types.begin(), types.end(), entry.second.type) != types.end();
        });
    };
    const VkPhysicalDeviceLimits& limits = features.limits();
    check_limit(features, count({VK_DESCRIPTOR_TYPE_STORAGE_BUFFER}), limits.maxPerStageDescriptorStorageBuffers,
                "storage buffers");
    check_limit(features, count({VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER}), limits.maxPerStageDescriptorUniformBuffers,
                "uniform buffers");
    check_limit(features, count({VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER}), limits.maxPerStageDescriptorSamplers,
                "samplers");
    check_limit(features,
                count({VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE,
                       VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER}),
                limits.maxPerStageDescriptorSampledImages, "textures");
    check_limit(features, count({VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER}),
                limits.maxPerStageDescriptorStorageImages, "storage images");
    check_limit(features, shader.descriptors.size(), limits.maxPerStageResources, "bindings");
}

// `role` counts through A, B, C and the result.
bool fills_role(const MatrixType& matrix, const MatrixShape& shape, std::size_t role) {
    return matrix.use == std::min<std::size_t>(role, 2) && matrix.scope == shape.scope &&
           matrix.component == shape.types[role] && matrix.rows == (role == 1 ? shape.k : shape.m) &&
           matrix.columns == (role == 0 ? shape.k : shape.n);
}

std::string product_name(std::uint32_t m, std::uint32_t n, std::uint32_t k, std::uint32_t factor, std::uint32_t sum) {
    return text("{}x{}x{} {} into {}", m, n, k, component_name(factor), component_name(sum));
}

[[noreturn]] void refuse_matrix(const Features& features, const std::string& wanted) {
    std::string offered;
    for (const MatrixShape& shape : features.matrix_shapes) {
        const std::string name = product_name(shape.m, shape.n, shape.k, shape.types[0], shape.types[3]);
        if (offered.find(name) == std::string::npos) {
            offered += (offered.empty() ? "" : ", ") + name;
        }
    }
    refuse("the shader needs {}, and {} has (MxNxK) {}", wanted, device_name(features),
           offered.empty() ? "none" : offered);
}

void check_matrices(const Shader& shader, std::uint32_t subgroup_size, const Features& features) {
    const auto any_shape = [&](const auto& fits) {
        return std::any_of(features.matrix_shapes.begin(), features.matrix_shapes.end(), fits);
    };
    for (const MatrixProduct& product : shader.matrix_products) {
        const std::array<MatrixType, 4>& matrices = product.matrices;
        if (!any_shape([&](const MatrixShape& shape) {
                return fills_role(matrices[0], shape, 0) && fills_role(matrices[1], shape, 1) &&
                       fills_role(matrices[2], shape, 2) && fills_role(matrices[3], shape, 3) &&
                       product.saturates == (shape.saturates != VK_FALSE);
            })) {
            refuse_matrix(features, "the cooperative matrix product " +
                                        product_name(matrices[0].rows, matrices[1].columns, matrices[0].columns,
                                                     matrices[0].component, matrices[3].component));
        }
    }
    for (const MatrixType& matrix : shader.matrix_types) {
        if (!any_shape([&](const MatrixShape& shape) {
                return fills_role(matrix, shape, 0) || fills_role(matrix, shape, 1) || fills_role(matrix, shape, 2) ||
                       fills_role(matrix, shape, 3);
            })) {
            refuse_matrix(features, text("a {}x{} cooperative matrix of {}", matrix.rows, matrix.columns,
                                         component_name(matrix.component)));
        }
    }
    const std::uint32_t lanes = subgroup_size != 0 ? subgroup_size : features.properties11.subgroupSize;
    if (!shader.matrix_types.empty() && shader.workgroup.x % lanes != 0) {
        refuse("cooperative matrices need a workgroup whose x is a multiple of the subgroup size, {}, and it is {}",
               lanes, shader.workgroup.x);
    }
}

}  // namespace

void check_requirements(const Shader& shader, std::uint32_t subgroup_size, const Features& features) {
    for (const std::string& extension : shader.extensions) {
        if (const auto lack = features.lack_for_extension(extension)) {
            refuse_lack(features, *lack);
        }
    }
    for (const std::string& feature : shader.atomic_features) {
        if (const auto lack = features.lack_for_feature(feature)) {
            refuse_lack(features, *lack);
        }
    }
    for (const std::uint32_t capability : shader.capabilities) {
        if (const auto lack = features.lack_for_capability(capability)) {
            refuse_lack(features, *lack);
        }
    }
    for (const FloatControl& control : shader.float_controls) {
        check_float_control(control, features);
        for (const FloatControl& other : shader.float_controls) {
            check_independence(control, other, features);
        }
    }
    check_workgroup(shader, features);
    if (subgroup_size != 0) {
        check_subgroup(shader, subgroup_size, features);
    }
    check_descriptor_counts(shader, features);
    check_matrices(shader, subgroup_size, features);
}

}  // namespace d4r::replay::vulkan
