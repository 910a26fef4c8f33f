// Makes pipelines, and reads their statistics.
#include "replay/vulkan/pipeline.h"

#include "formats/files.h"
#include "replay/vulkan/requirements.h"

namespace d4r::replay::vulkan {
namespace {

// A cache only grows as shaders are edited, so one that has reached this size is started afresh.
constexpr std::uint64_t largest_cache_bytes = std::uint64_t{64} << 20;

// Drivers trust their caches, so the file starts with a checksum of the rest.
Bytes read_cache_file(const std::filesystem::path& path) {
    std::error_code ignored;
    if (std::filesystem::file_size(path, ignored) > largest_cache_bytes) {
        return {};
    }
    try {
        const Bytes file = read_file(path);
        const auto checksum = read_at<std::uint64_t>(file, 0);
        const ByteView data = ByteView(file).subspan(sizeof checksum);
        return checksum == checksum_of(data, 0) ? copy_of(data) : Bytes{};
    } catch (const Error&) {
        return {};
    }
}

bool has_statistics(const Device& device) {
    return device.features().has_extension(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
}

}  // namespace

PipelineCache::PipelineCache(const Device& device, const std::filesystem::path& folder) : device_(device) {
    Bytes data;
    if (!folder.empty()) {
        const VkPhysicalDeviceProperties& properties = device.features().properties.properties;
        const std::uint64_t driver =
            checksum_of(std::as_bytes(std::span(properties.pipelineCacheUUID)), properties.deviceID);
        path_ = folder / text("vulkan-{:016x}.pipelines", driver);
        data = read_cache_file(path_);
        saved_checksum_ = checksum_of(data, 0);
    }
    const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                         .initialDataSize = data.size(),
                                         .pInitialData = data.data()};
    cache_ = D4R_VK_CREATE(device, PipelineCache, info);
}

void PipelineCache::save() {
    if (path_.empty()) {
        return;
    }
    constexpr std::size_t header = sizeof saved_checksum_;
    std::size_t size = 0;
    D4R_VK_CHECK(device_, vkGetPipelineCacheData, device_.handle(), handle(), &size, nullptr);
    Bytes file(header + size);
    D4R_VK_CHECK(device_, vkGetPipelineCacheData, device_.handle(), handle(), &size, file.data() + header);
    file.resize(header + size);
    const std::uint64_t checksum = checksum_of(ByteView(file).subspan(header), 0);
    if (std::exchange(saved_checksum_, checksum) == checksum) {
        return;
    }
    write_at(file, 0, checksum);
    std::error_code ignored;
    std::filesystem::create_directories(path_.parent_path(), ignored);
    try {
        write_file(path_, file);
    } catch (const Error&) {
        path_.clear();
    }
}

KernelFigures figures_from(std::span<const Statistic> statistics, std::uint32_t subgroup_size) {
    KernelFigures figures;
    for (const auto& [name, value] : statistics) {
        if (name == "VGPRs" || name == "Register Count" || name == "Number of GPRs" || name.ends_with("numUsedVgprs")) {
            figures.registers = value;
        } else if (name == "SGPRs" || name.ends_with("numUsedSgprs")) {
            figures.scalar_registers = value;
        } else if (name == "LDS size" || name == "Shared Memory Size" || name.ends_with("ldsUsageSizeInBytes")) {
            figures.shared_bytes = value;
        } else if (name == "Scratch size") {
            figures.spill_bytes = value / std::max(subgroup_size, 1U);
        } else if (name == "Local Memory Size") {
            // NVIDIA's driver keeps something else in the upper half.
            figures.spill_bytes = value & UINT32_MAX;
        } else if (name == "SLM Size" || name.ends_with("scratchMemUsageInBytes")) {
            figures.spill_bytes = value;
        } else if (name == "Subgroups per SIMD") {
            figures.waves_per_simd = value;
        }
    }
    return figures;
}

Pipeline::Pipeline(const Device& device, const PipelineCache& cache, const SpirvModule& module,
                   PipelineSettings settings)
    : device_(device),
      settings_(std::move(settings)),
      shader_(describe_shader(module, settings_.entry_point, settings_.specializations, !settings_.is_translated)) {
    check_requirements(shader_, settings_.subgroup_size, device.features());
    create_layout();
    compile(cache, module);
}

void Pipeline::create_layout() {
    std::vector<VkDescriptorSetLayoutBinding> bindings;
    bindings.reserve(shader_.descriptors.size());
    for (const auto& [index, descriptor] : shader_.descriptors) {
        bindings.push_back({index, descriptor.type, 1, VK_SHADER_STAGE_COMPUTE_BIT});
    }
    const VkDescriptorSetLayoutCreateInfo set_info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                   .bindingCount = static_cast<std::uint32_t>(bindings.size()),
                                                   .pBindings = bindings.data()};
    set_layout_ = D4R_VK_CREATE(device_, DescriptorSetLayout, set_info);

