// Entry points that launch kernels: the checks made at once, and the run on the stream's thread.
#include <algorithm>
#include <cstdio>

#include "replay/driver/graphs.h"

namespace d4r::software {
namespace {

bool is_within(const Dimensions& size, const Dimensions& largest) {
    return size.x != 0 && size.y != 0 && size.z != 0 && size.x <= largest.x && size.y <= largest.y &&
           size.z <= largest.z;
}

void check_shape(const Function& function, const LaunchShape& shape) {
    require(is_within(shape.grid, largest_grid) && is_within(shape.block, largest_block));
    require(shape.block.volume() <= function.info.max_threads);
    require(shape.dynamic_shared_bytes <= static_cast<std::uint32_t>(function.dynamic_shared_limit()));
    if (shape.cooperative) {
        const std::uint64_t resident = function.resident_blocks(shape.block.volume(), shape.dynamic_shared_bytes);
        require(shape.grid.volume() <= resident * multiprocessor_count, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    }
}

ByteView block_in_extra(void** extra) {
    const void* buffer = nullptr;
    const std::size_t* size = nullptr;
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            buffer = extra[1];
        } else {
            require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
            size = static_cast<const std::size_t*>(extra[1]);
        }
    }
    return buffer == nullptr ? ByteView() : ByteView(static_cast<const std::byte*>(buffer), required(size));
}

Bytes argument_block(const std::vector<Parameter>& parameters, void** values, void** extra) {
    // Whatever its manual says, NVIDIA's driver takes pointers together with an empty list.
    if (values != nullptr && extra != nullptr) {
        require(*extra == CU_LAUNCH_PARAM_END);
        extra = nullptr;
    }
    Bytes block(parameters.empty() ? 0 : parameters.back().offset + parameters.back().size);
    if (extra != nullptr) {
        const ByteView given = block_in_extra(extra);
        // NVIDIA's driver takes a block that is too short, but not one with padding after the last parameter.
        require(!given.empty() || block.empty());
        if (given.size() > block.size()) {
            reject(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
                   text("a launch passes {} bytes of arguments to a kernel that takes {}", given.size(), block.size()));
        }
        std::copy(given.begin(), given.end(), block.begin());
        return block;
    }
    for (std::size_t index = 0; index < parameters.size(); ++index) {
        require(values != nullptr && values[index] != nullptr);
        std::memcpy(block.data() + parameters[index].offset, values[index], parameters[index].size);
    }
    return block;
}

CUresult result_of_fault(cpu::KernelFault::Kind kind) {
    using Kind = cpu::KernelFault::Kind;
    switch (kind) {
        case Kind::illegal_address: return CUDA_ERROR_ILLEGAL_ADDRESS;
        case Kind::misaligned_address: return CUDA_ERROR_MISALIGNED_ADDRESS;
        case Kind::illegal_instruction: return CUDA_ERROR_ILLEGAL_INSTRUCTION;
        case Kind::assertion: return CUDA_ERROR_ASSERT;
        case Kind::deadlock:
        case Kind::timeout: return CUDA_ERROR_LAUNCH_TIMEOUT;
        default: return CUDA_ERROR_LAUNCH_FAILED;
    }
}

struct QueuedKernel {
    Device& device;
    std::shared_ptr<cpu::Program> program;
    std::string name;
    LaunchShape shape;
    Bytes arguments;
    std::shared_ptr<const Reach> when_queued;

    // Memory is as it is when the kernel starts, since a stored pointer can lead to a later allocation. Texture and
    // surface objects are also as they were at the launch, since destroying one does not wait for its users.
    std::shared_ptr<const Reach> reach_now() const {
        const std::lock_guard lock(device.scheduler.mutex());
        std::shared_ptr<const Reach> current = device.reach();
        if (current == when_queued || when_queued->images.empty()) {
            return current;
        }
        const auto merged = std::make_shared<Reach>(*current);
        for (const auto& [handle, image] : when_queued->images) {
            merged->space.bind(ObjectHandle{handle}, image.description,
                               {image.bytes.get(), image.description.byte_size()});
        }
        return merged;
    }

