// Keeps modules, pipelines and resources, and hands the work on.
#include "replay/vulkan/backend.h"

#include <algorithm>

#include "replay/vulkan/loader_backend.h"
#include "replay/vulkan/prepared.h"
#include "replay/vulkan/translated.h"

namespace d4r::replay {
namespace vulkan {
namespace {

class VulkanBackend : public Backend {
public:
    VulkanBackend(const BackendOptions& options, PFN_vkGetInstanceProcAddr loader, const Relaxations& relaxed)
        : timeout_(options.timeout),
          device_(loader, options.device),
          cache_(device_, options.cache_folder),
          transfers_(device_, cache_),
          translated_(device_, cache_, transfers_, options, relaxed),
          mode_(translated_.mode()) {}
    ~VulkanBackend() override { device_.wait_until_idle(); }

    Capabilities capabilities() const override {
        return {
            .device = device_.name() + mode_, .has_numerics = true, .slows_at_rest = !device_.features().is_software()};
    }

    void load_module(const ModuleCode& code) override {
        if (SpirvModule::is_spirv(code.image)) {
            auto module = std::make_unique<LoadedModule>(code.image);
            module->spirv.validate();
            unload_module(code.id);
            modules_.emplace(code.id, std::move(module));
        } else {
            unload_module(code.id);
            translated_.load(code);
        }
    }

    void unload_module(ModuleId module) override {
        prepared_.reset();
        modules_.erase(module);
        translated_.unload(module);
    }

    DeviceAddress create_resource(const Resource& resource) override {
        DeviceResource& made = resources_.try_emplace(resource.id, device_, resource).first->second;
        if (resource.kind == ResourceKind::module_global) {
            translated_.initialise(made);
        }
        return resource.kind == ResourceKind::array ? DeviceAddress{} : made.buffer().address();
    }

    void destroy_resource(ResourceId resource) override {
        device_.finish();
        prepared_.reset();
        resources_.erase(resource);
    }

    void upload(ResourceId resource, std::span<const std::uint64_t> chunks, const ChunkFiller& fill) override {
        transfers_.upload(resident(resource), chunks, fill);
    }

    void download_changes(ResourceId resource, const ChunkTaker& take) override {
        transfers_.download_changes(resident(resource), take);
    }

    void read(ResourceId resource, std::uint64_t offset, MutableByteView bytes) override {
        transfers_.read(resident(resource), offset, bytes);
    }

    void prepare(const Plan& plan) override {
        prepared_.reset();
        translated_.start_plan();
        std::vector<DeviceResource*> resources;
        resources.reserve(plan.resources.size());
        for (const ResourceId id : plan.resources) {
            resources.push_back(&resident(id));
            resources.back()->drop_surplus_mirrors();
        }
        Plan adapted = plan;
        std::vector<const Pipeline*> pipelines;
        pipelines.reserve(plan.dispatches.size());
        for (Dispatch& dispatch : adapted.dispatches) {
            pipelines.push_back(modules_.contains(dispatch.module)
                                    ? &pipeline_for(dispatch)
                                    : &translated_.adapt(dispatch, plan.objects, resources));
        }
        prepared_.emplace(device_, adapted, pipelines, PlanResources(std::move(resources)));
        device_.check_validation();
    }

    PlanOutcome run(const Plan& plan) override {
        const bool can_repeat =
            std::ranges::none_of(plan.resources, [this](ResourceId id) { return resident(id).may_differ(); });
        while (true) {
            prepared().check_stored_addresses(transfers_);
            PlanOutcome outcome = prepared().run(timeout_);
            if (translated_.check_faults(can_repeat)) {
                return outcome;
            }
            for (const ResourceId id : plan.resources) {
                resident(id).buffer().record_copy_from(device_, resident(id).shadow());
                resident(id).note_upload();
            }
            device_.finish();
            prepare(plan);
        }
    }

    std::vector<PlanOutcome> time(const Plan& /*plan*/, unsigned runs) override {
        prepared().check_stored_addresses(transfers_);
        return prepared().time(runs, timeout_);
    }

    std::vector<KernelFigures> figures(const Plan& /*plan*/) override { return prepared().figures(); }

private:
    struct LoadedModule {
        explicit LoadedModule(ByteView image) : spirv(image) {}

        SpirvModule spirv;
        std::list<Pipeline> pipelines;
    };

    DeviceResource& resident(ResourceId id) {
        const auto found = resources_.find(id);
        if (found == resources_.end()) {
            fail("resource {} is not on the Vulkan device", raw(id));
        }
        return found->second;
    }

    PreparedPlan& prepared() {
        if (!prepared_) {
            fail("no plan has been prepared on the Vulkan device");
        }
        return *prepared_;
    }

    const Pipeline& pipeline_for(const Dispatch& dispatch) {
        if (!dispatch.native) {
            refuse("SPIR-V needs bindings; give this kernel a shader with --engine");
        }
        LoadedModule& module = *modules_.at(dispatch.module);
        const PipelineSettings settings{dispatch.kernel, dispatch.native->specializations,
                                        dispatch.native->subgroup_size, dispatch.native->optimize};
        for (const Pipeline& pipeline : module.pipelines) {
            if (pipeline.settings() == settings) {
                return pipeline;
            }
        }
        const Pipeline& made = module.pipelines.emplace_back(device_, cache_, module.spirv, settings);
        try {
            device_.check_validation();
        } catch (const LaunchFault&) {
            // The layers would not repeat their objection for a later launch that found the pipeline here.
            module.pipelines.pop_back();
            throw;
        }
        cache_.save();
        return made;
    }

    std::chrono::milliseconds timeout_;
    Device device_;
    PipelineCache cache_;
    Transfers transfers_;
    TranslatedKernels translated_;
    std::string mode_;
    std::map<ModuleId, std::unique_ptr<LoadedModule>> modules_;
    std::map<ResourceId, DeviceResource> resources_;
    std::optional<PreparedPlan> prepared_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendOptions& options, PFN_vkGetInstanceProcAddr loader) {
    return std::make_unique<VulkanBackend>(options, loader, Relaxations{});
}

}  // namespace vulkan

std::unique_ptr<Backend> make_vulkan_backend(const BackendOptions& options) {
    return make_relaxed_vulkan_backend(options, {});
}

std::unique_ptr<Backend> make_relaxed_vulkan_backend(const BackendOptions& options, const Relaxations& relaxed) {
    return std::make_unique<vulkan::VulkanBackend>(options, vulkan::open_loader(), relaxed);
}

}  // namespace d4r::replay
