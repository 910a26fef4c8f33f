// Matches a dispatch's bindings with its shader's descriptors, and records and times the dispatches.
#include "replay/vulkan/prepared.h"

#include <algorithm>

namespace d4r::replay::vulkan {
namespace {

constexpr std::uint64_t largest_argument_bytes = 65536;  // what vkCmdUpdateBuffer takes

const char* name_of(BindingKind kind) {
    switch (kind) {
        case BindingKind::arguments: return "the argument block";
        case BindingKind::buffer: return "a buffer";
        case BindingKind::texture:
        case BindingKind::unbound_texture: return "a texture";
        default: return "a surface";
    }
}

bool fits(BindingKind kind, const Descriptor& descriptor) {
    const bool is_buffer = kind == BindingKind::arguments || kind == BindingKind::buffer;
    const bool is_surface = kind == BindingKind::surface || kind == BindingKind::unbound_surface;
    return is_buffer == descriptor.is_buffer() && is_surface == descriptor.is_surface();
}

const Binding& binding_for(const NativeSettings& native, std::uint32_t index, const Descriptor& descriptor) {
    std::string given;
    for (const Binding& binding : native.bindings) {
        if (binding.index == index && !fits(binding.kind, descriptor)) {
            refuse("the shader declares {} as {}, but it is {}", descriptor.label, descriptor.type_name(),
                   name_of(binding.kind));
        }
        if (binding.index == index) {
            return binding;
        }
        given += text("{}{} is {}", given.empty() ? "" : ", ", binding.index, name_of(binding.kind));
    }
    refuse("the shader uses {}, {}, and nothing is bound there ({})", descriptor.label, descriptor.type_name(),
           given.empty() ? "there are no bindings" : given);
}

void check_grid(const Dimensions& grid, const Device& device) {
    const std::uint32_t* const most = device.features().limits().maxComputeWorkGroupCount;
    if (grid.x > most[0] || grid.y > most[1] || grid.z > most[2]) {
        refuse(
            "its grid is {}x{}x{}, and the largest on {} is {}x{}x{}; choose another --device, or "
            "give the entry a grid of its own",
            grid.x, grid.y, grid.z, device.name(), most[0], most[1], most[2]);
    }
}

}  // namespace

PreparedPlan::PreparedPlan(Device& device, const Plan& plan, std::span<const Pipeline* const> pipelines,
                           PlanResources resources)
    : device_(device), resources_(std::move(resources)) {
    create_pool(pipelines);
    if (device.timestamp_bits() != 0 && !pipelines.empty()) {
        const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                         .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                         .queryCount = static_cast<std::uint32_t>(2 * pipelines.size())};
        timestamps_ = D4R_VK_CREATE(device, QueryPool, info);
    }
    for (std::size_t index = 0; index < pipelines.size(); ++index) {
        add_step(plan, plan.dispatches[index], *pipelines[index]);
    }
    for (Step& step : steps_) {
        for (auto& [index, image] : step.images) {
            image.write_descriptor(step.set, index);
        }
    }
}

void PreparedPlan::create_pool(std::span<const Pipeline* const> pipelines) {
    std::vector<VkDescriptorPoolSize> sizes;
    for (const Pipeline* pipeline : pipelines) {
        for (const auto& [index, descriptor] : pipeline->shader().descriptors) {
            sizes.push_back({descriptor.type, 1});
        }
    }
    if (!sizes.empty()) {
        const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                              .maxSets = static_cast<std::uint32_t>(pipelines.size()),
                                              .poolSizeCount = static_cast<std::uint32_t>(sizes.size()),
                                              .pPoolSizes = sizes.data()};
        pool_ = D4R_VK_CREATE(device_, DescriptorPool, info);
    }
}

