// Translates on demand, and tells each shader where the device has put the recorded addresses.
#include "replay/vulkan/translated.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "ptx/parser.h"
#include "replay/gpu/module_ptx.h"
#include "replay/translate/translate.h"
#include "replay/vulkan/target.h"

namespace d4r::replay::vulkan {

// After the status, so that a faulting access has somewhere harmless to go.
constexpr std::uint64_t spare_offset = 64;

struct TranslatedShader {
    TranslatedShader(const Device& device, const PipelineCache& cache, const translate::Translation& translation)
        : spirv(translate::compile(translation)),
          pipeline(device, cache, spirv, {.subgroup_size = translation.subgroup_size, .is_translated = true}) {}

    SpirvModule spirv;
    Pipeline pipeline;
};

struct TranslatedKernel {
    translate::Request request;
    translate::Translation translation;
    std::shared_ptr<const TranslatedShader> shader;
};

struct RecordedModule {
    ModuleCode code;
    std::optional<std::vector<ptx::Module>> parsed;
    bool is_fused = true;
    std::list<TranslatedKernel> kernels;
    std::set<std::string> straying_kernels;  // whose pointers have left their arguments' allocations
    std::map<std::string, std::vector<std::uint32_t>> narrow_handles;  // by kernel
    // Variables that the driver kept from the recorder, such as string literals. Kernels see their device addresses.
    std::map<std::string, DeviceResource, std::less<>> own_globals;
};

namespace {

bool is_module_global(const ptx::Variable& variable) {
    return (variable.space == ptx::Space::global || variable.space == ptx::Space::constant) &&
           variable.linkage != ptx::Linkage::external;
}

translate::Range range_of(const DeviceResource& resource, DeviceAddress start) {
    return {raw(start), resource.resource().size, resource.buffer().address() - start};
}

template <typename Value>
void append(Bytes& bytes, const Value& value) {
    bytes.resize(bytes.size() + sizeof value);
    write_at(bytes, bytes.size() - sizeof value, value);
}

void append_range(Bytes& bytes, const translate::Range& range) {
    append(bytes, std::array<std::uint64_t, 4>{range.start, range.size, range.shift});
}

}  // namespace

struct TranslatedKernels::State {
    struct Watch {
        DeviceResource* status;
        LaunchShape shape;
        ModuleId module;
        std::string kernel;
    };

    // As an array it has no recorded address, so nothing takes a word for a pointer to it.
    Resource own_resource(std::uint64_t size) {
        return {.id = ResourceId{--last_id}, .kind = ResourceKind::array, .size = size};
    }

    void put(DeviceResource& resource, ByteView bytes) {
        std::vector<std::uint64_t> chunks(chunk_count(resource.resource().size));
        std::iota(chunks.begin(), chunks.end(), 0);
        Bytes whole = copy_of(bytes);
        whole.resize(resource.resource().size);
        transfers.upload(resource, chunks, [&](std::span<const ChunkSlot> slots) {
            for (const ChunkSlot& slot : slots) {
                std::ranges::copy(chunk_of(ByteView(whole), slot.index), slot.bytes.begin());
            }
        });
    }

    const translate::Target& device_target() {
        if (!target) {
            target = target_of(device, cache, relaxed.matrices);
        }
        return *target;
    }

    const std::vector<ptx::Module>& parse(RecordedModule& module) {
        if (!module.parsed) {
            std::vector<ptx::Module> parsed;
            for (const std::string& source : ptx_of(module.code, options.recording.compute_capability)) {
                parsed.push_back(ptx::parse_module(source));
            }
            module.is_fused = fuses_multiply_adds(module.code, options.recording.compute_capability);
            module.parsed = std::move(parsed);
        }
        return *module.parsed;
    }

    DeviceAddress address_of(RecordedModule& module, const ptx::Variable& variable) {
        for (const Resource& global : module.code.globals) {
            if (global.name == variable.name) {
                return global.address;
            }
        }
        const Resource resource = own_resource(std::max<std::uint64_t>(variable.size, 1));
        return module.own_globals.try_emplace(std::string(variable.name), device, resource)
            .first->second.buffer()
            .address();
    }

