// A plan whose dispatches have been checked and bound, and that can be run any number of times.
#pragma once

#include <set>

#include "replay/vulkan/addresses.h"
#include "replay/vulkan/image_binding.h"

namespace d4r::replay::vulkan {

class PreparedPlan {
public:
    // There is a pipeline for each dispatch. They and the resources must outlive this. Throws Refusal.
    PreparedPlan(Device& device, const Plan& plan, std::span<const Pipeline* const> pipelines, PlanResources resources);

    // Throws Refusal if the resources, as they are now, hold a pointer that a shader might follow.
    void check_stored_addresses(Transfers& transfers) const;
    PlanOutcome run(std::chrono::milliseconds timeout);
    // As Backend::time.
    std::vector<PlanOutcome> time(unsigned runs, std::chrono::milliseconds timeout);
    std::vector<KernelFigures> figures() const;

private:
    struct Step {
        const Pipeline* pipeline = nullptr;
        Dimensions grid;
        Bytes push_constants;
        Bytes arguments;  // patched, and as long as their buffer
        std::optional<Buffer> argument_buffer;
        VkDescriptorSet set = VK_NULL_HANDLE;
        std::map<std::uint32_t, ImageBinding> images;
        std::set<DeviceResource*> written;  // that it may write other than through a mirror
    };

    void create_pool(std::span<const Pipeline* const> pipelines);
    void add_step(const Plan& plan, const Dispatch& dispatch, const Pipeline& pipeline);
    void bind_arguments(Step& step, const Dispatch& dispatch, const Binding& binding, const Descriptor& descriptor);
    void bind_resource(Step& step, const Binding& binding, const Descriptor& descriptor);
    void bind_range(const Step& step, std::uint32_t index, const Descriptor& descriptor,
                    const VkDescriptorBufferInfo& range);
    void bind_image(Step& step, const Plan& plan, const Binding& binding, const Descriptor& descriptor);
    void record(Step& step, std::uint32_t first_query);
    PlanOutcome read_times() const;

    Device& device_;
    PlanResources resources_;
    std::list<DeviceResource> blanks_;
    std::set<const DeviceResource*> address_holders_;  // from which a shader may load an address
    Owned<VkDescriptorPool> pool_;
    Owned<VkQueryPool> timestamps_;
    std::list<Step> steps_;
    std::vector<Buffer> saved_;  // what time() restores, for each resource
};

}  // namespace d4r::replay::vulkan
