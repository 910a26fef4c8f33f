// Loads and links modules, and turns recorded settings into the driver's.
#include "replay/cuda/module.h"

#include <algorithm>

#include "formats/driver/jit_options.h"
#include "formats/module/image.h"
#include "formats/module/outline.h"
#include "ptx/parser.h"

namespace d4r::replay::cuda {
namespace {

// The other attributes are hints, name the program's events, or let a launch start before the one in front of it has
// finished.
constexpr std::uint32_t shaping_attributes[] = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                                CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
                                                11};  // the preferred cluster size

constexpr std::uint32_t runtime_wrapper_magic = 0x466243B1;

bool is_among(std::span<const std::uint32_t> ids, std::uint32_t id) {
    return std::find(ids.begin(), ids.end(), id) != ids.end();
}

class JitArguments {
public:
    explicit JitArguments(const std::vector<Setting>& settings) {
        add(CU_JIT_ERROR_LOG_BUFFER, reinterpret_cast<std::uintptr_t>(log_.data()));
        add(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, log_.size() - 1);
        for (const Setting& setting : settings) {
            if (is_kept_jit_option(setting.id)) {
                add(setting.id, setting.value);
            }
        }
    }
    JitArguments(const JitArguments&) = delete;
    JitArguments& operator=(const JitArguments&) = delete;

    unsigned count() const { return options_.size(); }
    CUjit_option* options() { return options_.data(); }
    void** values() { return values_.data(); }

    // With the first line of the compiler's log, if it wrote one.
    std::string explain(const DriverError& error) const {
        const std::string_view log = log_.data();
        return log.empty() ? error.what() : text("{}: {}", error.what(), log.substr(0, log.find('\n')));
    }

private:
    void add(std::uint32_t option, std::uintptr_t value) {
        options_.push_back(static_cast<CUjit_option>(option));
        values_.push_back(reinterpret_cast<void*>(value));
    }

    std::array<char, 512> log_{};
    std::vector<CUjit_option> options_;
    std::vector<void*> values_;
};

// The driver takes a bare pointer, so it reads as far as a header says, or through a wrapper's pointer.
void check_safe_to_load(ByteView image) {
    if (image_kind(image) == ImageKind::fatbin) {
        fatbin_entries(image);
    } else if (image_kind(image) == ImageKind::cubin) {
        outline_cubin(image);
    } else if (image.size() >= sizeof runtime_wrapper_magic &&
               read_at<std::uint32_t>(image, 0) == runtime_wrapper_magic) {
        fail("it is a fatbin's wrapper without the fatbin");
    }
}

ByteView without_added_nul(const Bytes& image) {
    return ByteView(image).first(image.size() - 1);
}

}  // namespace

DeviceModule::DeviceModule(const Driver& driver, ModuleCode code, std::uint32_t compute_capability)
    : driver_(driver), code_(std::move(code)), compute_capability_(compute_capability) {
    code_.image.push_back({});  // The driver reads PTX up to a NUL.
    for (ModuleCode::Input& input : code_.link_inputs) {
        input.image.push_back({});
    }
    std::string failure = load_recorded(code_.image);
    if (!module_ && !code_.link_inputs.empty()) {
        failure = link_again();
    }
    if (!module_) {
        throw Refusal(text("module {} does not load on this device: {}", raw(code_.id), failure));
    }
}

std::string DeviceModule::load_recorded(const Bytes& image) {
    try {
        check_safe_to_load(without_added_nul(image));
    } catch (const Error& error) {
        return error.what();
    }
    return load(image.data());
}

std::string DeviceModule::load(const void* image) {
    JitArguments jit(code_.jit_options);
    try {
        CUmodule module = nullptr;
        if (driver_.has(EntryPoint::cuModuleLoadDataEx)) {
            D4R_CHECK(driver_, cuModuleLoadDataEx, &module, image, jit.count(), jit.options(), jit.values());
        } else {
            D4R_CHECK(driver_, cuModuleLoadData, &module, image);
        }
        module_ = {driver_, module};
        return {};
    } catch (const DriverError& error) {
        return jit.explain(error);
    }
}

std::string DeviceModule::link_again() {
    if (!driver_.has(EntryPoint::cuLinkCreate_v2) && code_.link_inputs.size() == 1) {
        return load_recorded(code_.link_inputs.front().image);
    }
    JitArguments jit(code_.jit_options);
    try {
        CUlinkState state = nullptr;
        D4R_CHECK(driver_, cuLinkCreate_v2, jit.count(), jit.options(), jit.values(), &state);
        const OwnedLink link(driver_, state);
        for (ModuleCode::Input& input : code_.link_inputs) {
            const std::size_t size = input.image.size() - (input.type == CU_JIT_INPUT_PTX ? 0 : 1);
            D4R_CHECK(driver_, cuLinkAddData_v2, state, static_cast<CUjitInputType>(input.type), input.image.data(),
                      size, "input", 0, nullptr, nullptr);
        }
        void* image = nullptr;
        std::size_t size = 0;
        D4R_CHECK(driver_, cuLinkComplete, state, &image, &size);
        return load(image);
    } catch (const DriverError& error) {
        return "linking it again: " + jit.explain(error);
    }
}

CUdeviceptr DeviceModule::address_of_global(const Resource& global) const {
    CUdeviceptr address = 0;
    std::size_t size = 0;
    const CUresult result =
        D4R_CALL(driver_, cuModuleGetGlobal_v2, &address, &size, module_.get(), global.name.c_str());
    if (result != CUDA_SUCCESS) {
        throw Refusal(text("{} is not in module {} as this driver loads it: {}", name_of(global), raw(code_.id),
                           driver_.describe(result)));
    }
    if (size < global.size) {
        throw Refusal(text("{} has {} bytes here, and had {} when recorded", name_of(global), size, global.size));
    }
    return address;
}