void PreparedPlan::add_step(const Plan& plan, const Dispatch& dispatch, const Pipeline& pipeline) {
    const Shader& shader = pipeline.shader();
    const NativeSettings& native = dispatch.native.value();
    check_grid(dispatch.shape.grid, device_);
    if (shader.push_bytes > native.push_constants.size()) {
        refuse("the shader declares {} bytes of push constants, and is given {}", shader.push_bytes,
               native.push_constants.size());
    }
    Step& step = steps_.emplace_back();
    step.pipeline = &pipeline;
    step.grid = dispatch.shape.grid;
    step.push_constants =
        resources_.patched(native.push_constants, native.push_sites, shader.push_addresses, "the push constants");
    for (DeviceResource* resource : resources_.all()) {
        if (resource->resource().kind != ResourceKind::array) {
            step.written.insert(resource);
            if (shader.follows_stored_addresses) {
                address_holders_.insert(resource);
            }
        }
    }
    if (shader.descriptors.empty()) {
        return;
    }
    VkDescriptorSetLayout layout = pipeline.set_layout();
    const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, pool_.get(), 1,
                                           &layout};
    D4R_VK_CHECK(device_, vkAllocateDescriptorSets, device_.handle(), &info, &step.set);
    for (const auto& [index, descriptor] : shader.descriptors) {
        const Binding& binding = binding_for(native, index, descriptor);
        if (binding.kind == BindingKind::arguments) {
            bind_arguments(step, dispatch, binding, descriptor);
        } else if (binding.kind == BindingKind::buffer) {
            bind_resource(step, binding, descriptor);
        } else {
            bind_image(step, plan, binding, descriptor);
        }
    }
}

void PreparedPlan::bind_arguments(Step& step, const Dispatch& dispatch, const Binding& binding,
                                  const Descriptor& descriptor) {
    if (dispatch.arguments.size() > largest_argument_bytes) {
        refuse("its arguments have {} bytes, and at most {} can be bound", dispatch.arguments.size(),
               largest_argument_bytes);
    }
    if (!step.argument_buffer) {
        step.argument_buffer.emplace(device_, dispatch.arguments.size(), Locality::device);
    }
    step.arguments =
        resources_.patched(dispatch.arguments, dispatch.native->sites, descriptor.addresses, "the arguments");
    step.arguments.resize(step.argument_buffer->size());
    bind_range(step, binding.index, descriptor, {step.argument_buffer->handle(), 0, step.arguments.size()});
}

void PreparedPlan::bind_resource(Step& step, const Binding& binding, const Descriptor& descriptor) {
    DeviceResource& resource = resources_.get(binding.resource);
    const std::uint64_t size = resource.resource().size;
    if (binding.offset >= size || !fits_within(binding.offset, binding.size, size)) {
        refuse("{} is {} bytes at offset {} of {}, which has {}", descriptor.label, binding.size, binding.offset,
               name_of(resource.resource()), size);
    }
    // The padding is bound too, so that a shader that reads whole words finds the last bytes.
    const std::uint64_t rest = std::min(round_up(size - binding.offset, 4), resource.buffer().size() - binding.offset);
    bind_range(step, binding.index, descriptor,
               {resource.buffer().handle(), binding.offset, binding.size != 0 ? binding.size : rest});
    step.written.insert(&resource);
    if (descriptor.addresses.any) {
        address_holders_.insert(&resource);
    }
}

void PreparedPlan::bind_range(const Step& step, std::uint32_t index, const Descriptor& descriptor,
                              const VkDescriptorBufferInfo& range) {
    const VkPhysicalDeviceLimits& limits = device_.features().limits();
    const bool is_uniform = descriptor.type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
    const std::uint64_t alignment =
        is_uniform ? limits.minUniformBufferOffsetAlignment : limits.minStorageBufferOffsetAlignment;
    const std::uint64_t largest = is_uniform ? limits.maxUniformBufferRange : limits.maxStorageBufferRange;
    if (descriptor.least_size > range.range) {
        refuse("the shader declares {} bytes in {}, which has {}", descriptor.least_size, descriptor.label,
               range.range);
    }
    if (range.offset % alignment != 0 || range.range > largest) {
        refuse(
            "{} is {} bytes at offset {}, and {} on {} has at most {} bytes and starts at a multiple of {}; reach it "
            "through its address",
            descriptor.label, range.range, range.offset, descriptor.type_name(), device_.name(), largest, alignment);
    }
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = step.set,
                                     .dstBinding = index,
                                     .descriptorCount = 1,
                                     .descriptorType = descriptor.type,
                                     .pBufferInfo = &range};
    device_.api().vkUpdateDescriptorSets(device_.handle(), 1, &write, 0, nullptr);
}

void PreparedPlan::bind_image(Step& step, const Plan& plan, const Binding& binding, const Descriptor& descriptor) {
    if (binding.kind == BindingKind::unbound_texture || binding.kind == BindingKind::unbound_surface) {
        DeviceResource& blank = blanks_.emplace_back(device_, Resource{.size = ImageBinding::blank_bytes});
        // Its clearing must not be left waiting, since a refusal would destroy it.
        device_.finish();
        step.images.try_emplace(binding.index, device_, descriptor, blank, nullptr);
        return;
    }
    const ObjectKind kind = binding.kind == BindingKind::texture ? ObjectKind::texture : ObjectKind::surface;
    const auto object = std::find_if(plan.objects.begin(), plan.objects.end(), [&](const ImageObject& each) {
        return each.handle == binding.object && each.description.kind == kind;
    });
    if (object == plan.objects.end()) {
        refuse("{} is the handle {:#x}, which is not {} of this launch", descriptor.label, raw(binding.object),
               name_of(binding.kind));
    }
    step.images.try_emplace(binding.index, device_, descriptor, resources_.get(object->resource), &*object);
}

