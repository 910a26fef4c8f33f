// A graphics pipeline that draws triangle strips with no vertex buffers, and the passes that use it.
#pragma once

#include <span>

#include "examples/vulkan/commands.h"

namespace example::vulkan {

class Pipeline {
public:
    struct Description {
        std::span<const std::uint32_t> vertex_shader;
        std::span<const std::uint32_t> fragment_shader;
        std::vector<VkFormat> colour_formats;
        VkFormat depth_format = VK_FORMAT_UNDEFINED;
        std::uint32_t constant_bytes = 0;  // pushed, for both stages
        VkDescriptorSetLayout set_layout = VK_NULL_HANDLE;
    };

    Pipeline(Context& context, const Description& description);

    VkPipelineLayout layout() const { return layout_; }
    // Clears the targets, binds the pipeline and calls `draw`. `depth` may be null.
    void render(Commands& commands, const std::vector<Picture*>& colours, Picture* depth,
                const std::function<void(VkCommandBuffer)>& draw) const;

private:
    const Functions& vk_;
    VkPipelineLayout layout_ = VK_NULL_HANDLE;
    VkPipeline pipeline_ = VK_NULL_HANDLE;
};

constexpr VkShaderStageFlags both_stages = VK_SHADER_STAGE_VERTEX_BIT | VK_SHADER_STAGE_FRAGMENT_BIT;

}  // namespace example::vulkan
