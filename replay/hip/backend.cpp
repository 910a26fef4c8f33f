// The hip back end: keeps modules and resources on the device, and runs plans over them by d4r's contract.
#include "replay/hip/backend.h"

#include <thread>

#include "replay/gpu/sites.h"
#include "replay/hip/resident.h"

namespace d4r::replay::hip {
namespace {

class HipBackend final : public Backend {
public:
    explicit HipBackend(const BackendOptions& options)
        : device_(options.device), scanner_(device_, options.cache_folder), timeout_(options.timeout) {}

    Capabilities capabilities() const override {
        return {.device = device_.info().name.data(), .target = device_.target(), .slows_at_rest = true};
    }

    // Nothing is loaded before a dispatch names it: the recording's own modules come too, for the sake of their
    // globals.
    void load_module(const ModuleCode& code) override { images_[code.id] = code.image; }

    void unload_module(ModuleId module) override {
        prepared_.clear();
        modules_.erase(module);
        images_.erase(module);
    }

    DeviceAddress create_resource(const Resource& resource) override {
        const bool is_array = resource.kind == ResourceKind::array;
        const auto place = [&] { residents_.try_emplace(resource.id, device_, scanner_, resource); };
        refusing(is_array ? text("a {} array: ", resource.shape.name()) : byte_count_text(resource.size) + ": ", [&] {
            try {
                place();
            } catch (const RuntimeError&) {
                for (auto& [id, other] : residents_) {
                    other.drop_shadow();
                }
                place();
            }
        });
        return DeviceAddress{is_array ? 0 : resident(resource.id).bytes().start};
    }

    void destroy_resource(ResourceId resource) override {
        check(device_.runtime().synchronize());
        std::erase_if(objects_, [resource](const auto& entry) { return entry.second.recorded().resource == resource; });
        residents_.erase(resource);
    }

    void upload(ResourceId resource, std::span<const std::uint64_t> chunks, const ChunkFiller& fill) override {
        resident(resource).upload(chunks, fill);
    }

    void download_changes(ResourceId resource, const ChunkTaker& take) override {
        resident(resource).download_changes(take);
    }

    void read(ResourceId resource, std::uint64_t offset, MutableByteView bytes) override {
        const DeviceRange range = resident(resource).bytes();
        if (!fits_within(offset, bytes.size(), range.size)) {
            fail("{} bytes at offset {} run past the end of resource {}", bytes.size(), offset, raw(resource));
        }
        device_.read(bytes, range.start + offset);
    }

    void prepare(const Plan& plan) override {
        prepared_.clear();
        for (const Dispatch& dispatch : plan.dispatches) {
            if (!dispatch.native || dispatch.shape.cooperative) {
                throw Refusal(dispatch.native
                                  ? text("the hip back end makes no cooperative launches, as {} is", dispatch.kernel)
                                  : text("the hip back end runs no PTX; give {} a .hip or .hsaco file in an --engine",
                                         dispatch.kernel));
            }
        }
        std::vector<gpu::Placement> placements;
        for (const ResourceId id : plan.resources) {
            if (const Resident& buffer = resident(id); buffer.array() == nullptr) {
                placements.push_back({&buffer.resource(), DeviceAddress{buffer.bytes().start}});
            }
        }
        for (const Dispatch& dispatch : plan.dispatches) {
            refusing("", [&] { prepared_.push_back(prepare_dispatch(dispatch, plan, placements)); });
        }
        while (events_.size() < 2 * prepared_.size()) {
            events_.push_back(device_.create(HandleKind::event, &Runtime::create_event));
        }
    }

    PlanOutcome run(const Plan& plan) override {
        note_possible_writes(plan);
        for (std::size_t index = 0; index < prepared_.size(); ++index) {
            refusing("", [&] { enqueue(prepared_[index], events_[2 * index], events_[2 * index + 1]); });
        }
        wait_for_plan();
        PlanOutcome outcome{.seconds = 0.0};
        for (std::size_t index = 0; index < prepared_.size(); ++index) {
            float milliseconds = 0;
            check(device_.runtime().time_between(events_[2 * index].get(), events_[2 * index + 1].get(), milliseconds));
            outcome.dispatch_seconds.push_back(milliseconds / 1000.0);
            *outcome.seconds += outcome.dispatch_seconds.back();
        }
        return outcome;
    }