void PreparedPlan::check_stored_addresses(Transfers& transfers) const {
    for (const DeviceResource* resource : resources_.all()) {
        if (address_holders_.contains(resource)) {
            resources_.refuse_stored_addresses(*resource, transfers);
        }
    }
}

// The copies into and out of mirrors lie outside of the timestamps.
void PreparedPlan::record(Step& step, std::uint32_t first_query) {
    const Api& api = device_.api();
    if (step.argument_buffer) {
        api.vkCmdUpdateBuffer(device_.next_step(), step.argument_buffer->handle(), 0, step.arguments.size(),
                              step.arguments.data());
    }
    for (auto& [index, image] : step.images) {
        image.record_before_dispatch();
    }
    VkCommandBuffer commands = device_.next_step();
    const auto stamp = [&](std::uint32_t query) {
        if (timestamps_.get() != VK_NULL_HANDLE) {
            api.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(), query);
        }
    };
    step.pipeline->record_binding(commands, step.set, step.push_constants);
    stamp(first_query);
    api.vkCmdDispatch(commands, step.grid.x, step.grid.y, step.grid.z);
    stamp(first_query + 1);
    for (DeviceResource* resource : step.written) {
        resource->note_possible_write();
    }
    for (auto& [index, image] : step.images) {
        image.record_after_dispatch();
    }
}

PlanOutcome PreparedPlan::run(std::chrono::milliseconds timeout) {
    for (DeviceResource& blank : blanks_) {
        blank.buffer().record_clear(device_);
        blank.note_upload();
    }
    if (timestamps_.get() != VK_NULL_HANDLE) {
        device_.api().vkCmdResetQueryPool(device_.next_step(), timestamps_.get(), 0, 2 * steps_.size());
    }
    std::uint32_t query = 0;
    for (Step& step : steps_) {
        record(step, query);
        query += 2;
    }
    device_.finish(timeout);
    return read_times();
}

PlanOutcome PreparedPlan::read_times() const {
    PlanOutcome outcome;
    if (timestamps_.get() == VK_NULL_HANDLE) {
        return outcome;
    }
    std::vector<std::uint64_t> ticks(2 * steps_.size());
    D4R_VK_CHECK(device_, vkGetQueryPoolResults, device_.handle(), timestamps_.get(), 0, ticks.size(),
                 ticks.size() * sizeof ticks[0], ticks.data(), sizeof ticks[0],
                 VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    const std::uint64_t mask = UINT64_MAX >> (64 - device_.timestamp_bits());
    const double tick_seconds = 1e-9 * device_.features().limits().timestampPeriod;
    double total = 0;
    for (std::size_t index = 0; index < ticks.size(); index += 2) {
        outcome.dispatch_seconds.push_back(static_cast<double>((ticks[index + 1] - ticks[index]) & mask) *
                                           tick_seconds);
        total += outcome.dispatch_seconds.back();
    }
    outcome.seconds = total;
    return outcome;
}

std::vector<PlanOutcome> PreparedPlan::time(unsigned runs, std::chrono::milliseconds timeout) {
    const std::vector<DeviceResource*>& resources = resources_.all();
    while (saved_.size() < resources.size()) {
        saved_.emplace_back(device_, resources[saved_.size()]->buffer().size(), Locality::device);
    }
    for (std::size_t index = 0; index < resources.size(); ++index) {
        saved_[index].record_copy_from(device_, resources[index]->buffer());
    }
    std::vector<PlanOutcome> outcomes;
    while (outcomes.size() < runs) {
        outcomes.push_back(run(timeout));
        for (std::size_t index = 0; index < resources.size(); ++index) {
            resources[index]->buffer().record_copy_from(device_, saved_[index]);
            resources[index]->note_upload();
        }
    }
    device_.finish();
    return outcomes;
}

std::vector<KernelFigures> PreparedPlan::figures() const {
    std::vector<KernelFigures> figures;
    for (const Step& step : steps_) {
        figures.push_back(step.pipeline->figures());
    }
    return figures;
}

}  // namespace d4r::replay::vulkan
