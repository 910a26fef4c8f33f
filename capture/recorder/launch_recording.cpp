// Describes a launch, and queues the snapshots of its reach before and after it.
#include "capture/recorder/launch_recording.h"

#include <algorithm>

#include "capture/recorder/snapshot_queue.h"
#include "capture/writing/timings.h"

namespace d4r::capture {
namespace {

Bytes argument_block_from_pointers(void** values, const std::vector<Parameter>& parameters) {
    Bytes block;
    for (std::size_t index = 0; values != nullptr && index < parameters.size(); ++index) {
        const Parameter& parameter = parameters[index];
        block.resize(std::max<std::size_t>(block.size(), parameter.offset + parameter.size));
        if (values[index] != nullptr) {
            std::memcpy(block.data() + parameter.offset, values[index], parameter.size);
        }
    }
    return block;
}

// An attribute's value is a 64-byte union, and what the program did not set is whatever lay on its stack.
std::size_t meaningful_bytes(const CUlaunchAttribute& attribute) {
    switch (static_cast<int>(attribute.id)) {
        case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW: return 28;
        case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
        case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
        case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        case CU_LAUNCH_ATTRIBUTE_PRIORITY:
        case 10:            // memory synchronisation domain
        case 14:            // preferred shared memory carve-out
        case 16: return 4;  // scheduling for NVLink
        case 9: return 2;   // memory synchronisation domain map
        case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        case 11:             // preferred cluster dimension
        case 12: return 12;  // launch completion event
        case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT: return 16;
        default: return sizeof attribute.value;
    }
}

void describe_attributes(std::span<const CUlaunchAttribute> attributes, Launch& launch) {
    for (const CUlaunchAttribute& attribute : attributes) {
        if (attribute.id == CU_LAUNCH_ATTRIBUTE_IGNORE) {
            continue;
        }
        if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
            launch.shape.cooperative = attribute.value.cooperative != 0;
        }
        Bytes value = copy_of({reinterpret_cast<const std::byte*>(&attribute.value), meaningful_bytes(attribute)});
        while (!value.empty() && value.back() == std::byte{0}) {
            value.pop_back();
        }
        launch.attributes.push_back({static_cast<std::uint32_t>(attribute.id), std::move(value)});
    }
}

class LaunchRecording {
public:
    LaunchRecording(Session& session, const LaunchCall& call) : session_(session), call_(call) {}

    void before_launch() {
        session_.journal.wait_for_room();
        if (!enter()) {
            return;
        }
        if (pending_) {
            session_.quiet_launches.wait_for_others(pending_->stream);
        }
        scope_->start();
        if (pending_) {
            find_direct_reach();
            snapshots_.emplace(session_, *pending_);
            take_snapshots_before();
            keep_outputs_if_flawed();
        }
    }

    void after_launch(CUresult result) {
        if (result == CUDA_SUCCESS && is_past_selection_) {
            session_.end_selection();
        } else if (result == CUDA_SUCCESS && begins_pause_) {
            session_.journal.add(EndOfSelection{.is_final = false});
        } else if (result != CUDA_SUCCESS && counted_after_) {
            const std::lock_guard lock(session_.mutex);
            session_.counter.take_back(*counted_after_);
        } else if (result == CUDA_SUCCESS && snapshots_) {
            const std::optional<Lean>& lean = pending_->launch.lean;
            snapshots_->take_after(lean && lean->kept_because.empty() ? Origin::produced : Origin::kept);
        } else if (result == CUDA_SUCCESS && lacks_context_) {
            session_.note_gap("a kernel was launched on a thread that has no current context");
        }
    }

    // Runs a step. If it fails, the launch is marked, or the archive where there is no launch to mark.
    template <typename Step>
    void attempt(const Step& step) noexcept {
        try {
            const Stopwatch stopwatch(Cost::in_hooks);
            const GraphSafeScope graph_safe(session_.driver);
            step();
        } catch (const std::exception& error) {
            failure_ = error.what();
        }
    }

    void hand_over(CUresult result) noexcept {
        if (pending_) {
            forget_broken_chains(result);
        }
        scope_.reset();
        if (pending_) {
            if (!failure_.empty()) {
                mark(failure_);
            }
            pending_->state =
                result == CUDA_SUCCESS ? PendingLaunch::State::queued : PendingLaunch::State::refused_by_driver;
            session_.finish_if_ending();
        } else if (!failure_.empty() && result == CUDA_SUCCESS) {
            session_.note_gap("a launch could not be followed: " + failure_);
        }
    }

private:
    RecordingContext& context() const { return *pending_->stream.context; }
    void mark(const std::string& reason) { pending_->launch.flaws.push_back({FlawKind::incomplete, reason}); }

