// Fills in the fixed state of a graphics pipeline, and begins and ends its passes.
#include "examples/vulkan/pipeline.h"

namespace example::vulkan {
namespace {

VkPipelineShaderStageCreateInfo shader_stage(Context& context, VkShaderStageFlagBits stage,
                                             std::span<const std::uint32_t> code) {
    const Functions& vk = context.functions();
    const VkShaderModuleCreateInfo info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, code.size_bytes(),
                                           code.data()};
    return {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
            .stage = stage,
            .module = context.create(vk.vkCreateShaderModule, vk.vkDestroyShaderModule, info, "a shader"),
            .pName = "main"};
}

VkRenderingAttachmentInfo attachment(Commands& commands, Picture& picture, VkImageLayout layout, VkClearValue clear) {
    picture.layout = VK_IMAGE_LAYOUT_UNDEFINED;  // what it held is not wanted
    commands.need(picture, layout);
    return {.sType = VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO,
            .imageView = picture.view,
            .imageLayout = layout,
            .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
            .storeOp = VK_ATTACHMENT_STORE_OP_STORE,
            .clearValue = clear};
}

}  // namespace

Pipeline::Pipeline(Context& context, const Description& description) : vk_(context.functions()) {
    const VkPushConstantRange constants = {both_stages, 0, description.constant_bytes};
    const VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               .setLayoutCount = description.set_layout != VK_NULL_HANDLE ? 1U : 0U,
                                               .pSetLayouts = &description.set_layout,
                                               .pushConstantRangeCount = constants.size != 0 ? 1U : 0U,
                                               .pPushConstantRanges = &constants};
    layout_ = context.create(vk_.vkCreatePipelineLayout, vk_.vkDestroyPipelineLayout, layout, "a pipeline layout");

    const VkPipelineShaderStageCreateInfo stages[] = {
        shader_stage(context, VK_SHADER_STAGE_VERTEX_BIT, description.vertex_shader),
        shader_stage(context, VK_SHADER_STAGE_FRAGMENT_BIT, description.fragment_shader)};
    const auto colour_count = static_cast<std::uint32_t>(description.colour_formats.size());
    const VkPipelineRenderingCreateInfo targets = {.sType = VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO,
                                                   .colorAttachmentCount = colour_count,
                                                   .pColorAttachmentFormats = description.colour_formats.data(),
                                                   .depthAttachmentFormat = description.depth_format};
    const VkPipelineVertexInputStateCreateInfo input = {VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO};
    const VkPipelineInputAssemblyStateCreateInfo assembly = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
        .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_STRIP};
    const VkPipelineViewportStateCreateInfo viewport = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, .viewportCount = 1, .scissorCount = 1};
    const VkPipelineRasterizationStateCreateInfo raster = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1};
    const VkPipelineMultisampleStateCreateInfo samples = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
        .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT};
    const VkBool32 has_depth = description.depth_format != VK_FORMAT_UNDEFINED;
    const VkPipelineDepthStencilStateCreateInfo depth = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO,
        .depthTestEnable = has_depth,
        .depthWriteEnable = has_depth,
        .depthCompareOp = VK_COMPARE_OP_LESS_OR_EQUAL};
    constexpr VkColorComponentFlags all_channels = 0xf;
    const std::vector<VkPipelineColorBlendAttachmentState> opaque(colour_count, {.colorWriteMask = all_channels});
    const VkPipelineColorBlendStateCreateInfo blend = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
        .attachmentCount = colour_count,
        .pAttachments = opaque.data()};
    const VkDynamicState changing[] = {VK_DYNAMIC_STATE_VIEWPORT, VK_DYNAMIC_STATE_SCISSOR};
    const VkPipelineDynamicStateCreateInfo dynamic = {VK_STRUCTURE_TYPE_PIPELINE_DYNAMIC_STATE_CREATE_INFO, nullptr, 0,
                                                      2, changing};
    const VkGraphicsPipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
                                               .pNext = &targets,
                                               .stageCount = 2,
                                               .pStages = stages,
                                               .pVertexInputState = &input,
                                               .pInputAssemblyState = &assembly,
                                               .pViewportState = &viewport,
                                               .pRasterizationState = &raster,
                                               .pMultisampleState = &samples,
                                               .pDepthStencilState = &depth,
                                               .pColorBlendState = &blend,
                                               .pDynamicState = &dynamic,
                                               .layout = layout_};
    VULKAN_CALL(vk_, vkCreateGraphicsPipelines, context.device(), VK_NULL_HANDLE, 1, &info, nullptr, &pipeline_);
    context.release_later([&vk = vk_, device = context.device(), pipeline = pipeline_] {
        vk.vkDestroyPipeline(device, pipeline, nullptr);
    });
}

void Pipeline::render(Commands& commands, const std::vector<Picture*>& colours, Picture* depth,
                      const std::function<void(VkCommandBuffer)>& draw) const {
    std::vector<VkRenderingAttachmentInfo> targets;
    targets.reserve(colours.size());
    for (Picture* colour : colours) {
        targets.push_back(attachment(commands, *colour, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL, {}));
    }
    VkRenderingAttachmentInfo depth_target = {};
    if (depth != nullptr) {
        depth_target =
            attachment(commands, *depth, VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL, {.depthStencil = {1, 0}});
    }
    const VkRect2D area = {{}, colours.front()->extent()};
    const VkRenderingInfo pass = {.sType = VK_STRUCTURE_TYPE_RENDERING_INFO,
                                  .renderArea = area,
                                  .layerCount = 1,
                                  .colorAttachmentCount = static_cast<std::uint32_t>(targets.size()),
                                  .pColorAttachments = targets.data(),
                                  .pDepthAttachment = depth != nullptr ? &depth_target : nullptr};
    const VkViewport viewport = {0, 0, static_cast<float>(area.extent.width), static_cast<float>(area.extent.height),
                                 0, 1};

    VkCommandBuffer step = commands.next_step();
    vk_.vkCmdBeginRendering(step, &pass);
    vk_.vkCmdBindPipeline(step, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline_);
    vk_.vkCmdSetViewport(step, 0, 1, &viewport);
    vk_.vkCmdSetScissor(step, 0, 1, &area);
    draw(step);
    vk_.vkCmdEndRendering(step);
}

}  // namespace example::vulkan