    Bytes initial_value(RecordedModule& module, const ptx::Module& parsed, const ptx::Variable& variable) {
        Bytes bytes = variable.initializer;
        for (const ptx::AddressInitializer& word : variable.addresses) {
            const std::uint64_t pointee = word.is_function ? 0 : raw(address_of(module, parsed.variables[word.target]));
            const std::uint64_t value = (pointee + word.addend) >> word.shift;
            bytes.resize(std::max<std::size_t>(bytes.size(), word.offset + word.size));
            std::memcpy(bytes.data() + word.offset, &value, word.size);
        }
        return bytes;
    }

    // Each plan starts from the initial values of the variables that were not recorded.
    void reset_own_globals(RecordedModule& module, const ptx::Module& parsed) {
        for (const ptx::Variable& variable : parsed.variables) {
            if (is_module_global(variable)) {
                address_of(module, variable);
                if (const auto own = module.own_globals.find(variable.name); own != module.own_globals.end()) {
                    put(own->second, initial_value(module, parsed, variable));
                }
            }
        }
    }

    const TranslatedKernel& translated(RecordedModule& module, const ptx::Module& parsed,
                                       const translate::Request& request) {
        const auto known = std::ranges::find(module.kernels, request, &TranslatedKernel::request);
        if (known != module.kernels.end()) {
            return *known;
        }
        TranslatedKernel made{request, translate::translate(parsed, request)};
        // Another size of image, say, gives the same shader.
        for (const TranslatedKernel& other : module.kernels) {
            made.shader = other.translation.glsl == made.translation.glsl ? other.shader : made.shader;
        }
        if (!made.shader) {
            made.shader = std::make_shared<TranslatedShader>(device, cache, made.translation);
            device.check_validation();
            cache.save();
        }
        return module.kernels.emplace_back(std::move(made));
    }

    // The replay writes the device's own addresses where a module's variable points to another, so those count too.
    static std::vector<translate::Range> ranges_of(const RecordedModule& module,
                                                   std::span<DeviceResource* const> resources) {
        std::vector<translate::Range> ranges;
        const bool has_loader_words = std::ranges::any_of(*module.parsed, [](const ptx::Module& parsed) {
            return std::ranges::any_of(parsed.variables,
                                       [](const ptx::Variable& each) { return !each.addresses.empty(); });
        });
        for (const DeviceResource* each : resources) {
            if (each->resource().kind != ResourceKind::array && each->resource().size != 0) {
                ranges.push_back(range_of(*each, each->resource().address));
                if (has_loader_words) {
                    ranges.push_back(range_of(*each, each->buffer().address()));
                }
            }
        }
        for (const auto& [name, global] : module.own_globals) {
            ranges.push_back(range_of(global, global.buffer().address()));
        }
        std::ranges::sort(ranges, {}, &translate::Range::start);
        ranges.resize(std::bit_ceil(ranges.size()), {UINT64_MAX, 0, 0});
        return ranges;
    }

    void append_windows(Bytes& block, RecordedModule& module, const ptx::Module& parsed,
                        const translate::Translation& translation, std::span<const translate::Range> ranges) {
        for (const translate::Window& window : translation.windows) {
            const auto variable = std::ranges::find_if(parsed.variables, [&](const ptx::Variable& each) {
                return is_module_global(each) && each.name == window.variable;
            });
            const std::uint64_t address = window.variable.empty() ? read_at<std::uint64_t>(block, window.argument)
                                                                  : raw(address_of(module, *variable));
            const auto range =
                std::ranges::find_if(ranges, [&](const auto& each) { return address - each.start < each.size; });
            append_range(block, range != ranges.end() ? *range : translate::Range{address});
        }
        if (translation.windows.empty()) {
            append_range(block, {});
        }
    }

