// Follows the lives of modules and kernels, and adds to a module the kernel that finds its variables.
#include "capture/vulkan/kernel_table.h"

#include <utility>

#include "capture/vulkan/gate/protocol.h"
#include "capture/vulkan/session.h"
#include "formats/module/image.h"

namespace d4r::capture::vulkan {
namespace {

constexpr const char* locator_name = "d4r_locate_globals";

// Programs give the size of PTX with its terminator or without.
ByteView without_terminator(ByteView image) {
    return image_kind(image) == ImageKind::ptx ? image.first(std::min(characters_of(image).find('\0'), image.size()))
                                               : image;
}

}  // namespace

KernelModule::KernelModule(ModuleId id, ByteView image, std::uint32_t compute_capability)
    : loaded_(std::make_shared<LoadedModule>(LoadedModule{id, copy_of(without_terminator(image))})),
      compute_capability_(compute_capability) {}

// Here and below, an image that cannot be read is one of which nothing is known.
std::span<const Parameter> KernelModule::parameters_of(const std::string& kernel) {
    std::call_once(outlined_, [this] {
        try {
            outline_ = outline_module(loaded_->image, compute_capability_);
        } catch (const Error&) {
            outline_ = {};
        }
    });
    const auto found = outline_.kernels.find(kernel);
    return found == outline_.kernels.end() ? std::span<const Parameter>() : found->second;
}

const ModuleFlow& KernelModule::flow() {
    std::call_once(analysed_, [this] {
        try {
            if (const std::optional<std::string> ptx = ptx_for(loaded_->image, compute_capability_)) {
                flow_ = find_value_flow(*ptx);
            } else if (const std::optional<Bytes> cubin = cubin_for(loaded_->image, compute_capability_);
                       cubin && characters_of(*cubin).find(".nv.global") != std::string_view::npos) {
                flow_.variables.emplace_back();
            }
        } catch (const Error&) {
            flow_ = {};
        }
    });
    return flow_;
}

const ValueFlow& KernelModule::flow_of(const std::string& kernel) {
    static const ValueFlow& unknown = *new ValueFlow;
    const auto found = flow().kernels.find(kernel);
    return found == flow_.kernels.end() ? unknown : found->second;
}

bool KernelModule::has_hidden_state() {
    return globals.size() != variables().size();
}

std::string KernelModule::ptx_with_locator() {
    std::string ptx;
    try {
        if (cubin_for(loaded_->image, compute_capability_) || variables().empty()) {
            return {};
        }
        ptx = ptx_for(loaded_->image, compute_capability_).value_or("");
    } catch (const Error&) {
        return {};
    }
    ptx += text(
        "\n.visible .entry {}(.param .u64 d4r_sources)\n{{\n"
        ".reg .b64 %d4r_sources, %d4r_address;\nld.param.u64 %d4r_sources, [d4r_sources];\n",
        locator_name);
    std::size_t offset = offsetof(gate::Source, address);
    for (const Variable& variable : variables()) {
        ptx += text("cvta.global.u64 %d4r_address, {};\nst.u64 [%d4r_sources+{}], %d4r_address;\n", variable.name,
                    std::exchange(offset, offset + sizeof(gate::Source)));
    }
    return ptx + "ret;\n}\n";
}

KernelTable::~KernelTable() {
    for (const auto& [handle, module] : modules_) {
        forget(*module);
    }
}

VkResult KernelTable::create(const VkCuModuleCreateInfoNVX& info, const VkAllocationCallbacks* allocator,
                             VkCuModuleNVX& handle) {
    const ByteView image(static_cast<const std::byte*>(info.pData), info.pData == nullptr ? 0 : info.dataSize);
    auto module = std::make_shared<KernelModule>(session_.new_module_id(), image, compute_capability_);
    const std::string ptx = module->ptx_with_locator();
    const VkCuModuleCreateInfoNVX extended{info.sType, info.pNext, ptx.size() + 1, ptx.c_str()};
    const auto create = device_.next.vkCreateCuModuleNVX;
    if (!ptx.empty() && create(device_.handle, &extended, allocator, &handle) == VK_SUCCESS) {
        add_globals(*module, handle);
    } else if (const VkResult result = create(device_.handle, &info, allocator, &handle); result != VK_SUCCESS) {
        return result;
    }
    const std::lock_guard lock(mutex_);
    modules_[handle] = std::move(module);
    return VK_SUCCESS;
}

void KernelTable::add_globals(KernelModule& module, VkCuModuleNVX handle) {
    try {
        module.locator.emplace(device_, handle, locator_name);
    } catch (const Error&) {
        return;  // Its launches will be marked.
    }
    for (const Variable& variable : module.variables()) {
        const Resource record{.kind = ResourceKind::module_global,
                              .size = variable.size,
                              .module = module.loaded()->id,
                              .name = variable.name};
        module.globals.push_back(session_.admit({{.record = record, .module = module.loaded()}}));
    }
}

VkResult KernelTable::create(const VkCuFunctionCreateInfoNVX& info, const VkAllocationCallbacks* allocator,
                             VkCuFunctionNVX& handle) {
    const VkResult result = device_.next.vkCreateCuFunctionNVX(device_.handle, &info, allocator, &handle);
    if (result == VK_SUCCESS) {
        CountedKernel& counted = session_.kernel_named(info.pName);
        const std::lock_guard lock(mutex_);
        const auto module = modules_.find(info.module);
        kernels_[handle] =
            std::make_shared<Kernel>(Kernel{module == modules_.end() ? nullptr : module->second, &counted});
    }
    return result;
}

void KernelTable::forget(KernelModule& module) {
    module.locator.reset();
    for (const ResourcePointer& global : module.globals) {
        session_.release(global);
    }
}

void KernelTable::destroy(VkCuModuleNVX handle, const VkAllocationCallbacks* allocator) {
    std::unique_lock lock(mutex_);
    const auto node = modules_.extract(handle);
    lock.unlock();
    if (node) {
        forget(*node.mapped());
    }
    device_.next.vkDestroyCuModuleNVX(device_.handle, handle, allocator);
}

void KernelTable::destroy(VkCuFunctionNVX handle, const VkAllocationCallbacks* allocator) {
    {
        const std::lock_guard lock(mutex_);
        kernels_.erase(handle);
    }
    device_.next.vkDestroyCuFunctionNVX(device_.handle, handle, allocator);
}

std::shared_ptr<Kernel> KernelTable::find(VkCuFunctionNVX handle) {
    const std::lock_guard lock(mutex_);
    const auto found = kernels_.find(handle);
    return found != kernels_.end()
               ? found->second
               : std::make_shared<Kernel>(Kernel{nullptr, &session_.kernel_named("(unknown kernel)")});
}

}  // namespace d4r::capture::vulkan