    // Later snapshots must not build on one that the archive will not get, nor a lean archive on its digests.
    void forget_broken_chains(CUresult result) {
        bool is_any_broken = false;
        for (const auto& [id, pair] : pending_->snapshots) {
            if (result != CUDA_SUCCESS || !failure_.empty() || !pair.before.failure.empty() ||
                !pair.after.failure.empty()) {
                context().trackers().forget(id);
                is_any_broken |= !pair.after.pieces.empty();
            }
        }
        if (is_any_broken) {
            const std::lock_guard lock(session_.mutex);
            session_.lean.restart();
        }
    }

    // Takes the launch's number and its places in the timeline and the journal, which must agree in their order.
    bool enter() {
        const std::lock_guard lock(session_.mutex);
        const std::optional<Stream> stream = session_.resolve(call_.stream);
        if (!stream) {
            lacks_context_ = session_.current_context() == nullptr;
            return false;
        }
        KnownKernel* kernel = session_.modules.find_kernel(call_.kernel);
        const std::string name = kernel != nullptr ? kernel->name : "(unknown kernel)";
        counted_after_ = session_.counter.position();
        const bool is_selected = session_.counter.advance(name);
        const LaunchCounter::Position position = session_.counter.position();
        is_past_selection_ = session_.counter.is_past_selection();
        begins_pause_ = session_.counter.begins_pause();
        scope_.emplace(session_.timeline, *stream, is_selected, text("launch {}", position.launch));
        if (is_selected) {
            pending_ = std::make_shared<PendingLaunch>();
            pending_->stream = *stream;
            pending_->activity = scope_->activity();
            pending_->launch = {.index = position.launch,
                                .frame = position.frame,
                                .kernel = name,
                                .shape = call_.shape,
                                .stream = stream->number};
            session_.add_to_journal(pending_);
            describe_module(kernel);
            if (session_.settings.is_lean) {
                describe_lean();
            }
            describe_attributes(call_.attributes, pending_->launch);
            describe_arguments(kernel);
        }
        return true;
    }

    void describe_arguments(KnownKernel* kernel) {
        Launch& launch = pending_->launch;
        std::optional<Bytes> block = argument_block_from_extra(call_.extra);
        try {
            if (kernel == nullptr) {
                fail("the driver did not hand out its handle through any known call");
            }
            launch.parameters =
                session_.modules.parameters_of(*kernel, call_.kernel, context().device().compute_capability);
        } catch (const Error& error) {
            if (!block && call_.parameters != nullptr) {
                mark(text("its arguments are missing: {}", error.what()));
            }
        }
        launch.arguments =
            block ? std::move(*block) : argument_block_from_pointers(call_.parameters, launch.parameters);
        if (!launch.parameters.empty() &&
            launch.parameters.back().offset + launch.parameters.back().size > launch.arguments.size()) {
            launch.parameters.clear();  // The program passed less than the kernel declares.
        }
    }

    void describe_module(KnownKernel* kernel) {
        if (kernel == nullptr || !kernel->module) {
            mark("its module is missing: it was not loaded through any known call");
            return;
        }
        ModuleState& module = *kernel->module;
        pending_->module = module.loaded;
        pending_->launch.module = module.loaded->id;
        for (const auto& [id, value] : module.function_attributes[kernel->name]) {
            pending_->launch.function_attributes.push_back({id, value});
        }
        try {
            globals_ = session_.modules.globals_of(module, context().handle(), context().device().compute_capability);
        } catch (const Error& error) {
            mark(text("its module's globals are missing: {}", error.what()));
        }
    }

    void describe_lean() {
        std::vector<ByteView> images;
        if (const LoadedModule* module = pending_->module.get(); module != nullptr && module->link) {
            for (const LinkSource& source : module->link->sources) {
                images.emplace_back(source.image);
            }
        } else if (module != nullptr) {
            images.emplace_back(module->image);
        }
        pending_->launch.lean = session_.lean.decide(pending_->launch, images, context().device());
    }