    // A first run, which is not reported, lets each _prep fill its cache, and shows which resources need restoring.
    std::vector<PlanOutcome> time(const Plan& plan, unsigned runs) override {
        std::map<ResourceId, Owned> saved;
        try {
            for (const ResourceId id : plan.resources) {
                saved[id] = resident(id).save();
            }
        } catch (const RuntimeError&) {
            return {};
        }
        const auto restore = [&] {
            for (const auto& [id, copy] : saved) {
                resident(id).restore(copy);
            }
        };
        run(plan);
        std::erase_if(saved, [&](const auto& entry) { return !resident(entry.first).may_differ_from(entry.second); });
        std::vector<PlanOutcome> outcomes;
        for (restore(); outcomes.size() < runs; restore()) {
            outcomes.push_back(run(plan));
        }
        check(device_.runtime().synchronize());
        return outcomes;
    }

    std::vector<KernelFigures> figures(const Plan& plan) override {
        std::vector<KernelFigures> all;
        all.reserve(plan.dispatches.size());
        for (const Dispatch& dispatch : plan.dispatches) {
            all.push_back(module_with(dispatch.module).figures(dispatch));
        }
        return all;
    }

private:
    struct SharedVariable {
        Handle variable = 0;
        DeviceRange recorded;
    };

    struct Prepared {
        std::optional<Step> prep;
        PrepCache* cache = nullptr;
        std::uint64_t key = 0;
        ResourceId behind_key{};
        std::vector<Step> steps;
        std::vector<const DeviceObject*> objects;
        std::vector<SharedVariable> variables;
    };

    void check_for_fault(Status status) const {
        if (status.failed()) {
            throw LaunchFault(text("the kernel failed with {}; only the addresses in its arguments are patched, so "
                                   "look for a pointer that it loads from memory, or an index out of bounds",
                                   status.error),
                              true);
        }
    }

