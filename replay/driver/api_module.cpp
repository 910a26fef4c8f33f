// Entry points that load code (modules, libraries and JIT links) and look up its kernels and globals.
#include <cstdio>

#include "formats/files.h"
#include "formats/module/image.h"
#include "replay/driver/call.h"

namespace d4r::software {
namespace {

// A link's result is its inputs' PTX with this line between them, since there is no machine code to make.
constexpr std::string_view link_separator = "\n// d4r software driver: next link input\n";

class JitOptions {
public:
    JitOptions() = default;
    JitOptions(unsigned count, const CUjit_option* options, void** values) : options_(options, count), values_(values) {
        require(count == 0 || (options != nullptr && values != nullptr));
    }

    bool fuses_multiply_adds() const {
        void** level = find(CU_JIT_OPTIMIZATION_LEVEL);
        return level == nullptr || number_in(level) != 0;
    }

    // Empties the logs. Their sizes stay as they are, for a later step of a link to use.
    void begin() const {
        write_log(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
        write_log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, "");
    }

    [[noreturn]] void refuse(CUresult result, const std::string& message) const {
        write_log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, message);
        reject(result, message);
    }

private:
    static unsigned number_in(void** value) { return static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(*value)); }

    void** find(CUjit_option option) const {
        for (std::size_t index = 0; index < options_.size(); ++index) {
            if (options_[index] == option) {
                return &values_[index];
            }
        }
        return nullptr;
    }

    void write_log(CUjit_option buffer_option, CUjit_option size_option, const std::string& message) const {
        void** buffer = find(buffer_option);
        void** size = find(size_option);
        if (buffer != nullptr && size != nullptr && *buffer != nullptr) {
            std::snprintf(static_cast<char*>(*buffer), number_in(size), "%s", message.c_str());
        }
    }

    std::span<const CUjit_option> options_;
    void** values_ = nullptr;
};

// Left at the end of PTX that was linked or compiled without fusion, so that this holds wherever it is loaded.
constexpr std::string_view unfused_mark = "\n// d4r software driver: no fused multiply-adds\n";

Bytes contents_of_file(const char* path) {
    try {
        return read_file(&required(path));
    } catch (const Error& error) {
        reject(CUDA_ERROR_FILE_NOT_FOUND, error.what());
    }
}

ByteView image_from(const void* pointer) {
    require(pointer != nullptr);
    return image_at(pointer);
}

std::string ptx_in(const Call& call, ByteView image, const JitOptions& options) {
    std::optional<std::string> ptx;
    try {
        ptx = ptx_for(image, call.device.compute_capability);
        if (ptx && was_compiled_unfused(image, call.device.compute_capability)) {
            *ptx += unfused_mark;
        }
    } catch (const Error& error) {
        options.refuse(CUDA_ERROR_INVALID_IMAGE, error.what());
    }
    if (!ptx) {
        options.refuse(CUDA_ERROR_NO_BINARY_FOR_GPU,
                       "the module has machine code and no PTX; embed PTX (nvcc -gencode arch=compute_89,"
                       "code=compute_89) or use a real driver");
    }
    return std::move(*ptx);
}

std::shared_ptr<cpu::Program> compile(const Call& call, std::string_view ptx, const JitOptions& options) {
    const bool fuses = options.fuses_multiply_adds() && !ptx.ends_with(unfused_mark);
    std::vector<std::string> parts;
    for (std::size_t end = ptx.find(link_separator); end != std::string_view::npos; end = ptx.find(link_separator)) {
        parts.emplace_back(ptx.substr(0, end));
        ptx.remove_prefix(end + link_separator.size());
    }
    parts.emplace_back(ptx);
    try {
        return std::make_shared<cpu::Program>(parts, cpu::ProgramOptions{call.device.profile.numerics, fuses});
    } catch (const Error& error) {
        options.refuse(CUDA_ERROR_INVALID_PTX, text("cannot load the module: {}", error.what()));
    }
}

void free_globals(Device& device, const LoadedModule& module) {
    for (const auto& [name, global] : module.globals) {
        device.memory.free(global.address);
    }
}

void place_globals(Device& device, LoadedModule& module) {
    try {
        for (const cpu::GlobalVariable& variable : module.program->globals()) {
            const std::uint64_t size = std::max<std::uint64_t>(variable.size, 1);
            const std::uint64_t address =
                device.memory.allocate(MemoryKind::internal, size, module.owner, 0, variable.alignment).address;
            module.globals[variable.name] = {address, variable.size};
            module.program->place_global(variable.name, DeviceAddress{address});
        }
        for (const auto& [name, global] : module.globals) {
            module.program->initialize_global(name, {device.memory.bytes_at(global.address, 1).get(), global.size});
        }
    } catch (...) {
        free_globals(device, module);
        throw;
    }
}