    VkDescriptorSetLayout set = set_layout();
    const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, push_size()};
    const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .setLayoutCount = 1,
                                          .pSetLayouts = &set,
                                          .pushConstantRangeCount = range.size == 0 ? 0U : 1U,
                                          .pPushConstantRanges = &range};
    layout_ = D4R_VK_CREATE(device_, PipelineLayout, info);
}

void Pipeline::compile(const PipelineCache& cache, const SpirvModule& module) {
    const VkShaderModuleCreateInfo code_info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = module.words().size_bytes(),
                                             .pCode = module.words().data()};
    const Owned<VkShaderModule> code = D4R_VK_CREATE(device_, ShaderModule, code_info);
    const SpecializationData& constants = shader_.specialization;
    const VkSpecializationInfo specialization{static_cast<std::uint32_t>(constants.entries.size()),
                                              constants.entries.data(), constants.bytes.size(), constants.bytes.data()};
    VkComputePipelineCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = code.get(),
                  .pName = settings_.entry_point.c_str(),
                  .pSpecializationInfo = constants.entries.empty() ? nullptr : &specialization},
        .layout = layout_.get()};
    if (!settings_.optimize) {
        info.flags |= VK_PIPELINE_CREATE_DISABLE_OPTIMIZATION_BIT;
    }
    if (has_statistics(device_)) {
        info.flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
    }
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr, settings_.subgroup_size};
    if (settings_.subgroup_size != 0) {
        if ((device_.features().properties13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0) {
            info.stage.pNext = &subgroup;
        }
        // Vulkan takes this flag only if each row of the workgroup fills whole subgroups, which 16x16 does not.
        if (shader_.workgroup.x % settings_.subgroup_size == 0) {
            info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
        }
    }
    // Cooperative matrices need full subgroups, which SPIR-V 1.6 has without asking.
    constexpr std::uint32_t spirv_1_6 = 0x10600;
    if (!shader_.matrix_types.empty() && module.words()[1] < spirv_1_6) {
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }

    VkPipeline made = VK_NULL_HANDLE;
    const VkResult result =
        device_.api().vkCreateComputePipelines(device_.handle(), cache.handle(), 1, &info, nullptr, &made);
    if (result != VK_SUCCESS && result != VK_ERROR_DEVICE_LOST) {
        refuse("the driver of {} cannot compile the shader ({}); check it with spirv-val", device_.name(),
               name_of(result));
    }
    check(result, "vkCreateComputePipelines");
    pipeline_ = {device_.handle(), made, device_.api().vkDestroyPipeline};
}

KernelFigures Pipeline::figures() const {
    KernelFigures figures;
    if (has_statistics(device_)) {
        const Api& api = device_.api();
        const VkPipelineInfoKHR pipeline{VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, nullptr, pipeline_.get()};
        const auto executables =
            enumerate(VkPipelineExecutablePropertiesKHR{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR},
                      [&](auto* count, auto* items) {
                          api.vkGetPipelineExecutablePropertiesKHR(device_.handle(), &pipeline, count, items);
                      });
        if (!executables.empty()) {
            const VkPipelineExecutableInfoKHR first{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, nullptr,
                                                    pipeline_.get(), 0};
            const auto given =
                enumerate(VkPipelineExecutableStatisticKHR{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR},
                          [&](auto* count, auto* items) {
                              api.vkGetPipelineExecutableStatisticsKHR(device_.handle(), &first, count, items);
                          });
            std::vector<Statistic> statistics;
            for (const VkPipelineExecutableStatisticKHR& each : given) {
                if (each.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR ||
                    each.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR) {
                    statistics.push_back({each.name, each.value.u64});
                }
            }
            figures = figures_from(statistics, executables[0].subgroupSize);
        }
    }
    figures.shared_bytes = figures.shared_bytes.value_or(shader_.shared_bytes);
    return figures;
}

void Pipeline::record_binding(VkCommandBuffer commands, VkDescriptorSet set, ByteView push_constants) const {
    const Api& api = device_.api();
    api.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_.get());
    if (set != VK_NULL_HANDLE) {
        api.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_.get(), 0, 1, &set, 0, nullptr);
    }
    if (push_size() != 0) {
        Bytes words = copy_of(push_constants);
        words.resize(push_size());
        api.vkCmdPushConstants(commands, layout_.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, push_size(), words.data());
    }
}

}  // namespace d4r::replay::vulkan
