// The cuda back end: keeps modules and resources on the device, and runs plans over them.
#include "replay/cuda/backend.h"

#include <set>

#include "replay/cuda/mirrors.h"
#include "replay/cuda/module.h"
#include "replay/cuda/resident.h"
#include "replay/cuda/start.h"
#include "replay/cuda/timing.h"
#include "replay/substitution.h"

namespace d4r::replay::cuda {
namespace {

class CudaBackend final : public Backend {
public:
    explicit CudaBackend(const BackendOptions& options)
        : claim_(options.expected_resources),
          driver_(start_driver(options, claim_)),
          ordinal_(choose_device(driver_, options.device)),
          addresses_(driver_, ordinal_, claim_),
          context_(create_context(driver_, ordinal_, options, addresses_)),
          staging_(driver_),
          scanner_(driver_),
          objects_(driver_),
          has_counted_handles_(options.recording.driver_kind != DriverKind::zluda) {
        describe_device(driver_, ordinal_, device_);
    }

    ~CudaBackend() override { D4R_CALL(driver_, cuCtxSynchronize); }

    Capabilities capabilities() const override {
        return {.device = device_.device_name,
                .target = text("sm_{}", device_.compute_capability),
                .driver = device_.driver_kind,
                .slows_at_rest = device_.driver_kind != DriverKind::software};
    }

    void load_module(const ModuleCode& code) override {
        modules_.try_emplace(code.id, driver_, code, device_.compute_capability);
    }

    void unload_module(ModuleId module) override { modules_.erase(module); }

    DeviceAddress create_resource(const Resource& resource) override {
        refusing(name_of(resource), [&] {
            try {
                place(resource);
            } catch (const DriverError& error) {
                if (error.result() != CUDA_ERROR_OUT_OF_MEMORY) {
                    throw;
                }
                for (auto& [id, other] : residents_) {
                    other.drop_shadow();
                }
                place(resource);
            }
        });
        return DeviceAddress{resource.kind == ResourceKind::array ? 0 : resident(resource.id).bytes().start};
    }

    void destroy_resource(ResourceId resource) override {
        D4R_CHECK(driver_, cuCtxSynchronize);  // Unmapping does not wait for queued copies.
        objects_.unbind_all_over(resource);
        residents_.erase(resource);
    }

    void upload(ResourceId resource, std::span<const std::uint64_t> chunks, const ChunkFiller& fill) override {
        resident(resource).upload(staging_, chunks, fill);
    }

    void download_changes(ResourceId resource, const ChunkTaker& take) override {
        resident(resource).download_changes(staging_, scanner_, take);
    }

    void read(ResourceId resource, std::uint64_t offset, MutableByteView bytes) override {
        const DeviceRange range = resident(resource).bytes();
        if (!fits_within(offset, bytes.size(), range.size)) {
            fail("{} bytes at offset {} run past the end of resource {}", bytes.size(), offset, raw(resource));
        }
        D4R_CHECK(driver_, cuMemcpyDtoH_v2, bytes.data(), range.start + offset, bytes.size());
    }

    void prepare(const Plan& plan) override {
        reason_for_mirrors_.clear();
        or_with_mirrors(plan, [&] { prepare_dispatches(plan, placements_in(plan)); });
    }

    PlanOutcome run(const Plan& plan) override {
        or_with_mirrors(plan, [&] { refuse_stored_pointers_to_moved(plan); });
        std::optional<GlobalMirrors> mirrors;
        if (!reason_for_mirrors_.empty()) {
            refusing("a copy of a global", [&] { mirrors.emplace(driver_, placements_in(plan), addresses_); });
        }
        for (const ResourceId resource : writable_in(plan)) {
            resident(resource).note_possible_write();
        }
        configure(plan);
        const Stopwatch stopwatch(driver_, plan.dispatches.size());
        queue(plan, stopwatch);
        wait_for_kernels();
        if (mirrors && !mirrors->settle(plan)) {
            throw Refusal(reason_for_mirrors_);
        }
        return stopwatch.read();
    }

    // All runs are queued before the first is waited for, so that the events do not time the host.
    std::vector<PlanOutcome> time(const Plan& plan, unsigned runs) override {
        or_with_mirrors(plan, [&] { refuse_stored_pointers_to_moved(plan); });
        if (!reason_for_mirrors_.empty()) {
            return {};
        }
        std::map<ResourceId, OwnedBuffer> saved;
        try {
            for (const ResourceId resource : writable_in(plan)) {
                saved.emplace(resource, resident(resource).save());
            }
        } catch (const DriverError& error) {
            if (error.result() != CUDA_ERROR_OUT_OF_MEMORY) {
                throw;
            }
            return {};
        }
        std::vector<Stopwatch> stopwatches;
        while (stopwatches.size() < runs) {
            stopwatches.emplace_back(driver_, plan.dispatches.size());
        }
        configure(plan);
        for (const Stopwatch& stopwatch : stopwatches) {
            queue(plan, stopwatch);
            for (const auto& entry : saved) {
                refusing("a copy", [&] { resident(entry.first).restore(entry.second); });
            }
        }
        wait_for_kernels();
        std::vector<PlanOutcome> outcomes;
        outcomes.reserve(runs);
        for (const Stopwatch& stopwatch : stopwatches) {
            outcomes.push_back(stopwatch.read());
        }
        return outcomes;
    }

