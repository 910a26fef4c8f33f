// Follows module loads, and finds kernels' parameters and modules' globals.
#include "capture/recorder/modules.h"

#include "formats/driver/jit_options.h"
#include "formats/module/image.h"

namespace d4r::capture {
namespace {

std::size_t hash_of_image(ByteView image) {
    return std::hash<std::string_view>()(characters_of(image));
}

const ModuleOutline& outline_of(ModuleState& module, std::uint32_t capability) {
    if (module.outline) {
        return *module.outline;
    }
    return module.outline.emplace(outline_module(module.loaded->image, capability));
}

// Nothing if the driver cannot say: the queries came with CUDA 12.4, and ZLUDA lacks them.
std::optional<std::vector<Parameter>> query_parameters(const Driver& driver, const void* handle, bool is_kernel) {
    void* function = const_cast<void*>(handle);
    for (std::vector<Parameter> parameters;;) {
        std::size_t offset = 0;
        std::size_t size = 0;
        const std::size_t next = parameters.size();
        const CUresult result =
            is_kernel ? D4R_CALL(driver, cuKernelGetParamInfo, static_cast<CUkernel>(function), next, &offset, &size)
                      : D4R_CALL(driver, cuFuncGetParamInfo, static_cast<CUfunction>(function), next, &offset, &size);
        if (result != CUDA_SUCCESS) {
            return result == CUDA_ERROR_INVALID_VALUE ? std::optional(parameters) : std::nullopt;
        }
        // A reference to an image has no bytes, and a cubin gives it the offset 65,535.
        if (size == 0) {
            offset = parameters.empty() ? 0 : parameters.back().offset + parameters.back().size;
        }
        parameters.push_back({static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(size)});
    }
}

}  // namespace

std::vector<Setting> code_options(unsigned count, const CUjit_option* options, void* const* values) {
    std::vector<Setting> settings;
    for (unsigned index = 0; index < count; ++index) {
        if (is_kept_jit_option(options[index])) {
            settings.push_back({static_cast<std::uint32_t>(options[index]),
                                static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(values[index]))});
        }
    }
    return settings;
}

void ModuleTable::add(ModuleState state, ByteView image, std::vector<Setting> jit_options) {
    const void* handle = state.library != nullptr ? static_cast<const void*>(state.library) : state.module;
    remove(handle);
    state.loaded = std::make_shared<LoadedModule>(
        LoadedModule{.id = ModuleId{++last_id_}, .image = copy_of(image), .jit_options = std::move(jit_options)});
    const auto link = completed_links_.empty() ? completed_links_.end() : completed_links_.find(hash_of_image(image));
    if (link != completed_links_.end()) {
        state.loaded->link = link->second;
        state.loaded->jit_options = link->second->jit_options;
    }
    modules_[handle] = std::make_shared<ModuleState>(std::move(state));
}

void ModuleTable::add_alias(CUmodule module, CUlibrary library) {
    if (const auto state = find_module(library)) {
        modules_[module] = state;
    }
}

void ModuleTable::add_kernel(const void* kernel, const void* owner, const std::string& name, bool is_library_kernel) {
    KnownKernel& known = kernels_[kernel];
    const auto module = find_module(owner);
    // Some programs look a kernel up before every launch; what was learnt of it still holds then.
    if (known.module != module || known.name != name) {
        known = {.module = module, .name = name, .is_library_kernel = is_library_kernel};
    }
}

void ModuleTable::add_function(CUfunction function, CUkernel kernel) {
    if (const KnownKernel* known = find_kernel(kernel);
        known != nullptr && (known->module || !kernels_.contains(function))) {
        kernels_[function] = {.module = known->module, .name = known->name, .parameters = known->parameters};
    }
}

void ModuleTable::remove(const void* owner) {
    const auto state = find_module(owner);
    if (!state) {
        return;
    }
    resources_.remove_globals_of(*state->loaded);
    std::erase_if(kernels_, [&](const auto& entry) { return entry.second.module == state; });
    std::erase_if(modules_, [&](const auto& entry) { return entry.second == state; });
}

void ModuleTable::remove_context(CUcontext context) {
    const auto is_gone = [context](const std::shared_ptr<ModuleState>& module) {
        return module && module->context == context;
    };
    std::erase_if(kernels_, [&](const auto& entry) { return is_gone(entry.second.module); });
    std::erase_if(modules_, [&](const auto& entry) { return is_gone(entry.second); });
    for (const auto& [handle, module] : modules_) {
        std::erase_if(module->globals, [&](const auto& entry) { return entry.first.first == context; });
    }
}

