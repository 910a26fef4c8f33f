// A loaded program: its kernels and variables, the kernels decoded so far, and the checks before a launch.
#include <algorithm>
#include <mutex>

#include "replay/cpu/decoder.h"
#include "replay/cpu/executor.h"
#include "replay/cpu/grid.h"
#include "replay/cpu/observer.h"
#include "replay/cpu/suspects.h"
#include "replay/cpu/windows.h"

namespace d4r::cpu {
namespace {

constexpr std::uint32_t most_threads = 1024;
constexpr Dimensions largest_block{1024, 1024, 64};
constexpr Dimensions largest_grid{INT32_MAX, 65535, 65535};

std::string size_text(const Dimensions& size) {
    return text("{}x{}x{}", size.x, size.y, size.z);
}

bool is_within(const Dimensions& size, const Dimensions& limit) {
    return size.x >= 1 && size.y >= 1 && size.z >= 1 && size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}

KernelInfo describe_kernel(const Linker& linker, std::uint32_t id) {
    const LinkedFunction& linked = linker.functions()[id];
    const ptx::Function& kernel = *linked.function;
    KernelInfo info{.name = std::string(kernel.name), .static_shared_bytes = linker.reach(id).static_shared_bytes};
    for (const ptx::Operand& parameter : kernel.parameters) {
        const ptx::Variable& variable = linker.module(linked.module).variables[parameter.index];
        info.parameters.push_back({variable.argument_offset, static_cast<std::uint32_t>(variable.size)});
    }
    if (const auto& limit = kernel.required_block ? kernel.required_block : kernel.maximum_block) {
        info.max_threads = std::min<std::uint64_t>(limit->volume(), most_threads);
    }
    return info;
}

void check_launch(const KernelInfo& info, const ptx::Function& kernel, const LaunchShape& shape, ByteView arguments,
                  const RunOptions& options) {
    if (!is_within(shape.grid, largest_grid)) {
        fail("a grid of {} is not within 1x1x1 and {}", size_text(shape.grid), size_text(largest_grid));
    }
    if (!is_within(shape.block, largest_block) || shape.block.volume() > info.max_threads) {
        fail("{} cannot run in blocks of {}: it takes 1 to {} threads, and at most {} along z", info.name,
             size_text(shape.block), info.max_threads, largest_block.z);
    }
    if (kernel.required_block && *kernel.required_block != shape.block) {
        fail("{} needs blocks of {} (.reqntid), not {}", info.name, size_text(*kernel.required_block),
             size_text(shape.block));
    }
    if (!fits_within(info.static_shared_bytes, shape.dynamic_shared_bytes, most_shared_bytes)) {
        fail("{} static and {} dynamic bytes of shared memory are more than a block's {}", info.static_shared_bytes,
             shape.dynamic_shared_bytes, most_shared_bytes);
    }
    if (arguments.size() < kernel.argument_bytes) {
        fail("{} takes {} of arguments, and was given {}", info.name, counted(kernel.argument_bytes, "byte"),
             arguments.size());
    }
    for (const Dimensions& block : options.only_blocks) {
        if (block.x >= shape.grid.x || block.y >= shape.grid.y || block.z >= shape.grid.z) {
            fail("block ({}, {}, {}) is outside the grid of {}", block.x, block.y, block.z, size_text(shape.grid));
        }
    }
}

}  // namespace

struct Program::State {
    struct Kernel {
        std::uint32_t id = 0;
        std::uint32_t info = 0;
        std::mutex mutex;
        std::array<std::unique_ptr<const Code>, 4> variants;
    };

    State(const std::vector<std::string>& ptx_modules, const ProgramOptions& chosen)
        : linker(ptx_modules), options(chosen), addresses(linker.globals().size()) {}

    Kernel& kernel_named(std::string_view name) {
        const auto found = kernels.find(name);
        if (found == kernels.end()) {
            fail("the module has no kernel named {}", name);
        }
        return found->second;
    }

    std::uint32_t global_named(std::string_view name) const {
        const auto found = globals.find(name);
        if (found == globals.end()) {
            fail("the module has no variable named {}", name);
        }
        return found->second;
    }

    const Code& code_of(Kernel& kernel, Instrumentation instrumentation) const {
        const std::lock_guard lock(kernel.mutex);
        auto& variant = kernel.variants[(instrumentation.checked ? 1 : 0) + (instrumentation.observed ? 2 : 0)];
        if (!variant) {
            variant = decode_kernel(linker, kernel.id, options, instrumentation);
        }
        return *variant;
    }

    DeviceAddress placed_address(std::uint32_t global) const {
        if (addresses[global] == DeviceAddress{}) {
            fail("the module's variable {} has been given no memory", linker.globals()[global].name);
        }
        return addresses[global];
    }