    std::vector<KernelFigures> figures(const Plan& plan) override {
        std::vector<KernelFigures> figures;
        for (std::size_t index = 0; index < plan.dispatches.size(); ++index) {
            const KernelFigures found =
                figures_of(driver_, ordinal_, prepared_.at(index).function, plan.dispatches[index].shape);
            // The software driver compiles nothing, and makes up the rest.
            figures.push_back(device_.driver_kind == DriverKind::software
                                  ? KernelFigures{.shared_bytes = found.shared_bytes}
                                  : found);
        }
        return figures;
    }

private:
    struct Prepared {
        CUfunction function = nullptr;
        Bytes arguments;
    };

    static ObjectHandle current(ObjectHandle recorded, std::span<const MovedObject> moved) {
        const auto found = std::find_if(moved.begin(), moved.end(),
                                        [recorded](const MovedObject& object) { return object.recorded == recorded; });
        return found == moved.end() ? recorded : found->handle;
    }

    // Handles are patched where that can be proven. Failing that, the objects are made so that Vulkan's handles work.
    void prepare_dispatches(const Plan& plan, const std::vector<Placement>& placements) {
        const std::vector<MovedObject> moved = bind_objects(plan, false);
        try {
            patch_dispatches(plan, placements, moved);
        } catch (const Refusal&) {
            if (moved.empty() || device_.driver_kind != DriverKind::nvidia || !has_counted_handles_) {
                throw;
            }
            std::vector<MovedObject> still_moved = bind_objects(plan, true);
            if (!still_moved.empty()) {
                refusing("its images", [&] { objects_.unbind_all(); });
                still_moved = bind_objects(plan, true);
            }
            patch_dispatches(plan, placements, still_moved);
        }
    }

    void patch_dispatches(const Plan& plan, const std::vector<Placement>& placements,
                          const std::vector<MovedObject>& moved_objects) {
        prepared_.clear();
        for (const Dispatch& dispatch : plan.dispatches) {
            DeviceModule& module = module_with(dispatch.module);
            Prepared prepared{module.function(dispatch.kernel), dispatch.arguments};
            if (dispatch.native) {
                prepared.arguments =
                    gpu::patch_sites(dispatch.arguments, dispatch.native->sites, placements,
                                     [&](ObjectHandle handle) { return current(handle, moved_objects); });
            } else if (has_candidates(dispatch, placements, moved_objects)) {
                prepared.arguments =
                    relocate_arguments(dispatch, module.flow_of(dispatch.kernel), placements, moved_objects);
            }
            prepared.arguments.resize(argument_bytes_taken(driver_, prepared.function, dispatch));
            prepared_.push_back(std::move(prepared));
        }
    }

    // If the step refuses a pointer, and mirrors can put every pointer right, the plan is prepared for those.
    void or_with_mirrors(const Plan& plan, const std::function<void()>& step) {
        try {
            if (reason_for_mirrors_.empty()) {
                step();
            }
        } catch (const Refusal& refusal) {
            std::vector<Placement> placements = placements_in(plan);
            if (!GlobalMirrors::can_serve(placements, addresses_) ||
                std::any_of(plan.dispatches.begin(), plan.dispatches.end(),
                            [](const Dispatch& dispatch) { return dispatch.native.has_value(); })) {
                throw;
            }
            for (Placement& placement : placements) {
                placement.address = placement.resource->address;
            }
            prepare_dispatches(plan, placements);
            reason_for_mirrors_ = refusal.what();
        }
    }

    void configure(const Plan& plan) {
        for (std::size_t index = 0; index < plan.dispatches.size(); ++index) {
            refusing("the launch",
                     [&] { configure_function(driver_, prepared_.at(index).function, plan.dispatches[index]); });
        }
    }

    void queue(const Plan& plan, const Stopwatch& stopwatch) {
        stopwatch.mark(0);
        for (std::size_t index = 0; index < plan.dispatches.size(); ++index) {
            const Prepared& prepared = prepared_.at(index);
            refusing("the launch",
                     [&] { launch_dispatch(driver_, prepared.function, plan.dispatches[index], prepared.arguments); });
            stopwatch.mark(index + 1);
        }
    }

    void wait_for_kernels() const {
        if (const CUresult result = D4R_CALL(driver_, cuCtxSynchronize); result != CUDA_SUCCESS) {
            throw LaunchFault(text("the kernel failed with {}; --backend cpu names the line and the thread",
                                   driver_.describe(result)),
                              true);
        }
    }