    void operator()() const {
        cpu::RunOptions options{
            .threads = device.kernel_threads,
            .multiprocessors = multiprocessor_count,
            .print = [](std::string_view printed) { std::fwrite(printed.data(), 1, printed.size(), stdout); }};
        options.patience = {};  // The host or another stream may yet change what a kernel polls.
        try {
            program->run(name, shape, arguments, reach_now()->space, options);
        } catch (const cpu::KernelFault& fault) {
            reject(result_of_fault(fault.kind()), text("kernel {}: {}", name, fault.what()));
        } catch (const Error& error) {
            reject(CUDA_ERROR_LAUNCH_FAILED, text("kernel {}: {}", name, error.what()));
        }
    }
};

KernelWork checked_kernel(Call& call, CUfunction handle, const LaunchShape& shape, void** values, void** extra) {
    const std::shared_ptr<Function> function = call.device.function_or_kernel(handle);
    check_shape(*function, shape);
    Bytes arguments = argument_block(function->info.parameters, values, extra);
    try {
        function->module->program->prepare(function->info.name);
    } catch (const Error& error) {
        reject(CUDA_ERROR_NOT_SUPPORTED, text("kernel {}: {}", function->info.name, error.what()));
    }
    return {handle, shape, std::move(arguments)};
}

void launch(Call& call, CUfunction handle, const LaunchShape& shape, CUstream stream, void** values, void** extra) {
    const Context* context = call.stream(stream)->context.get();
    const Context* owner = call.device.function_or_kernel(handle)->module->owner;
    require(owner == nullptr || owner == context, CUDA_ERROR_INVALID_HANDLE);
    capture_or_queue(call, stream, checked_kernel(call, handle, shape, values, extra));
}

// The other attributes are hints, or allow an overlap that need not be taken.
void apply_attribute(const CUlaunchAttribute& attribute, LaunchShape& shape) {
    constexpr int launch_completion_event = 12;
    const auto& cluster = attribute.value.clusterDim;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
        shape.cooperative = attribute.value.cooperative != 0;
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
               Dimensions{cluster.x, cluster.y, cluster.z}.volume() > 1) {
        reject(CUDA_ERROR_NOT_SUPPORTED, "launches in clusters are not supported; they need a real driver");
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
               static_cast<int>(attribute.id) == launch_completion_event) {
        reject(CUDA_ERROR_NOT_SUPPORTED, "launches that record an event are not supported; they need a real driver");
    }
}

}  // namespace

NodeWork work_from(Call& call, const CUDA_KERNEL_NODE_PARAMS_v2& given) {
    const LaunchShape shape{{given.gridDimX, given.gridDimY, given.gridDimZ},
                            {given.blockDimX, given.blockDimY, given.blockDimZ},
                            given.sharedMemBytes};
    CUfunction function = given.func != nullptr ? given.func : reinterpret_cast<CUfunction>(given.kern);
    return checked_kernel(call, function, shape, given.kernelParams, given.extra);
}

void queue(Call& call, CUstream stream, const KernelWork& work) {
    const std::shared_ptr<Function> function = call.device.function_or_kernel(work.function);
    call.submit(stream, {QueuedKernel{call.device, function->module->program, function->info.name, work.shape,
                                      work.arguments, call.device.reach()}});
}

extern "C" {

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** values,
                        void** extra) {
    const LaunchShape shape{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    return serve([&](Call& call) { launch(call, function, shape, stream, values, extra); });
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                   CUstream stream, void** values) {
    const LaunchShape shape{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, true};
    return serve([&](Call& call) { launch(call, function, shape, stream, values, nullptr); });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* configuration, CUfunction function, void** values, void** extra) {
    return serve([&](Call& call) {
        const CUlaunchConfig& given = required(configuration);
        require(given.numAttrs == 0 || given.attrs != nullptr);
        LaunchShape shape{{given.gridDimX, given.gridDimY, given.gridDimZ},
                          {given.blockDimX, given.blockDimY, given.blockDimZ},
                          given.sharedMemBytes};
        for (const CUlaunchAttribute& attribute : std::span(given.attrs, given.numAttrs)) {
            apply_attribute(attribute, shape);
        }
        launch(call, function, shape, given.hStream, values, extra);
    });
}

}  // extern "C"

}  // namespace d4r::software
