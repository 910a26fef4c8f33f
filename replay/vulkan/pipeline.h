// Compute pipelines, the driver's figures for them, and the cache that keeps them between processes.
#pragma once

#include "replay/vulkan/device.h"
#include "replay/vulkan/shader.h"

namespace d4r::replay::vulkan {

class PipelineCache {
public:
    // With an empty folder nothing is kept. A file that is damaged or cannot be written only costs time.
    PipelineCache(const Device& device, const std::filesystem::path& folder);

    VkPipelineCache handle() const { return cache_.get(); }
    void save();

private:
    const Device& device_;
    std::filesystem::path path_;
    std::uint64_t saved_checksum_ = 0;
    Owned<VkPipelineCache> cache_;
};

struct PipelineSettings {
    std::string entry_point = "main";
    std::vector<Specialization> specializations;
    std::uint32_t subgroup_size = 0;
    bool optimize = true;
    bool is_translated = false;  // it follows recorded addresses as they are, so none is refused

    friend bool operator==(const PipelineSettings&, const PipelineSettings&) = default;
};

// One of a driver's own statistics for a pipeline.
struct Statistic {
    std::string name;
    std::uint64_t value = 0;
};

// Knows the names that RADV, AMD's driver, NVIDIA's and NVK use.
KernelFigures figures_from(std::span<const Statistic> statistics, std::uint32_t subgroup_size);

class Pipeline {
public:
    // Throws Refusal if the device cannot run the shader.
    Pipeline(const Device& device, const PipelineCache& cache, const SpirvModule& module, PipelineSettings settings);

    const PipelineSettings& settings() const { return settings_; }
    const Shader& shader() const { return shader_; }
    VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }
    KernelFigures figures() const;

    // Binds the pipeline. `set` may be null if the shader has no descriptors; `push_constants` covers its block.
    void record_binding(VkCommandBuffer commands, VkDescriptorSet set, ByteView push_constants) const;

private:
    void create_layout();
    void compile(const PipelineCache& cache, const SpirvModule& module);
    std::uint32_t push_size() const { return round_up(shader_.push_bytes, 4); }

    const Device& device_;
    PipelineSettings settings_;
    Shader shader_;
    Owned<VkDescriptorSetLayout> set_layout_;
    Owned<VkPipelineLayout> layout_;
    Owned<VkPipeline> pipeline_;
};

}  // namespace d4r::replay::vulkan