    std::uint64_t initial_address(std::uint32_t module, const ptx::AddressInitializer& initializer) const {
        if (initializer.is_function) {
            return linker.function_address(linker.function_id(module, initializer.target));
        }
        const LinkedVariable& target = linker.variables()[linker.variable_id(module, initializer.target)];
        if (target.global == ptx::no_index) {
            fail("line {}: an initialiser needs the address of {}, which is not a defined .global or .const variable",
                 target.variable->line, target.variable->name);
        }
        return raw(placed_address(target.global));
    }

    Linker linker;
    ProgramOptions options;
    std::vector<DeviceAddress> addresses;
    std::vector<KernelInfo> infos;
    std::unordered_map<std::string_view, Kernel> kernels;
    std::unordered_map<std::string_view, std::uint32_t> globals;
    Heap heap;
};

Program::Program(const std::vector<std::string>& ptx_modules, const ProgramOptions& options)
    : state_(std::make_unique<State>(ptx_modules, options)) {
    const Linker& linker = state_->linker;
    for (std::uint32_t id = 0; id < linker.functions().size(); ++id) {
        const ptx::Function& function = *linker.functions()[id].function;
        if (function.is_kernel && function.is_defined && !state_->kernels.contains(function.name)) {
            State::Kernel& kernel = state_->kernels[function.name];
            kernel.id = id;
            kernel.info = static_cast<std::uint32_t>(state_->infos.size());
            state_->infos.push_back(describe_kernel(linker, id));
        }
    }
    for (std::uint32_t index = 0; index < linker.globals().size(); ++index) {
        state_->globals[linker.globals()[index].name] = index;
    }
}

Program::~Program() = default;

const std::vector<GlobalVariable>& Program::globals() const {
    return state_->linker.globals();
}

void Program::place_global(std::string_view name, DeviceAddress address) {
    state_->addresses[state_->global_named(name)] = address;
}

void Program::initialize_global(std::string_view name, MutableByteView bytes) const {
    const LinkedVariable& linked = state_->linker.variable_of_global(state_->global_named(name));
    const ptx::Variable& variable = *linked.variable;
    const MutableByteView own = slice(bytes, 0, variable.size);
    std::fill(std::copy(variable.initializer.begin(), variable.initializer.end(), own.begin()), own.end(),
              std::byte{0});
    for (const ptx::AddressInitializer& initializer : variable.addresses) {
        const std::uint64_t value =
            (state_->initial_address(linked.module, initializer) + initializer.addend) >> initializer.shift;
        std::memcpy(slice(own, initializer.offset, initializer.size).data(), &value, initializer.size);
    }
}

void Program::adopt_function_addresses(std::string_view name, ByteView initial_value) {
    Linker& linker = state_->linker;
    const LinkedVariable& linked = linker.variable_of_global(state_->global_named(name));
    for (const ptx::AddressInitializer& word : linked.variable->addresses) {
        if (word.is_function && word.size == sizeof(std::uint64_t) && word.addend == 0 &&
            fits_within(word.offset, word.size, initial_value.size())) {
            if (const auto address = read_at<std::uint64_t>(initial_value, word.offset); address != 0) {
                linker.place_function(linker.function_id(linked.module, word.target), address);
            }
        }
    }
}

const std::vector<KernelInfo>& Program::kernels() const {
    return state_->infos;
}

const KernelInfo* Program::find_kernel(std::string_view name) const {
    const auto found = state_->kernels.find(name);
    return found == state_->kernels.end() ? nullptr : &state_->infos[found->second.info];
}

void Program::prepare(std::string_view kernel) const {
    state_->code_of(state_->kernel_named(kernel), {});
}

std::vector<std::string> Program::suspects(std::string_view kernel) const {
    return suspects_in(state_->linker, state_->kernel_named(kernel).id, state_->options);
}

RunResult Program::run(std::string_view kernel, const LaunchShape& given, ByteView arguments,
                       const AddressSpace& memory, const RunOptions& options) const {
    State::Kernel& chosen = state_->kernel_named(kernel);
    const bool observed = options.observer != nullptr && options.observer->watches_instructions();
    const Code& code = state_->code_of(chosen, {options.check, observed});
    LaunchShape shape = given;
    // NVIDIA's driver takes a block of one thread to mean the one that the kernel requires.
    if (shape.block == Dimensions{}) {
        shape.block = code.kernel().source->required_block.value_or(shape.block);
    }
    check_launch(state_->infos[chosen.info], *code.kernel().source, shape, arguments, options);
    for (const Preset& preset : code.presets) {
        if (preset.kind == Preset::Kind::global) {
            state_->placed_address(preset.index);
        }
    }
    LaunchState launch{code, shape, memory, options, copy_of(arguments), state_->addresses, state_->heap};
    return run_grid(launch);
}

}  // namespace d4r::cpu