CUfunction DeviceModule::function(const std::string& kernel) const {
    CUfunction function = nullptr;
    const CUresult result = D4R_CALL(driver_, cuModuleGetFunction, &function, module_.get(), kernel.c_str());
    if (result != CUDA_SUCCESS) {
        throw Refusal(text("the kernel does not load from module {}: {}", raw(code_.id), driver_.describe(result)));
    }
    return function;
}

KernelFlow DeviceModule::trace(const std::string& kernel) {
    if (!parsed_) {
        std::vector<ByteView> images;
        for (const ModuleCode::Input& input : code_.link_inputs) {
            if (input.type == CU_JIT_INPUT_PTX || input.type == CU_JIT_INPUT_FATBINARY) {
                images.push_back(without_added_nul(input.image));
            }
        }
        if (code_.link_inputs.empty()) {
            images.push_back(without_added_nul(code_.image));
        }
        std::vector<ptx::Module> modules;
        for (const ByteView image : images) {
            if (const std::optional<std::string> source = ptx_for(image, compute_capability_)) {
                modules.push_back(ptx::parse_module(*source));
            }
        }
        parsed_ = std::move(modules);
    }
    for (const ptx::Module& module : *parsed_) {
        if (const ptx::Function* function = module.find_kernel(kernel)) {
            if (const std::optional<ptx::Problem> problem = ptx::first_problem(module, *function)) {
                fail("line {}: {}", problem->line, problem->message);
            }
            return {ptx::trace_arguments(module, *function)};
        }
    }
    return {.obstacle = "the kernel has no PTX"};
}

const KernelFlow& DeviceModule::flow_of(const std::string& kernel) {
    if (!flows_.contains(kernel)) {
        try {
            flows_[kernel] = trace(kernel);
        } catch (const Error& error) {
            flows_[kernel] = {.obstacle = text("the kernel's PTX cannot be analysed ({})", error.what())};
        }
    }
    return flows_.at(kernel);
}

std::size_t argument_bytes_taken(const Driver& driver, CUfunction function, const Dispatch& dispatch) {
    std::size_t end = 0;
    std::size_t offset = 0;
    std::size_t size = 0;
    CUresult result = CUDA_SUCCESS;
    for (std::size_t index = 0; result == CUDA_SUCCESS && index <= dispatch.arguments.size(); ++index) {
        end = std::max(end, offset + size);
        result = D4R_CALL(driver, cuFuncGetParamInfo, function, index, &offset, &size);
    }
    if (result != CUDA_ERROR_INVALID_VALUE) {  // which is how the driver says that the list has ended
        const std::vector<Parameter>& recorded = dispatch.parameters;
        end = recorded.empty() ? dispatch.arguments.size() : recorded.back().offset + recorded.back().size;
    }
    return std::min(end, dispatch.arguments.size());
}

void configure_function(const Driver& driver, CUfunction function, const Dispatch& dispatch) {
    constexpr CUfunction_attribute shared_limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    for (const Setting& setting : dispatch.function_attributes) {
        const auto attribute = static_cast<CUfunction_attribute>(setting.id);
        const CUresult result =
            D4R_CALL(driver, cuFuncSetAttribute, function, attribute, static_cast<int>(setting.value));
        // Libraries ask for all the shared memory that their device has. Only what the launch uses has to be there.
        if (attribute != shared_limit && attribute != CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT &&
            attribute != CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE) {
            driver.check(EntryPoint::cuFuncSetAttribute, result);
        }
    }
    int limit = 0;
    const int needed = static_cast<int>(dispatch.shape.dynamic_shared_bytes);
    if (needed != 0 && D4R_CALL(driver, cuFuncGetAttribute, &limit, shared_limit, function) == CUDA_SUCCESS &&
        limit < needed) {
        D4R_CHECK(driver, cuFuncSetAttribute, function, shared_limit, needed);
    }
}

void launch_dispatch(const Driver& driver, CUfunction function, const Dispatch& dispatch, ByteView arguments) {
    std::vector<CUlaunchAttribute> attributes;
    for (const LaunchAttribute& recorded : dispatch.attributes) {
        if (is_among(shaping_attributes, recorded.id)) {
            CUlaunchAttribute& attribute = attributes.emplace_back();
            attribute.id = static_cast<CUlaunchAttributeID>(recorded.id);
            std::copy_n(recorded.value.begin(), std::min(recorded.value.size(), sizeof attribute.value),
                        reinterpret_cast<std::byte*>(&attribute.value));
        }
    }
    const auto& [grid, block, shared_bytes, cooperative] = dispatch.shape;
    if (cooperative) {
        CUlaunchAttribute& attribute = attributes.emplace_back();
        attribute.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
        attribute.value.cooperative = 1;
    }
    ExtraArguments extra(arguments);
    if (attributes.empty()) {
        D4R_CHECK(driver, cuLaunchKernel, function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes,
                  nullptr, nullptr, extra.get());
        return;
    }
    const CUlaunchConfig configuration{
        grid.x,  grid.y,       grid.z,  block.x,           block.y,
        block.z, shared_bytes, nullptr, attributes.data(), static_cast<unsigned>(attributes.size())};
    D4R_CHECK(driver, cuLaunchKernelEx, &configuration, function, nullptr, extra.get());
}

}  // namespace d4r::replay::cuda