    // What HIP turns down leaves it usable, unless the cause is a kernel that has faulted.
    template <typename Work>
    void refusing(const std::string& subject, const Work& work) {
        try {
            work();
        } catch (const Error& error) {
            check_for_fault(device_.runtime().synchronize());
            throw Refusal(subject + error.what());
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
        const auto image = images_.find(module);
        if (image == images_.end()) {
            fail("module {} is not loaded", raw(module));
        }
        return modules_.try_emplace(module, device_, image->second).first->second;
    }

    // Only the objects that a site names are made, so one that HIP cannot make hinders no kernel that ignores it.
    const DeviceObject& object_for(const ImageObject& object) {
        auto found = objects_.find(object.handle);
        if (found != objects_.end() && found->second.recorded() == object) {
            return found->second;
        }
        objects_.erase(object.handle);
        const Resident& holder = resident(object.resource);
        try {
            return objects_
                .try_emplace(object.handle, device_, object, holder.array(), holder.bytes().start + object.offset)
                .first->second;
        } catch (const Error& error) {
            fail("the {} image with handle {:#x}: {}", object.description.shape.name(), raw(object.handle),
                 error.what());
        }
    }

    Prepared prepare_dispatch(const Dispatch& dispatch, const Plan& plan, std::span<const gpu::Placement> placements) {
        const NativeSettings& native = dispatch.native.value();
        DeviceModule& module = module_with(dispatch.module);
        DeviceModule::Kernel& kernel = module.kernel(dispatch.kernel);
        Prepared prepared{.cache = &kernel.cache};
        const Bytes arguments =
            gpu::patch_sites(dispatch.arguments, native.sites, placements, [&](ObjectHandle handle) {
                for (const ImageObject& object : plan.objects) {
                    if (object.handle == handle) {
                        prepared.objects.push_back(&object_for(object));
                        return ObjectHandle{prepared.objects.back()->handle()};
                    }
                }
                return ObjectHandle{};
            });
        for (const Phase& phase : kernel.contract.phases(dispatch.shape)) {
            prepared.steps.push_back(module.step_for(phase, arguments));
        }
        if (const std::optional<Phase>& prep = kernel.contract.prep()) {
            prepared.prep = module.step_for(*prep, arguments);
        }
        if (const std::optional<std::uint32_t> offset = kernel.contract.key_offset()) {
            if (!fits_within(*offset, sizeof prepared.key, arguments.size())) {
                fail(
                    "the key of {}_prep is at offset {}, and the arguments have {} bytes; d4r_prep_key_at is the "
                    "offset plus one",
                    dispatch.kernel, *offset, arguments.size());
            }
            prepared.key = read_at<std::uint64_t>(arguments, *offset);
            for (const gpu::Placement& placement : placements) {
                if (DeviceAddress{prepared.key} - placement.address < placement.resource->size) {
                    prepared.behind_key = placement.resource->id;
                }
            }
        }
        for (const SharedGlobal& global : native.shared_globals) {
            const DeviceRange variable = module.variable(global.name);
            const DeviceRange recorded = resident(global.resource).bytes();
            if (variable.size != recorded.size) {
                fail("the module's variable {} has {} bytes, and the recorded one {}", global.name, variable.size,
                     recorded.size);
            }
            prepared.variables.push_back({variable.start, recorded});
        }
        return prepared;
    }

    void launch(const Step& step) {
        const auto& [grid, block, shared_bytes, cooperative] = step.phase.shape;
        if (const Status status = device_.runtime().launch(step.function, step.phase.shape, step.arguments);
            status.failed()) {
            fail(
                "HIP refuses to launch {} on a grid of {}x{}x{} with blocks of {}x{}x{} and {} bytes of dynamic shared "
                "memory: {}",
                step.phase.kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes, status.error);
        }
    }

    void enqueue(const Prepared& prepared, const Owned& start, const Owned& end) {
        for (const DeviceObject* object : prepared.objects) {
            object->refresh();
        }
        for (const auto& [variable, recorded] : prepared.variables) {
            device_.copy_within_device(variable, recorded);
        }
        const PrepCache::Key key{prepared.key,
                                 prepared.behind_key == ResourceId{} ? 0 : resident(prepared.behind_key).version()};
        check(device_.runtime().record_event(start.get()));
        if (prepared.prep && !prepared.cache->holds(key)) {
            launch(*prepared.prep);
            prepared.cache->note_prepared(key);
        }
        for (const Step& step : prepared.steps) {
            launch(step);
        }
        check(device_.runtime().record_event(end.get()));
        for (const auto& [variable, recorded] : prepared.variables) {
            device_.copy_within_device(recorded.start, {variable, recorded.size});
        }
    }

    void wait_for_plan() const {
        const auto start = std::chrono::steady_clock::now();
        for (bool finished = prepared_.empty() || timeout_.count() == 0; !finished;) {
            check_for_fault(device_.runtime().query_event(events_[2 * prepared_.size() - 1].get(), finished));
            const auto waited = std::chrono::steady_clock::now() - start;
            if (!finished && waited > timeout_) {
                throw LaunchFault(text("the kernel was still running after {} s (--timeout)",
                                       std::chrono::duration<double>(timeout_).count()),
                                  true);
            }
            // Most kernels end sooner than a sleep would.
            if (!finished && waited > std::chrono::milliseconds(1)) {
                std::this_thread::sleep_for(std::chrono::microseconds(100));
            }
        }
        check_for_fault(device_.runtime().synchronize());
    }

    // An array changes only through a surface.
    void note_possible_writes(const Plan& plan) {
        for (const ResourceId id : plan.resources) {
            const bool has_surface =
                std::any_of(plan.objects.begin(), plan.objects.end(), [id](const ImageObject& object) {
                    return object.resource == id && object.description.kind == ObjectKind::surface;
                });
            if (resident(id).array() == nullptr || has_surface) {
                resident(id).note_possible_write();
            }
        }
    }

    // In the order in which they depend on each other.
    Device device_;
    Scanner scanner_;
    std::chrono::milliseconds timeout_;
    std::map<ModuleId, Bytes> images_;
    std::map<ModuleId, DeviceModule> modules_;
    std::map<ResourceId, Resident> residents_;
    std::map<ObjectHandle, DeviceObject> objects_;  // by recorded handle
    std::vector<Owned> events_;                     // before and after each dispatch
    std::vector<Prepared> prepared_;
};

}  // namespace
}  // namespace d4r::replay::hip

namespace d4r::replay {

std::unique_ptr<Backend> make_hip_backend(const BackendOptions& options) {
    return std::make_unique<hip::HipBackend>(options);
}

}  // namespace d4r::replay