CUmodule load(const Call& call, ByteView image, const JitOptions& options, const Context* owner) {
    options.begin();
    const auto module = std::make_shared<LoadedModule>();
    module->owner = owner;
    module->program = compile(call, ptx_in(call, image, options), options);
    place_globals(call.device, *module);
    for (const cpu::KernelInfo& info : module->program->kernels()) {
        module->functions[info.name] = call.device.functions.add(std::make_shared<Function>(Function{module, info}));
    }
    return call.device.modules.add(module);
}

CUlibrary load_library(const Call& call, ByteView image, const JitOptions& options) {
    CUmodule handle = load(call, image, options, nullptr);
    LoadedModule& module = *call.device.modules.at(handle);
    for (const auto& [name, function] : module.functions) {
        call.device.functions.at(function)->kernel =
            call.device.kernels.add(std::make_shared<Alias<CUfunction>>(Alias<CUfunction>{function}));
    }
    return module.library = call.device.libraries.add(std::make_shared<Alias<CUmodule>>(Alias<CUmodule>{handle}));
}

void unload(Call& call, CUmodule handle) {
    if (!call.thread.context_stack.empty()) {
        const std::shared_ptr<Context> context = call.thread.context_stack.back();
        call.wait(context, context->pending_work());
    }
    const std::shared_ptr<LoadedModule> module = call.device.modules.at(handle);
    for (const auto& [name, function] : module->functions) {
        if (CUkernel kernel = call.device.functions.at(function)->kernel) {
            call.device.kernels.remove(kernel);
        }
        call.device.functions.remove(function);
    }
    free_globals(call.device, *module);
    call.device.modules.remove(handle);
}

template <typename Value>
const Value& named_in(const std::map<std::string, Value, std::less<>>& values, const char* name) {
    const auto found = values.find(std::string_view(&required(name)));
    require(found != values.end(), CUDA_ERROR_NOT_FOUND);
    return found->second;
}

void answer_global(const LoadedModule& module, const char* name, CUdeviceptr* address, std::size_t* size) {
    require(address != nullptr || size != nullptr);
    const LoadedModule::Global global = named_in(module.globals, name);
    store_if_wanted(address, global.address);
    store_if_wanted(size, global.size);
}

const LoadedModule& module_of(const Call& call, CUlibrary library) {
    return *call.device.modules.at(call.device.libraries.at(library)->target);
}

JitOptions options_of(const Link& link) {
    return {static_cast<unsigned>(link.options.size()), link.options.data(), link.option_values};
}

void add_to_link(const Call& call, CUlinkState handle, CUjitInputType type, ByteView input) {
    Link& link = *call.device.links.at(handle);
    if (type != CU_JIT_INPUT_PTX && type != CU_JIT_INPUT_FATBINARY) {
        options_of(link).refuse(CUDA_ERROR_NOT_SUPPORTED,
                                "a link can take only PTX and fatbins with PTX; other inputs need a real driver");
    }
    link.inputs.push_back(ptx_in(call, input, options_of(link)));
}

}  // namespace