    DeviceAddress shared_buffer_for(const translate::Translation& translation, const LaunchShape& shape) {
        constexpr std::uint64_t largest = std::uint64_t{1} << 31;
        if (translation.shared_buffer_bytes == 0) {
            return {};
        }
        if (shape.grid.volume() > largest / translation.shared_buffer_bytes) {
            refuse("its shared memory does not fit {}, and a buffer for all its blocks would be over 2 GB",
                   device.name());
        }
        return shared_buffers
            .emplace_back(device, shape.grid.volume() * translation.shared_buffer_bytes, Locality::device)
            .address();
    }

    NativeSettings bindings_for(const translate::Translation& translation, const translate::Request& request,
                                std::span<const ObjectHandle> handles, std::vector<DeviceResource*>& resources) {
        NativeSettings native{.bindings = {{0, BindingKind::arguments}}, .subgroup_size = translation.subgroup_size};
        for (const auto& [binding, image] : translation.images) {
            const bool is_texture = request.images[image].description.kind == ObjectKind::texture;
            native.bindings.push_back({.index = binding,
                                       .kind = is_texture ? BindingKind::texture : BindingKind::surface,
                                       .object = handles[image]});
        }
        const auto bind = [&](std::uint32_t binding, DeviceResource& resource) {
            native.bindings.push_back({binding, BindingKind::buffer, resource.resource().id});
            resources.push_back(&resource);
        };
        if (translation.tables_binding && !tables) {
            const Bytes rows = translate::special_function_tables();
            put(tables.emplace(device, own_resource(rows.size())), rows);
        }
        if (translation.tables_binding) {
            bind(*translation.tables_binding, *tables);
        }
        bind(translation.status_binding.value(), *watches.back().status);
        return native;
    }

    const Pipeline& adapt(Dispatch& dispatch, std::span<const ImageObject> objects,
                          std::vector<DeviceResource*>& resources) {
        if (!modules.contains(dispatch.module)) {
            fail("its module is not loaded");
        }
        RecordedModule& module = modules.at(dispatch.module);
        const std::vector<ptx::Module>& all = parse(module);
        const auto owner = std::ranges::find_if(
            all, [&](const ptx::Module& each) { return each.find_kernel(dispatch.kernel) != nullptr; });
        if (owner == all.end()) {
            fail("its module's PTX has no kernel of that name");
        }
        if (const std::uint32_t needed = owner->find_kernel(dispatch.kernel)->argument_bytes;
            dispatch.arguments.size() < needed) {
            fail("it takes {} bytes of arguments, and is given {}", needed, dispatch.arguments.size());
        }
        reset_own_globals(module, *owner);
        const std::vector<translate::Range> ranges = ranges_of(module, resources);
        std::vector<Resource> described;
        std::ranges::transform(resources, std::back_inserter(described), &DeviceResource::resource);
        std::vector<ObjectHandle> handles;
        if (!module.narrow_handles.contains(dispatch.kernel)) {
            module.narrow_handles[dispatch.kernel] = translate::narrow_handles_of(*owner, dispatch.kernel);
        }
        translate::Request request =
            translate::request_for(dispatch.kernel, dispatch.shape, dispatch.arguments, described, objects,
                                   module.narrow_handles[dispatch.kernel], handles);
        if (module.straying_kernels.contains(dispatch.kernel)) {
            request.pointers.clear();
        }
        request.has_recorded_addresses = true;
        request.range_count = ranges.size();
        request.numerics = options.numerics;
        request.fuses_multiply_adds = module.is_fused;
        request.relaxed = relaxed;
        request.target = device_target();
        const TranslatedKernel& kernel = translated(module, *owner, request);

        if (watches.size() == statuses.size()) {
            statuses.emplace_back(device, own_resource(spare_offset + 16));
        }
        watches.push_back({&statuses[watches.size()], dispatch.shape, dispatch.module, dispatch.kernel});
        Bytes& block = dispatch.arguments;
        block.resize(kernel.translation.argument_bytes);
        append(block, watches.back().status->buffer().address() + spare_offset);
        append(block, shared_buffer_for(kernel.translation, dispatch.shape));
        append_windows(block, module, *owner, kernel.translation, ranges);
        for (const translate::Range& range : ranges) {
            append_range(block, range);
        }
        handles.emplace_back();
        for (const ObjectHandle handle : handles) {
            append(block, std::array<ObjectHandle, 2>{handle});
        }
        dispatch.native = bindings_for(kernel.translation, request, handles, resources);
        return kernel.shader->pipeline;
    }