std::shared_ptr<ModuleState> ModuleTable::find_module(const void* owner) const {
    const auto found = modules_.find(owner);
    return found == modules_.end() ? nullptr : found->second;
}

// A graph's node names the CUfunction of a CUkernel, in a module that the program never asked for. Only libraries that
// have a kernel of this name are asked for theirs, since asking loads a library.
void ModuleTable::learn_owner_of(CUmodule module, const std::string& kernel_name) {
    for (auto next = kernels_.begin(); next != kernels_.end() && !modules_.contains(module); ++next) {
        const KnownKernel& known = next->second;
        CUmodule candidate = nullptr;
        if (known.is_library_kernel && known.module && known.name == kernel_name &&
            D4R_CALL(driver_, cuLibraryGetModule, &candidate, known.module->library) == CUDA_SUCCESS) {
            modules_[candidate] = known.module;
        }
    }
}

KnownKernel* ModuleTable::find_kernel(const void* handle) {
    if (KnownKernel* known = known_kernel(handle)) {
        return known;
    }
    if (handle != nullptr) {
        auto* kernel = static_cast<CUkernel>(const_cast<void*>(handle));
        auto* function = static_cast<CUfunction>(const_cast<void*>(handle));
        CUlibrary library = nullptr;
        CUmodule module = nullptr;
        const char* name = nullptr;
        if (D4R_CALL(driver_, cuFuncGetModule, &module, function) == CUDA_SUCCESS &&
            D4R_CALL(driver_, cuFuncGetName, &name, function) == CUDA_SUCCESS) {
            learn_owner_of(module, name);
            add_kernel(handle, module, name, false);
        } else if (D4R_CALL(driver_, cuKernelGetLibrary, &library, kernel) == CUDA_SUCCESS &&
                   D4R_CALL(driver_, cuKernelGetName, &name, kernel) == CUDA_SUCCESS) {
            add_kernel(handle, library, name, true);
        }
    }
    return known_kernel(handle);
}

const std::vector<Parameter>& ModuleTable::parameters_of(KnownKernel& kernel, const void* handle,
                                                         std::uint32_t capability) {
    if (!kernel.parameters) {
        kernel.parameters = query_parameters(driver_, handle, kernel.is_library_kernel);
    }
    if (kernel.parameters) {
        return *kernel.parameters;
    }
    if (kernel.module) {
        const auto& kernels = outline_of(*kernel.module, capability).kernels;
        if (const auto found = kernels.find(kernel.name); found != kernels.end()) {
            return kernel.parameters.emplace(found->second);
        }
    }
    fail("neither the driver nor the module tells the sizes of its parameters");
}

std::vector<ResourcePointer> ModuleTable::globals_of(ModuleState& module, CUcontext context, std::uint32_t capability) {
    std::vector<ResourcePointer> globals;
    for (const GlobalOutline& global : outline_of(module, capability).globals) {
        if (ResourcePointer resource = find_global(module, context, global.name)) {
            globals.push_back(std::move(resource));
        }
    }
    return globals;
}

ResourcePointer ModuleTable::find_global(ModuleState& module, CUcontext context, const std::string& name) {
    if (const auto known = module.globals.find({context, name}); known != module.globals.end()) {
        return known->second;
    }
    CUdeviceptr address = 0;
    std::size_t size = 0;
    const CUresult result = module.library != nullptr
                                ? D4R_CALL(driver_, cuLibraryGetGlobal, &address, &size, module.library, name.c_str())
                                : D4R_CALL(driver_, cuModuleGetGlobal_v2, &address, &size, module.module, name.c_str());
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_FOUND) {
        fail("the address of the global {} is unknown: {}", name, driver_.describe(result));
    }
    ResourcePointer& global = module.globals[{context, name}];
    if (result == CUDA_SUCCESS && size != 0) {
        const Resource record{.kind = ResourceKind::module_global,
                              .size = size,
                              .address = DeviceAddress{address},
                              .module = module.loaded->id,
                              .name = name};
        global = resources_.add_buffer({.record = record, .context = context, .module = module.loaded});
    }
    return global;
}

void ModuleTable::start_link(CUlinkState state, std::vector<Setting> jit_options) {
    open_links_[state] = {.jit_options = std::move(jit_options)};
}

void ModuleTable::add_to_link(CUlinkState state, LinkSource source) {
    open_links_[state].sources.push_back(std::move(source));
}

void ModuleTable::complete_link(CUlinkState state, ByteView image) {
    completed_links_[hash_of_image(image)] = std::make_shared<const Link>(open_links_[state]);
}

void ModuleTable::end_link(CUlinkState state) {
    open_links_.erase(state);
}

}  // namespace d4r::capture
