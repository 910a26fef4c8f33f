// The software device's settings, and the upkeep of its tables.
#include "replay/driver/device.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace d4r::software {
namespace {

constexpr std::uint64_t image_record_bytes = 96;

struct Generation {
    std::string_view name;
    cpu::Numerics numerics;
    int compute_capability;
};

constexpr Generation generations[] = {
    {"hopper", cpu::Numerics::hopper, 90}, {"ada", cpu::Numerics::ada, 89},
    {"ampere", cpu::Numerics::ampere, 86}, {"blackwell", cpu::Numerics::blackwell, 120},
    {"ieee", cpu::Numerics::ieee, 90},
};

std::string_view environment_setting(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

const Generation& chosen_generation(cpu::Numerics usual) {
    const std::string_view wanted = environment_setting("D4R_NUMERICS");
    for (const Generation& generation : generations) {
        if (wanted.empty() ? generation.numerics == usual : generation.name == wanted) {
            return generation;
        }
    }
    fail("D4R_NUMERICS is '{}'; it takes hopper, ada, ampere, blackwell or ieee", wanted);
}

unsigned chosen_thread_count() {
    const std::string_view wanted = environment_setting("D4R_CPU_THREADS");
    const char* end = wanted.data() + wanted.size();
    unsigned count = 0;
    const auto [stop, error] = std::from_chars(wanted.data(), end, count);
    if (!wanted.empty() && (error != std::errc() || stop != end || count > 4096)) {
        fail("D4R_CPU_THREADS is '{}'; it takes a number up to 4096, or 0 for one thread a processor", wanted);
    }
    return count;
}

}  // namespace

int Function::dynamic_shared_limit() const {
    const auto set = attributes.find(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    return set != attributes.end() ? set->second
                                   : std::max(default_shared_limit - static_cast<int>(info.static_shared_bytes), 0);
}

int Function::resident_blocks(std::uint64_t threads, std::uint64_t dynamic_shared_bytes) const {
    if (threads > info.max_threads || dynamic_shared_bytes > static_cast<std::uint64_t>(dynamic_shared_limit())) {
        return 0;
    }
    const std::uint64_t shared_bytes = info.static_shared_bytes + dynamic_shared_bytes + reserved_shared_bytes;
    return std::min<std::uint64_t>({blocks_per_multiprocessor, threads_per_multiprocessor / round_up(threads, 32),
                                    shared_bytes_per_multiprocessor / shared_bytes});
}

Device::Device()
    : profile(build_profile()),
      kernel_threads(chosen_thread_count()),
      memory(profile.repeatable_addresses),
      primary_context(std::make_shared<Context>()) {
    const Generation& generation = chosen_generation(profile.numerics);
    profile.numerics = generation.numerics;
    compute_capability = generation.compute_capability;
    name = text("d4r CPU reference ({}){}", generation.name, profile.name_suffix);
    contexts.add(primary_context);
}

void Device::activate(const std::shared_ptr<Context>& context) {
    context->id = ++last_context_id;
    context->legacy_stream = scheduler.create_stream(context, CU_STREAM_DEFAULT);
    context->limits = {{CU_LIMIT_STACK_SIZE, 1024},
                       {CU_LIMIT_PRINTF_FIFO_SIZE, 1 << 20},
                       {CU_LIMIT_MALLOC_HEAP_SIZE, 8 << 20},
                       {CU_LIMIT_MAX_L2_FETCH_GRANULARITY, 64},
                       {CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 0}};
    context->fault = CUDA_SUCCESS;
    context->closing = false;
    context->active = true;
}

void Device::deactivate(Context& context) {
    const auto is_owned = [&](const auto& object) { return object.owner == &context; };
    const auto is_inside = [&](const auto& object) { return object.context.get() == &context; };
    context.active = false;
    context.legacy_stream.reset();
    context.streams.clear();
    streams.remove_if(is_inside);
    events.remove_if(is_inside);
    arrays.remove_if(is_owned);
    mipmapped_arrays.remove_if(is_owned);
    functions.remove_if([&](const Function& function) { return is_owned(*function.module); });
    modules.remove_if(is_owned);
    std::erase_if(images_, [&](const auto& entry) { return is_owned(entry.second); });
    memory.free_all_of(&context);
    reach_.reset();
}

std::shared_ptr<Function> Device::function_or_kernel(CUfunction handle) const {
    const auto kernel = kernels.find(reinterpret_cast<CUkernel>(handle));
    return functions.at(kernel ? kernel->target : handle);
}

std::uint64_t Device::add_image(ImageBinding image) {
    std::uint64_t handle = 1;
    if (profile.handles_are_pointers) {
        handle = memory.allocate(MemoryKind::internal, image_record_bytes, image.owner).address;
    } else {
        for (auto next = images_.begin(); next != images_.end() && next->first == handle; ++next) {
            ++handle;
        }
    }
    images_.emplace(handle, std::move(image));
    reach_.reset();
    return handle;
}

const ImageBinding& Device::image(std::uint64_t handle, ObjectKind kind) const {
    const auto found = images_.find(handle);
    require(found != images_.end() && found->second.description.kind == kind);
    return found->second;
}

void Device::remove_image(std::uint64_t handle, ObjectKind kind) {
    image(handle, kind);
    images_.erase(handle);
    if (profile.handles_are_pointers) {
        memory.free(handle);
    }
    reach_.reset();
}

std::shared_ptr<const Reach> Device::reach() {
    if (reach_ && reach_version_ == memory.version()) {
        return reach_;
    }
    auto fresh = std::make_shared<Reach>();
    for (const auto& [address, allocation] : memory.allocations()) {
        if (allocation.access != 0) {
            fresh->space.map(DeviceAddress{address}, {allocation.bytes.get(), allocation.size});
            fresh->buffers.push_back(allocation.bytes);
        }
    }
    for (const auto& [handle, bound] : images_) {
        fresh->space.bind(ObjectHandle{handle}, bound.description, {bound.bytes.get(), bound.description.byte_size()});
    }
    fresh->images = images_;
    reach_version_ = memory.version();
    return reach_ = std::move(fresh);
}

}  // namespace d4r::software