    // A call that the driver turns down leaves it usable, unless the cause is a kernel that has faulted.
    template <typename Step>
    void refusing(const std::string& subject, const Step& step) {
        try {
            step();
        } catch (const DriverError& error) {
            wait_for_kernels();
            throw Refusal(text("the driver refuses {}: {}", subject, error.what()));
        }
    }

    Resident& resident(ResourceId resource) {
        const auto found = residents_.find(resource);
        if (found == residents_.end()) {
            fail("resource {} is not on the device", raw(resource));
        }
        return found->second;
    }

    DeviceModule& module_with(ModuleId module) {
        const auto found = modules_.find(module);
        if (found == modules_.end()) {
            throw Refusal(text("module {} is not loaded", raw(module)));
        }
        return found->second;
    }

    void place(const Resource& resource) {
        if (resource.kind == ResourceKind::module_global) {
            const CUdeviceptr address = module_with(resource.module).address_of_global(resource);
            residents_.try_emplace(resource.id, driver_, resource, address);
        } else {
            residents_.try_emplace(resource.id, driver_, resource, addresses_);
        }
    }

    std::vector<Placement> placements_in(const Plan& plan) {
        std::vector<Placement> placements;
        for (const ResourceId id : plan.resources) {
            if (const Resident& buffer = resident(id); buffer.resource().kind != ResourceKind::array) {
                placements.push_back({&buffer.resource(), DeviceAddress{buffer.bytes().start}});
            }
        }
        return placements;
    }

    std::vector<MovedObject> bind_objects(const Plan& plan, bool by_low_bits) {
        std::vector<MovedObject> moved;
        for (const ImageObject& object : plan.objects) {
            refusing(text("the {} image with handle {:#x}", object.description.shape.name(), raw(object.handle)), [&] {
                const ObjectHandle handle =
                    objects_.bind(object, resident(object.resource).describe(object), by_low_bits);
                if (handle != object.handle) {
                    moved.push_back({object.handle, handle});
                }
            });
        }
        return moved;
    }

    // No analysis proves which words of memory are pointers, so none is ever patched. The search comes before the
    // analysis because it nearly always finds nothing, and parsing a library's PTX is slow.
    void refuse_stored_pointers_to_moved(const Plan& plan) {
        const std::vector<Placement> placements = placements_in(plan);
        std::vector<DeviceRange> moved;
        for (const Placement& placement : placements) {
            // No recorded memory can point to an engine's buffers.
            if (!placement.has_moved() || placement.resource->size == 0 ||
                raw(placement.resource->id) >= first_engine_id) {
                continue;
            }
            // A pointer just past its end counts too, unless that is where another resource starts.
            const Resource& resource = *placement.resource;
            const bool has_neighbour = std::any_of(placements.begin(), placements.end(), [&](const Placement& other) {
                return other.resource->address == resource.address + resource.size;
            });
            moved.push_back({raw(resource.address), resource.size + (has_neighbour ? 0 : 1)});
        }
        for (const Placement& holder : placements) {
            const auto offset = scanner_.first_pointer_into(moved, {raw(holder.address), holder.resource->size});
            if (!offset) {
                continue;
            }
            for (const Dispatch& dispatch : plan.dispatches) {
                const KernelFlow& flow = module_with(dispatch.module).flow_of(dispatch.kernel);
                if (const std::optional<std::string> reason = reason_to_follow_stored_pointers(flow)) {
                    throw Refusal(
                        text("{} holds, at offset {}, what looks like a pointer to memory that is not where "
                             "it was recorded, and {}; use --backend cpu, which keeps every address",
                             name_of(*holder.resource), *offset, *reason));
                }
            }
            return;
        }
    }

    // An array changes only through a surface.
    std::set<ResourceId> writable_in(const Plan& plan) {
        std::set<ResourceId> writable;
        for (const Placement& placement : placements_in(plan)) {
            writable.insert(placement.resource->id);
        }
        for (const ImageObject& object : plan.objects) {
            if (object.description.kind == ObjectKind::surface) {
                writable.insert(object.resource);
            }
        }
        return writable;
    }

    // In the order in which they depend on each other.
    AddressClaim claim_;
    Driver driver_;
    CUdevice ordinal_;
    RecordedAddresses addresses_;
    OwnedContext context_;
    Staging staging_;
    Scanner scanner_;
    std::map<ModuleId, DeviceModule> modules_;
    std::map<ResourceId, Resident> residents_;
    ImageObjects objects_;
    bool has_counted_handles_;  // in the recording; ZLUDA's are pointers
    Provenance device_;
    std::vector<Prepared> prepared_;
    std::string reason_for_mirrors_;  // empty unless the prepared plan runs with them
};

}  // namespace
}  // namespace d4r::replay::cuda

namespace d4r::replay {

std::unique_ptr<Backend> make_cuda_backend(const BackendOptions& options) {
    return std::make_unique<cuda::CudaBackend>(options);
}

}  // namespace d4r::replay