extern "C" {

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
    return serve([&](Call& call) {
        require(module != nullptr);
        *module = load(call, image_from(image), {count, options, values}, call.context().get());
    });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

CUresult cuModuleLoadFatBinary(CUmodule* module, const void* image) {
    return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
    return serve([&](Call& call) {
        require(module != nullptr);
        *module = load(call, contents_of_file(path), {}, call.context().get());
    });
}

CUresult cuModuleUnload(CUmodule module) {
    return serve([&](Call& call) {
        require(call.device.modules.at(module)->library == nullptr, CUDA_ERROR_NOT_PERMITTED);
        unload(call, module);
    });
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
    return serve([&](Call&) { required(mode) = CU_MODULE_EAGER_LOADING; });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    return serve([&](Call& call) { required(function) = named_in(call.device.modules.at(module)->functions, name); });
}

CUresult cuModuleGetFunctionCount(unsigned* count, CUmodule module) {
    return serve([&](Call& call) { required(count) = call.device.modules.at(module)->functions.size(); });
}

CUresult cuModuleEnumerateFunctions(CUfunction* functions, unsigned capacity, CUmodule module) {
    return serve([&](Call& call) {
        require(functions != nullptr);
        unsigned count = 0;
        for (const auto& [name, function] : call.device.modules.at(module)->functions) {
            if (count < capacity) {
                functions[count++] = function;
            }
        }
    });
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr* address, std::size_t* size, CUmodule module, const char* name) {
    return serve([&](Call& call) { answer_global(*call.device.modules.at(module), name, address, size); });
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* options, void** values, unsigned count,
                           CUlibraryOption* /*library_options*/, void** /*library_values*/,
                           unsigned /*library_count*/) {
    return serve([&](Call& call) {
        require(library != nullptr);
        *library = load_library(call, image_from(image), {count, options, values});
    });
}

CUresult cuLibraryLoadFromFile(CUlibrary* library, const char* path, CUjit_option* options, void** values,
                               unsigned count, CUlibraryOption* /*library_options*/, void** /*library_values*/,
                               unsigned /*library_count*/) {
    return serve([&](Call& call) {
        require(library != nullptr);
        *library = load_library(call, contents_of_file(path), {count, options, values});
    });
}

CUresult cuLibraryUnload(CUlibrary library) {
    return serve([&](Call& call) {
        unload(call, call.device.libraries.at(library)->target);
        call.device.libraries.remove(library);
    });
}

CUresult cuLibraryGetModule(CUmodule* module, CUlibrary library) {
    return serve([&](Call& call) {
        call.context();
        required(module) = call.device.libraries.at(library)->target;
    });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
    return serve([&](Call& call) {
        required(kernel) = call.device.functions.at(named_in(module_of(call, library).functions, name))->kernel;
    });
}

CUresult cuLibraryGetKernelCount(unsigned* count, CUlibrary library) {
    return serve([&](Call& call) { required(count) = module_of(call, library).functions.size(); });
}

CUresult cuLibraryEnumerateKernels(CUkernel* kernels, unsigned capacity, CUlibrary library) {
    return serve([&](Call& call) {
        require(kernels != nullptr);
        unsigned count = 0;
        for (const auto& [name, function] : module_of(call, library).functions) {
            if (count < capacity) {
                kernels[count++] = call.device.functions.at(function)->kernel;
            }
        }
    });
}

CUresult cuLibraryGetGlobal(CUdeviceptr* address, std::size_t* size, CUlibrary library, const char* name) {
    return serve([&](Call& call) {
        call.context();
        answer_global(module_of(call, library), name, address, size);
    });
}

CUresult cuLinkCreate_v2(unsigned count, CUjit_option* options, void** values, CUlinkState* state) {
    return serve([&](Call& call) {
        require(state != nullptr);
        call.context();
        JitOptions(count, options, values).begin();
        const auto link = std::make_shared<Link>();
        link->options.assign(options, options + count);
        link->option_values = values;
        *state = call.device.links.add(link);
    });
}

CUresult cuLinkAddData_v2(CUlinkState state, CUjitInputType type, void* data, std::size_t size, const char* /*name*/,
                          unsigned /*count*/, CUjit_option* /*options*/, void** /*values*/) {
    return serve([&](Call& call) {
        require(data != nullptr && size != 0);
        const bool is_text = type == CU_JIT_INPUT_PTX;
        add_to_link(call, state, type,
                    is_text ? ByteView(static_cast<std::byte*>(data), strnlen(static_cast<char*>(data), size))
                            : image_from(data));
    });
}

CUresult cuLinkAddFile_v2(CUlinkState state, CUjitInputType type, const char* path, unsigned /*count*/,
                          CUjit_option* /*options*/, void** /*values*/) {
    return serve([&](Call& call) { add_to_link(call, state, type, contents_of_file(path)); });
}

CUresult cuLinkComplete(CUlinkState state, void** image, std::size_t* size) {
    return serve([&](Call& call) {
        Link& link = *call.device.links.at(state);
        require(!link.inputs.empty());
        link.image.clear();
        for (const std::string& input : link.inputs) {
            link.image.append(link.image.empty() ? "" : link_separator).append(input);
        }
        if (!options_of(link).fuses_multiply_adds()) {
            link.image += unfused_mark;
        }
        compile(call, link.image, options_of(link));  // So that a missing symbol fails here, as it does on NVIDIA.
        store_if_wanted(image, link.image.data());
        store_if_wanted(size, link.image.size() + 1);
    });
}

CUresult cuLinkDestroy(CUlinkState state) {
    return serve([&](Call& call) { call.device.links.remove(state); });
}

}  // extern "C"

}  // namespace d4r::software
