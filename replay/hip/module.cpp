// Loads a module, and checks launches against it: AMD's runtime trusts them, and a wrong one takes the process down.
#include "replay/hip/module.h"

#include "replay/hip/figures.h"

namespace d4r::replay::hip {
namespace {

void keep_worst(KernelFigures& worst, const KernelFigures& other) {
    for (const auto field : {&KernelFigures::registers, &KernelFigures::scalar_registers, &KernelFigures::shared_bytes,
                             &KernelFigures::spill_bytes}) {
        worst.*field = std::max(worst.*field, other.*field);
    }
    worst.waves_per_simd = std::min(worst.waves_per_simd, other.waves_per_simd);
    worst.occupancy = std::min(worst.occupancy, other.occupancy);
}

// AMD's dispatch packet counts a grid in threads, in 32 bits along each axis.
void check_thread_counts(const Phase& phase) {
    const Dimensions& grid = phase.shape.grid;
    const Dimensions& block = phase.shape.block;
    const std::uint64_t threads =
        std::max({std::uint64_t{grid.x} * block.x, std::uint64_t{grid.y} * block.y, std::uint64_t{grid.z} * block.z});
    if (threads > UINT32_MAX) {
        fail(
            "{} is launched with {} threads along one axis, and HIP takes fewer than 2^32; give the entry a grid of "
            "its own",
            phase.kernel, threads);
    }
}

}  // namespace

DeviceModule::DeviceModule(Device& device, ByteView image) : device_(device) {
    const std::string target = device.target();
    if (device.is_amd()) {
        image_ = unbundle(image, target);
        code_object_ = read_code_object(image_);
        if (code_object_->target != target && !code_object_->target.ends_with("-generic")) {
            fail("the code object is for {}, and the device is a {}; compile it with --offload-arch={}",
                 code_object_->target, target, target);
        }
    } else if (is_amd_code(image)) {
        fail("an AMD code object cannot run on HIP's NVIDIA platform; give the engine its .hip source");
    } else {
        outline_ = outline_module(image, std::atoi(target.c_str() + target.find('_') + 1));
        image_ = copy_of(image);
        image_.emplace_back();  // PTX is read up to a NUL.
    }
    module_ = device.create(HandleKind::module, &Runtime::load_module, image_.data());
}

bool DeviceModule::has_kernel(const std::string& name) const {
    return code_object_ ? code_object_->find_kernel(name) != nullptr : outline_.kernels.contains(name);
}

DeviceRange DeviceModule::variable(const std::string& name) const {
    const bool exists = code_object_ ? code_object_->variables.contains(name)
                                     : std::any_of(outline_.globals.begin(), outline_.globals.end(),
                                                   [&](const GlobalOutline& global) { return global.name == name; });
    DeviceRange range;
    if (exists) {
        check(device_.runtime().find_global(range.start, range.size, module_.get(), name.c_str()));
    }
    return range;
}

DeviceModule::Kernel& DeviceModule::kernel(const std::string& name) {
    if (const auto known = kernels_.find(name); known != kernels_.end()) {
        return known->second;
    }
    if (!has_kernel(name)) {
        fail("the module has no kernel {}; declare it extern \"C\", or name the entry point in the manifest", name);
    }
    const auto word = [this](const std::string& variable_name) {
        std::uint32_t value = 0;
        const DeviceRange range = variable(variable_name);
        if (range.size == sizeof value) {
            device_.read(std::as_writable_bytes(std::span(&value, 1)), range.start);
        } else if (range.size != 0) {
            fail("{} has {} bytes; it must be a u32", variable_name, range.size);
        }
        return value;
    };
    const Contract contract(name, {[this](const std::string& other) { return has_kernel(other); }, word});
    return kernels_.emplace(name, Kernel{contract, PrepCache(contract.key_slots())}).first->second;
}

std::uint64_t DeviceModule::argument_bytes(const std::string& name) const {
    if (code_object_) {
        return code_object_->find_kernel(name)->argument_bytes;
    }
    const std::vector<Parameter>& parameters = outline_.kernels.at(name);
    return parameters.empty() ? 0 : parameters.back().offset + parameters.back().size;
}

Step DeviceModule::step_for(const Phase& phase, ByteView arguments) const {
    // A struct may end in padding that the recorded block does not have.
    constexpr std::uint64_t largest_alignment = 16;
    const std::uint64_t taken = argument_bytes(phase.kernel);
    if (taken > round_up(arguments.size(), largest_alignment)) {
        fail("{} takes {} bytes of arguments, and the launch has {}", phase.kernel, taken, arguments.size());
    }
    if (code_object_) {
        const std::uint64_t most = code_object_->find_kernel(phase.kernel)->largest_workgroup;
        if (const Dimensions& block = phase.shape.block; block.volume() > most) {
            fail(
                "{} is launched in blocks of {}x{}x{}, and was compiled for at most {} threads; raise its "
                "__launch_bounds__",
                phase.kernel, block.x, block.y, block.z, most);
        }
        check_thread_counts(phase);
    }
    Step step{.phase = phase, .arguments = copy_of(arguments)};
    step.arguments.resize(taken);
    check(device_.runtime().find_function(step.function, module_.get(), phase.kernel.c_str()));
    return step;
}

KernelFigures DeviceModule::figures_from_driver(const Phase& phase) const {
    Handle function = 0;
    FunctionInfo info;
    check(device_.runtime().find_function(function, module_.get(), phase.kernel.c_str()));
    check(device_.runtime().describe_function(function, phase.shape, info));
    const std::uint64_t threads = info.resident_blocks * round_up(phase.shape.block.volume(), device_.info().warp_size);
    return {.registers = info.registers,
            .shared_bytes = info.shared_bytes + phase.shape.dynamic_shared_bytes,
            .spill_bytes = info.local_bytes,
            .occupancy = static_cast<double>(threads) / device_.info().threads_per_multiprocessor};
}

KernelFigures DeviceModule::figures(const Dispatch& dispatch) {
    std::vector<KernelFigures> all;
    if (code_object_) {
        for (const HipKernelFigures& each : hip_figures(image_, dispatch.kernel, dispatch.shape)) {
            all.push_back(each.figures);
        }
    } else {
        const Contract& contract = kernel(dispatch.kernel).contract;
        for (const Phase& phase : contract.phases(dispatch.shape)) {
            all.push_back(figures_from_driver(phase));
        }
        if (contract.prep()) {
            all.push_back(figures_from_driver(*contract.prep()));
        }
    }
    KernelFigures worst = all.front();
    for (const KernelFigures& each : all) {
        keep_worst(worst, each);
    }
    return worst;
}

}  // namespace d4r::replay::hip