    Device& device;
    PipelineCache& cache;
    Transfers& transfers;
    BackendOptions options;
    Relaxations relaxed;
    std::optional<translate::Target> target;
    std::uint64_t last_id = UINT64_MAX;
    std::map<ModuleId, RecordedModule> modules;
    std::optional<DeviceResource> tables;
    std::deque<DeviceResource> statuses;
    std::vector<Watch> watches;  // one for each translated dispatch of the plan
    std::list<Buffer> shared_buffers;
};

TranslatedKernels::TranslatedKernels(Device& device, PipelineCache& cache, Transfers& transfers,
                                     const BackendOptions& options, const Relaxations& relaxed)
    : state_(new State{device, cache, transfers, options, relaxed}) {}

TranslatedKernels::~TranslatedKernels() = default;

std::string TranslatedKernels::mode() {
    const Relaxations& relaxed = state_->relaxed;
    if (!relaxed.matrices) {
        return relaxed == Relaxations{} ? "" : ", " + mode_name(relaxed);
    }
    const translate::Matrices way = state_->device_target().matrices;
    return text(", {}; mma {}", mode_name(relaxed),
                way == translate::Matrices::as_fragments ? "in registers"
                : way == translate::Matrices::staged     ? "through shared memory"
                                                         : "stays exact, for want of cooperative matrices that fit");
}

void TranslatedKernels::load(const ModuleCode& code) {
    unload(code.id);
    state_->modules[code.id].code = code;
}

void TranslatedKernels::unload(ModuleId module) {
    state_->device.finish();
    state_->modules.erase(module);
}

void TranslatedKernels::initialise(DeviceResource& global) {
    const auto module = state_->modules.find(global.resource().module);
    if (module == state_->modules.end()) {
        return;
    }
    try {
        state_->parse(module->second);
    } catch (const Error&) {
        // Native shaders need no PTX, and the replay uploads the recorded value.
        return;
    }
    for (const ptx::Module& parsed : *module->second.parsed) {
        for (const ptx::Variable& variable : parsed.variables) {
            if (is_module_global(variable) && variable.name == global.resource().name) {
                state_->put(global, state_->initial_value(module->second, parsed, variable));
            }
        }
    }
}

void TranslatedKernels::start_plan() {
    state_->watches.clear();
    state_->shared_buffers.clear();
}

const Pipeline& TranslatedKernels::adapt(Dispatch& dispatch, std::span<const ImageObject> objects,
                                         std::vector<DeviceResource*>& resources) {
    try {
        return state_->adapt(dispatch, objects, resources);
    } catch (const LaunchFault&) {
        throw;
    } catch (const Refusal&) {
        throw;
    } catch (const Error& error) {
        refuse("{}; give this kernel a shader with --engine, or use another --backend", error.what());
    }
}

bool TranslatedKernels::check_faults(bool can_repeat) {
    std::string first;
    bool repeats = false;
    for (const auto& [resource, shape, module, kernel] : state_->watches) {
        translate::Status status;
        state_->transfers.read(*resource, 0, std::as_writable_bytes(std::span(&status, 1)));
        if (status.fault != 0) {
            if (can_repeat && translate::is_stray_access(status)) {
                repeats = state_->modules.at(module).straying_kernels.insert(kernel).second || repeats;
            }
            first = first.empty() ? translate::fault_text(status, shape) : first;
            state_->put(*resource, {});
        }
    }
    if (!first.empty() && !repeats) {
        throw LaunchFault(first, false);
    }
    return !repeats;
}

}  // namespace d4r::replay::vulkan