    // No replay would give the outputs of a launch that lacks something, or that other work runs beside.
    void keep_outputs_if_flawed() {
        std::optional<Lean>& lean = pending_->launch.lean;
        if (!lean || !lean->kept_because.empty()) {
            return;
        }
        const auto lacks_input = [](const auto& entry) { return !entry.second.before.failure.empty(); };
        if (!pending_->launch.flaws.empty() || !pending_->reach->omissions().empty() ||
            std::any_of(pending_->snapshots.begin(), pending_->snapshots.end(), lacks_input)) {
            lean->kept_because = "it is incomplete";
        } else if (session_.timeline.has_rivals(*pending_->activity)) {
            lean->kept_because = "other work could not be kept apart from it";
        }
    }

    void find_direct_reach() {
        const Stopwatch stopwatch(Cost::finding_reach);
        const Bytes& arguments = pending_->launch.arguments;
        const std::lock_guard lock(session_.mutex);
        session_.check_discovered_buffers();
        for (std::size_t offset = 0; offset + sizeof(CUdeviceptr) <= arguments.size(); offset += sizeof(CUdeviceptr)) {
            session_.find_buffer(read_at<CUdeviceptr>(arguments, offset));
        }
        pending_->reach = std::make_unique<Reach>(session_.resources.index(context().handle()), arguments, globals_,
                                                  session_.settings.max_reach);
    }

    // What memory points to is known only once the stream has got here, so the reach grows in rounds.
    void take_snapshots_before() {
        Reach& reach = *pending_->reach;
        while (pending_->followed < reach.resources().size()) {
            const std::size_t round_end = reach.resources().size();
            for (std::size_t index = pending_->followed; index < round_end; ++index) {
                snapshots_->take_before(reach.resources()[index].resource);
            }
            if (!snapshots_->catch_up()) {
                take_everything_before();
                break;
            }
            for (; pending_->followed < round_end; ++pending_->followed) {
                const SnapshotPair& pair = pending_->snapshots[reach.resources()[pending_->followed].use.resource];
                if (pair.before.failure.empty()) {
                    reach.follow(pair.resource->record.id, pair.before.references());
                }
            }
        }
        std::vector<ResourceId> reached;
        for (const ReachedResource& resource : reach.resources()) {
            reached.push_back(resource.use.resource);
        }
        session_.timeline.set_resources(*scope_->activity(), std::move(reached));
    }

    // The stream is held by a wait, so any resource may turn out to be in reach. The journal keeps those that are.
    void take_everything_before() {
        const ResourceIndex& index = *pending_->reach->index();
        if (index.total_bytes > session_.settings.max_reach) {
            return;
        }
        for (const auto* list : {&index.buffers, &index.arrays}) {
            for (const ResourcePointer& resource : *list) {
                if (resource->obstacle.empty() && !pending_->snapshots.contains(resource->record.id)) {
                    snapshots_->take_before_in_case(resource);
                }
            }
        }
    }

    Session& session_;
    const LaunchCall& call_;
    std::optional<LaunchCounter::Position> counted_after_;
    std::optional<ActivityScope> scope_;
    std::shared_ptr<PendingLaunch> pending_;  // null unless the launch is selected
    std::vector<ResourcePointer> globals_;
    std::optional<SnapshotQueue> snapshots_;
    bool is_past_selection_ = false;
    bool begins_pause_ = false;
    bool lacks_context_ = false;
    std::string failure_;
};

}  // namespace

std::optional<Bytes> argument_block_from_extra(void** extra) {
    const void* block = nullptr;
    const std::size_t* size = nullptr;
    for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            block = extra[1];
        } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) {
            size = static_cast<const std::size_t*>(extra[1]);
        }
    }
    if (block == nullptr || size == nullptr) {
        return std::nullopt;
    }
    constexpr std::size_t largest_block = 32 << 10;
    if (*size > largest_block) {
        fail("its arguments are missing: {} bytes are more than CUDA allows", *size);
    }
    return copy_of({static_cast<const std::byte*>(block), *size});
}

CUresult record_launch(Session& session, const LaunchCall& call, const std::function<CUresult()>& launch) noexcept {
    LaunchRecording recording(session, call);
    recording.attempt([&] { recording.before_launch(); });
    const CUresult result = launch();
    recording.attempt([&] { recording.after_launch(result); });
    recording.hand_over(result);
    return result;
}

}  // namespace d4r::capture
