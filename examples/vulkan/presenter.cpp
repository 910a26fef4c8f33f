// Keeps a swapchain that fits the window, and draws into it.
#include "examples/vulkan/presenter.h"

namespace example::vulkan {
namespace {

constexpr std::uint32_t display_vertex_shader[] = {
#include "examples/vulkan/display.vert.inc"
};
constexpr std::uint32_t display_fragment_shader[] = {
#include "examples/vulkan/display.frag.inc"
};

constexpr VkSemaphoreCreateInfo plain_semaphore = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};

VkFormat choose_srgb_format(Context& context) {
    for (const auto& offer : list_of<VkSurfaceFormatKHR>(context.functions().vkGetPhysicalDeviceSurfaceFormatsKHR,
                                                         context.physical_device(), context.surface())) {
        if (offer.format == VK_FORMAT_B8G8R8A8_SRGB || offer.format == VK_FORMAT_R8G8B8A8_SRGB) {
            return offer.format;
        }
    }
    throw std::runtime_error("the display takes no 8-bit sRGB images: leave out --window");
}

VkDescriptorSetLayout one_texture_layout(Context& context) {
    const Functions& vk = context.functions();
    const VkDescriptorSetLayoutBinding binding = {0, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, 1,
                                                  VK_SHADER_STAGE_FRAGMENT_BIT};
    const VkDescriptorSetLayoutCreateInfo info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, 1,
                                                  &binding};
    return context.create(vk.vkCreateDescriptorSetLayout, vk.vkDestroyDescriptorSetLayout, info, "a set layout");
}

}  // namespace

Presenter::Presenter(Context& context, Commands& commands, Picture& source)
    : context_(context),
      vk_(context.functions()),
      commands_(commands),
      source_(source),
      format_(choose_srgb_format(context)),
      set_layout_(one_texture_layout(context)),
      pipeline_(context, {.vertex_shader = display_vertex_shader,
                          .fragment_shader = display_fragment_shader,
                          .colour_formats = {format_},
                          .set_layout = set_layout_}) {
    const VkDescriptorPoolSize room = {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, 1};
    const VkDescriptorPoolCreateInfo pool = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &room};
    const VkDescriptorSetAllocateInfo set = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
        context.create(vk_.vkCreateDescriptorPool, vk_.vkDestroyDescriptorPool, pool, "a descriptor pool"), 1,
        &set_layout_};
    VULKAN_CALL(vk_, vkAllocateDescriptorSets, context.device(), &set, &set_);
    const VkDescriptorImageInfo texture = {context.create_sampler(Sampling::linear), source.view,
                                           VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL};
    const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                        .dstSet = set_,
                                        .descriptorCount = 1,
                                        .descriptorType = room.type,
                                        .pImageInfo = &texture};
    vk_.vkUpdateDescriptorSets(context.device(), 1, &write, 0, nullptr);
    for (VkSemaphore& semaphore : acquired_) {
        semaphore = context.create(vk_.vkCreateSemaphore, vk_.vkDestroySemaphore, plain_semaphore, "a semaphore");
    }
}

Presenter::~Presenter() {
    destroy_swapchain();
}

void Presenter::create_swapchain() {
    VkSurfaceCapabilitiesKHR limits = {};
    VULKAN_CALL(vk_, vkGetPhysicalDeviceSurfaceCapabilitiesKHR, context_.physical_device(), context_.surface(),
                &limits);
    const VkSwapchainCreateInfoKHR info = {.sType = VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,
                                           .surface = context_.surface(),
                                           .minImageCount = limits.minImageCount,
                                           .imageFormat = format_,
                                           .imageColorSpace = VK_COLOR_SPACE_SRGB_NONLINEAR_KHR,
                                           .imageExtent = limits.currentExtent,
                                           .imageArrayLayers = 1,
                                           .imageUsage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
                                           .preTransform = limits.currentTransform,
                                           .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
                                           .presentMode = VK_PRESENT_MODE_FIFO_KHR,
                                           .clipped = VK_TRUE};
    VULKAN_CALL(vk_, vkCreateSwapchainKHR, context_.device(), &info, nullptr, &swapchain_);
    const Size size = {static_cast<int>(info.imageExtent.width), static_cast<int>(info.imageExtent.height)};
    for (VkImage image : list_of<VkImage>(vk_.vkGetSwapchainImagesKHR, context_.device(), swapchain_)) {
        Target& target = targets_.emplace_back(Target{{.image = image, .size = size}});
        const VkImageViewCreateInfo view = whole_view(target.picture, format_);
        VULKAN_CALL(vk_, vkCreateImageView, context_.device(), &view, nullptr, &target.picture.view);
        VULKAN_CALL(vk_, vkCreateSemaphore, context_.device(), &plain_semaphore, nullptr, &target.drawn);
    }
}

void Presenter::destroy_swapchain() {
    vk_.vkDeviceWaitIdle(context_.device());
    for (const Target& target : targets_) {
        vk_.vkDestroyImageView(context_.device(), target.picture.view, nullptr);
        vk_.vkDestroySemaphore(context_.device(), target.drawn, nullptr);
    }
    targets_.clear();
    vk_.vkDestroySwapchainKHR(context_.device(), swapchain_, nullptr);
    swapchain_ = VK_NULL_HANDLE;
}

std::uint64_t Presenter::present() {
    if (context_.window()->was_reshaped()) {
        destroy_swapchain();
    }
    if (swapchain_ == VK_NULL_HANDLE) {
        create_swapchain();
    }
    VkSemaphore acquired = acquired_[commands_.turn()];
    std::uint32_t index = 0;
    VkResult result =
        vk_.vkAcquireNextImageKHR(context_.device(), swapchain_, UINT64_MAX, acquired, VK_NULL_HANDLE, &index);
    if (result == VK_ERROR_OUT_OF_DATE_KHR) {
        destroy_swapchain();
        return present();
    }
    check(result, "vkAcquireNextImageKHR");

    Target& target = targets_[index];
    commands_.need(source_, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
    pipeline_.render(commands_, {&target.picture}, nullptr, [&](VkCommandBuffer step) {
        vk_.vkCmdBindDescriptorSets(step, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline_.layout(), 0, 1, &set_, 0, nullptr);
        vk_.vkCmdDraw(step, 4, 1, 0, 0);
    });
    commands_.need(target.picture, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR);
    const std::uint64_t submission = commands_.submit(acquired, target.drawn);

    const VkPresentInfoKHR info = {
        VK_STRUCTURE_TYPE_PRESENT_INFO_KHR, nullptr, 1, &target.drawn, 1, &swapchain_, &index};
    result = vk_.vkQueuePresentKHR(context_.queue(), &info);
    if (result == VK_ERROR_OUT_OF_DATE_KHR || result == VK_SUBOPTIMAL_KHR) {
        destroy_swapchain();
    } else {
        check(result, "vkQueuePresentKHR");
    }
    return submission;
}

}  // namespace example::vulkan
